//! A Redis server that can be stopped and started again.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

pub(crate) struct Redis {
    pub(crate) port: u16,
    pub(crate) folder: TempDir,
    options: Vec<String>,
    process: Option<Child>,
}

impl Redis {
    pub(crate) async fn start() -> Self {
        Self::prepared("--port PORT").started().await
    }

    /// With a password, and TLS alone, under a certificate that is its own root: `cert.pem`.
    pub(crate) async fn start_secure(password: &str) -> Self {
        let redis = Self::prepared(&format!(
            "--port 0 --tls-port PORT --tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no --requirepass {password}"
        ));
        redis.run(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
             -subj /CN=redis -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        );
        redis.started().await
    }

    fn prepared(options: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let options =
            options.replace("PORT", &port.to_string()).split(' ').map(Into::into).collect();
        Self { port, folder: TempDir::new().unwrap(), options, process: None }
    }

    async fn started(mut self) -> Self {
        self.restart().await;
        self
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// It has only what a `save` has kept.
    pub(crate) async fn restart(&mut self) {
        self.stop();
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--save", ""]).args(&self.options);
        self.process =
            Some(command.current_dir(&self.folder).stdout(Stdio::null()).spawn().unwrap());
        crate::eventually(async || TcpStream::connect(("127.0.0.1", self.port)).is_ok()).await;
    }

    pub(crate) fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub(crate) fn command(&self, words: &str) -> String {
        self.run(&format!("redis-cli -p {} {words}", self.port))
    }

    fn run(&self, line: &str) -> String {
        let words: Vec<_> = line.split_whitespace().collect();
        let done =
            Command::new(words[0]).args(&words[1..]).current_dir(&self.folder).output().unwrap();
        assert!(done.status.success(), "{done:?}");
        String::from_utf8_lossy(&done.stdout).trim().into()
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.stop();
    }
}
