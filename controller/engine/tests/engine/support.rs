use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use driftless_core::CommitId;
use driftless_engine::git::{Location, Repository, Scratch};
use driftless_engine::ports::{Origin, OriginError};
use tempfile::TempDir;

const ISOLATED: &str = "DRIFTLESS_TEST_ISOLATED";

/// Runs the calling test again in a process with an empty home directory and none of the user's environment.
pub fn isolated(test: impl AsyncFnOnce()) {
    if env::var_os(ISOLATED).is_some() {
        return tokio::runtime::Runtime::new().unwrap().block_on(test());
    }
    let home = TempDir::new().unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]).env_clear();
    command.env(ISOLATED, "1").env("PATH", env::var_os("PATH").unwrap()).env("HOME", home.path());
    command.env("DRIFTLESS_CACHE_DIR", home.path().join("cache")).env("SSH_AUTH_SOCK", home.path().join("agent"));
    let report = run(&mut command);
    assert!(report.contains("1 passed"), "{report}");
}

/// A path in the home directory of an isolated test.
pub fn home(path: &str) -> PathBuf {
    assert!(env::var_os(ISOLATED).is_some());
    env::home_dir().unwrap().join(path)
}

pub fn write_home(path: &str, text: impl AsRef<[u8]>) {
    fs::create_dir_all(home(path).parent().unwrap()).unwrap();
    fs::write(home(path), text).unwrap();
}

pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("install {:?}: {error}", command.get_program()));
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?}\n{out}\n{err}");
    out.trim().to_owned()
}

fn git_in(directory: &Path) -> Command {
    let mut command = Command::new("git");
    command.env_clear().env("PATH", env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    command.current_dir(directory).args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
    command
}

/// Runs the real git. The arguments are split at spaces.
pub fn git(directory: &Path, arguments: &str) -> String {
    run(git_in(directory).args(arguments.split(' ')))
}

pub fn open(location: impl AsRef<Path>, branch: Option<&str>) -> Repository {
    Repository::open(&Location::parse(location.as_ref().to_str().unwrap()).unwrap(), branch).unwrap()
}

pub async fn tip(repository: &Repository) -> CommitId {
    repository.head().await.unwrap().commit.id
}

/// A new clone, made with these options.
pub fn clone(url: &str, options: &str) -> TempDir {
    let directory = TempDir::new().unwrap();
    git(directory.path(), &format!("clone {options} {url} ."));
    directory
}

pub fn commit(scratch: &Scratch, text: &str) -> CommitId {
    scratch.write("app.py", text).unwrap();
    scratch.commit(text).unwrap()
}

/// A repository with this many commits on `main`, and their ids from the oldest.
pub fn history(length: usize) -> (Scratch, Vec<CommitId>) {
    let scratch = Scratch::new().unwrap();
    let mut import = git_in(scratch.path()).args(["fast-import", "--quiet"]).stdin(Stdio::piped()).spawn().unwrap();
    for number in 0..length {
        let data = format!("data {}\n{number}\n", number.to_string().len());
        let author = format!("committer test <test@example.com> {} +0000", 1_700_000_000 + number);
        let input = import.stdin.as_mut().unwrap();
        write!(input, "commit refs/heads/main\n{author}\n{data}M 644 inline app.py\n{data}").unwrap();
    }
    assert!(import.wait().unwrap().success());
    git(scratch.path(), "reset --hard");
    let ids = git(scratch.path(), "rev-list --reverse main").lines().map(CommitId::from).collect();
    (scratch, ids)
}

pub async fn text_at(repository: &Repository, commit: &CommitId) -> String {
    String::from_utf8(repository.files(commit).await.unwrap().read("app.py").unwrap()).unwrap()
}

/// Checks the message and the hint together, and returns them.
#[track_caller]
pub fn fails<T>(result: Result<T, OriginError>, expected: &str) -> String {
    let Err(error) = result else { panic!("no error about {expected:?}") };
    let text = format!("{error}\n{}", error.hint.as_deref().unwrap_or_default());
    assert!(text.contains(expected), "{text}");
    text
}

pub fn files_under(directory: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        children.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

/// Bytes that do not compress.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
