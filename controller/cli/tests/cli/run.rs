use std::io::{BufRead, BufReader, ErrorKind, Lines, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Command, Stdio};

use crate::shop::Shop;

struct Controller(Child);

impl Drop for Controller {
    fn drop(&mut self) {
        drop(self.0.kill());
    }
}

impl Controller {
    /// With its address, and the rest of its log.
    fn start(shop: &Shop, arguments: &str) -> (Self, String, Lines<BufReader<ChildStderr>>) {
        let mut command = shop.command(&format!("run --env test --listen 127.0.0.1:0 {arguments}"));
        let mut controller = Self(command.stderr(Stdio::piped()).spawn().unwrap());
        let mut log = BufReader::new(controller.0.stderr.take().unwrap()).lines();
        let address = log.find_map(|line| Some(line.unwrap().split_once("http://")?.1.split(' ').next()?.to_owned()));
        (controller, address.unwrap(), log)
    }
}

fn ask(address: &str, request: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

fn get(address: &str, path: &str) -> String {
    ask(address, &format!("GET {path} HTTP/1.0\r\n\r\n"))
}

#[test]
fn a_webhook_is_taken_up_to_its_limit_and_refused_as_soon_as_it_passes_it() {
    const LIMIT: usize = 25 << 20;
    let shop = Shop::new();
    shop.write("secret", "sesame");
    let (_controller, address, _log) = Controller::start(&shop, "--webhook-secret-file secret");
    for (sent, announced, answer) in [(LIMIT, LIMIT, "HTTP/1.0 202"), (LIMIT + 1, 1 << 40, "HTTP/1.0 413")] {
        let body = " ".repeat(sent);
        let proof = driftless_core::notify::signature(&"sesame".into(), body.as_bytes());
        let head = format!("POST /hooks/git HTTP/1.0\r\ncontent-length: {announced}\r\nx-gitea-signature: {proof}");
        let response = ask(&address, &format!("{head}\r\n\r\n{body}"));
        assert!(response.starts_with(answer), "{response}");
    }
}

#[test]
fn a_controller_without_credentials_says_so_over_http_and_ends_cleanly() {
    let shop = Shop::new();
    let (mut controller, address, mut log) = Controller::start(&shop, "");
    assert!(log.any(|line| line.is_ok_and(|line| line.contains("WARN") && line.contains("aws sso login"))));

    assert!(get(&address, "/healthz").starts_with("HTTP/1.0 200"));
    assert!(get(&address, "/readyz").starts_with("HTTP/1.0 200"));
    assert!(get(&address, "/api/v1/status").contains(r#""reason":"credentials""#));
    assert!(get(&address, "/metrics").contains(r#"phase="Failed",project="shop"} 1"#));
    let taken = shop.run(&format!("run --listen {address}"));
    assert!(taken.code == 1 && taken.stderr.contains("cannot listen"), "{taken}");

    let terminate = format!("kill -TERM {}", controller.0.id());
    assert!(Command::new("sh").args(["-c", &terminate]).status().unwrap().success());
    assert_eq!(controller.0.wait().unwrap().code(), Some(0));
}

#[test]
fn clients_that_stall_are_dropped_to_make_room_for_others() {
    let shop = Shop::new();
    let (_controller, address, _log) = Controller::start(&shop, "");
    let stall = |_| {
        let mut stream = TcpStream::connect(&address).unwrap();
        stream.write_all(b"POST /hooks/git HTTP/1.1\r\n").unwrap();
        stream.set_nonblocking(true).unwrap();
        stream
    };
    let stalled: Vec<TcpStream> = (0..200).map(stall).collect();
    assert!(get(&address, "/healthz").starts_with("HTTP/1.0 200"));
    let is_open = |stream: &&TcpStream| stream.peek(&mut [0]).is_err_and(|it| it.kind() == ErrorKind::WouldBlock);
    assert!(stalled.iter().filter(is_open).count() <= 128);
}
