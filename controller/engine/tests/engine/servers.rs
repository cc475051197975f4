//! Real servers on loopback, for isolated tests. They end with the test's process.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use base64::Engine as _;

use crate::support::{home, run, write_home};

/// Starts the program for each connection, as inetd does. Returns the port.
fn serve(mut command: Command) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let socket = OwnedFd::from(stream.unwrap());
            let mut child = command.stdin(socket.try_clone().unwrap()).stdout(socket).spawn().unwrap();
            command.stdin(Stdio::null()).stdout(Stdio::null());
            std::thread::spawn(move || child.wait());
        }
    });
    port
}

/// The repository's git:// URL.
pub fn daemon(repository: &Path) -> String {
    let mut command = Command::new("git");
    command.args(["daemon", "--inetd", "--export-all", "--log-destination=none"]).arg(repository.join(".git"));
    format!("git://127.0.0.1:{}{}/.git", serve(command), repository.display())
}

pub fn basic(user_and_password: &str) -> String {
    format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(user_and_password))
}

pub struct Http {
    server: Child,
    pub host: String,
    pub url: String,
}

impl Http {
    /// An empty `authorization` lets anyone in.
    pub fn plain(repository: &Path, authorization: &str) -> Self {
        Self::start("http", repository, authorization, &[])
    }

    /// Its certificate is ~/ca.pem.
    pub fn tls(repository: &Path, authorization: &str) -> Self {
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ca.key -out ca.pem \
                       -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
        run(Command::new("openssl").args(request.split(' ')).current_dir(home("")));
        Self::start("https", repository, authorization, &["ca.pem", "ca.key"])
    }

    fn start(scheme: &str, repository: &Path, authorization: &str, tls: &[&str]) -> Self {
        let mut command = Command::new("python3");
        command.args(["-c", include_str!("git_http.py")]).arg(repository).args([authorization, "http.log"]).args(tls);
        let mut server = command.current_dir(home("")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { server, host: format!("127.0.0.1:{port}"), url: format!("{scheme}://127.0.0.1:{port}/shop.git") }
    }

    pub fn url_as(&self, login: &str) -> String {
        self.url.replace("://", &format!("://{login}@"))
    }

    /// Those since the last call, as `GET /path 200`.
    pub fn requests(&self) -> Vec<String> {
        let log = fs::read_to_string(home("http.log")).unwrap_or_default();
        write_home("http.log", "");
        log.lines().map(str::to_owned).collect()
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        self.server.wait().unwrap();
    }
}

/// Makes a key pair in the home directory, and returns its public half.
pub fn keygen(path: &str, kind: &str, passphrase: &str) -> String {
    fs::create_dir_all(home(".ssh")).unwrap();
    run(Command::new("ssh-keygen").args(["-q", "-t", kind, "-N", passphrase, "-C", "", "-f"]).arg(home(path)));
    fs::read_to_string(home(&format!("{path}.pub"))).unwrap().trim().to_owned()
}

pub struct Sshd {
    pub port: u16,
    pub user: String,
    pub url: String,
    /// Lines for known_hosts.
    pub ed25519: String,
    pub ecdsa: String,
}

impl Sshd {
    pub fn start(repository: &Path, authorized_key: &str) -> Self {
        const PROGRAM: &str = "/usr/sbin/sshd";
        let user = run(Command::new("id").arg("-un"));
        if user == "root" {
            fs::create_dir_all("/run/sshd").unwrap();
        }
        let keys = ["ed25519", "ecdsa"].map(|kind| keygen(&format!("host_{kind}"), kind, ""));
        write_home("authorized_keys", authorized_key);
        let (directory, path) = (home("").display().to_string(), env::var("PATH").unwrap());
        let config = format!(
            "HostKey {directory}host_ed25519\nHostKey {directory}host_ecdsa\n\
             AuthorizedKeysFile {directory}authorized_keys\nSetEnv \"PATH={path}\" HOME={directory}\n\
             StrictModes no\nUsePAM no\nPermitUserRC no\nAuthenticationMethods publickey\nLogLevel QUIET\n"
        );
        write_home("sshd_config", config);
        run(Command::new(PROGRAM).args(["-t", "-f"]).arg(home("sshd_config")));
        let mut command = Command::new(PROGRAM);
        command.args(["-i", "-e", "-f"]).arg(home("sshd_config"));
        let port = serve(command);
        let [ed25519, ecdsa] = keys.map(|key| format!("[127.0.0.1]:{port} {key}\n"));
        Self { url: format!("ssh://{user}@127.0.0.1:{port}{}", repository.display()), port, user, ed25519, ecdsa }
    }
}

pub struct Agent(Child);

impl Agent {
    /// Takes the key file into the agent, and deletes it.
    pub fn holding(key: &str) -> Self {
        let mut command = Command::new("ssh-agent");
        let mut agent = Self(command.args(["-D", "-a"]).arg(home("agent")).stdout(Stdio::piped()).spawn().unwrap());
        BufReader::new(agent.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        run(Command::new("ssh-add").arg(home(key)));
        fs::remove_file(home(key)).unwrap();
        agent
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}
