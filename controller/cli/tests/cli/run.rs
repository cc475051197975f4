use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use crate::shop::Shop;

struct Controller(Child);

impl Drop for Controller {
    fn drop(&mut self) {
        drop(self.0.kill());
    }
}

fn get(address: &str, path: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn a_controller_without_credentials_says_so_over_http_and_ends_cleanly() {
    let shop = Shop::new();
    let mut command = shop.command("run --env test --listen 127.0.0.1:0");
    let mut controller = Controller(command.stderr(Stdio::piped()).spawn().unwrap());
    let mut log = BufReader::new(controller.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    let address = log.find_map(|line| Some(line.split_once("http://")?.1.split(' ').next()?.to_owned())).unwrap();
    assert!(log.any(|line| line.contains("WARN") && line.contains("aws sso login")));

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
