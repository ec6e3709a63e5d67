//! A lab, a home folder, and a way to run `locus` so that it can reach nothing else.

use std::fs;
use std::path::PathBuf;
use std::process::{Output, Stdio};

use agent_locus_lab::Lab;
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

pub(crate) struct World {
    pub(crate) lab: Lab,
    pub(crate) home: TempDir,
}

impl World {
    /// `shop.test` has the agents `a0` to `a3`.
    pub(crate) async fn new() -> Self {
        let world = Self { lab: Lab::start().await.unwrap(), home: TempDir::new().unwrap() };
        world.lab.organisation("shop.test", 4).unwrap();
        world.write("ca.pem", world.lab.ca_pem());
        world
    }

    /// Writes a file where the command will run.
    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_locus"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.home.path())
            .env_clear()
            .env("HOME", self.home.path())
            .env("LOCUS_STORE", "store")
            .env("LOCUS_DNS", self.lab.dns_addr().to_string())
            .env("LOCUS_CA_FILE", "ca.pem")
            .env("SSL_CERT_FILE", "ca.pem")
            .env("LOCUS_HTTPS_PORT", self.lab.https_port().to_string())
            .env("LOCUS_ALLOW", "127.0.0.0/8")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command
    }

    pub(crate) async fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments)).await
    }

    pub(crate) async fn pipe(&self, input: impl AsRef<[u8]>, arguments: &str) -> Run {
        let mut child = self.command(arguments).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).await.unwrap();
        child.wait_with_output().await.unwrap().into()
    }

    /// DNS queries and HTTP requests since the last call.
    pub(crate) fn take_traffic(&self) -> u64 {
        let traffic = self.lab.dns().query_count() + self.lab.web().request_count();
        self.lab.reset_logs();
        traffic
    }
}

#[derive(Debug)]
pub(crate) struct Run {
    code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<Output> for Run {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }
}

impl Run {
    pub(crate) async fn of(command: &mut Command) -> Self {
        command.output().await.unwrap().into()
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub(crate) fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub(crate) fn remarks(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }

    pub(crate) fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The one line that was printed.
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        let [line] = self.lines().try_into().unwrap();
        line
    }

    /// One field of every line.
    pub(crate) fn column(&self, field: &str) -> Vec<String> {
        self.lines().iter().map(|line| line[field].as_str().unwrap().to_owned()).collect()
    }
}

pub(crate) fn names(answer: &Value) -> Vec<&str> {
    answer["agents"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect()
}
