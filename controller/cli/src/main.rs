fn main() -> std::process::ExitCode {
    driftless::main()
}
