//! `locus serve` as a process: its token, its reloads, and how it starts and stops.

use std::net::SocketAddr;
use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader, Lines};
use tokio::net::TcpStream;
use tokio::process::{Child, ChildStderr, Command};

use crate::world::{Run, World};

const SERVE: &str = "serve --listen 127.0.0.1:0 --config locus.toml";
const A1: &str = "/agents/shop.test,name=a1";
const WITH_CREDENTIAL: &str = "credentials = [{ prefix = 'https://shop.test', bearer = 's3cret' }]";

struct Served {
    child: Child,
    remarks: Lines<BufReader<ChildStderr>>,
    address: SocketAddr,
}

impl Served {
    async fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let mut remarks = BufReader::new(child.stderr.take().unwrap()).lines();
        let first = remarks.next_line().await.unwrap().unwrap();
        let (_, address) = first.split_once("listening on http://").unwrap_or(("", &first));
        let address = address.parse().unwrap_or_else(|_| panic!("{first}"));
        Self { child, remarks, address }
    }

    async fn next_remark(&mut self) -> String {
        self.remarks.next_line().await.unwrap().unwrap()
    }

    async fn status(&self, path: &str, token: &str) -> u16 {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        let token =
            if token.is_empty() { String::new() } else { format!("locus-token: {token}\r\n") };
        let head =
            format!("GET {path} HTTP/1.1\r\nhost: localhost\r\n{token}connection: close\r\n\r\n");
        stream.write_all(head.as_bytes()).await.unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.unwrap();
        reply.split(' ').nth(1).unwrap().parse().unwrap()
    }

    async fn terminate(&self) {
        self.signal("TERM").await;
    }

    async fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id().unwrap());
        Run::of(Command::new("/bin/sh").args(["-c", &kill])).await.exits(0);
    }

    /// How it ended, with the remarks that have not been read.
    async fn end(self) -> Run {
        let mut run = Run::from(self.child.wait_with_output().await.unwrap());
        self.remarks.into_inner().read_to_string(&mut run.stderr).await.unwrap();
        run
    }
}

#[tokio::test]
async fn credentials_need_a_token_which_is_never_printed() {
    let world = World::new().await;
    world.write("locus.toml", WITH_CREDENTIAL);
    world.run(SERVE).await.exits(2).remarks("error: ").remarks("--token-file FILE or LOCUS_TOKEN");

    let mut command = world.command(&format!("{SERVE} --log-calls"));
    let server = Served::start(command.env("LOCUS_TOKEN", "s3cret-token\r")).await;
    assert_eq!(server.status(A1, "s3cret-other").await, 401);
    assert_eq!(server.status(A1, "s3cret-token").await, 200);
    server.terminate().await;

    let run = server.end().await.exits(0).prints("a1");
    assert!(!format!("{run:?}").contains("s3cret"), "{run:?}");
}

#[tokio::test]
async fn a_token_that_is_not_text_is_not_taken_for_none() {
    use std::os::unix::ffi::OsStrExt as _;

    let world = World::new().await;
    world.write("locus.toml", "");
    let token = std::ffi::OsStr::from_bytes(b"\xff");

    Run::of(world.command(SERVE).env("LOCUS_TOKEN", token)).await.exits(2).remarks("LOCUS_TOKEN: ");
}

#[tokio::test]
async fn each_change_of_the_file_gets_one_line() {
    let world = World::new().await;
    world.write("locus.toml", "");
    let mut server = Served::start(&mut world.command(SERVE)).await;

    for (config, cause) in [("\nstrikes = 0", "strikes at line 2"), (WITH_CREDENTIAL, "--no-auth")]
    {
        world.write("locus.toml", config);
        let line = server.next_remark().await;
        assert!(line.starts_with("error: the configuration was not reloaded: "), "{line}");
        assert!(line.contains(cause), "{line}");
        assert_eq!(server.status(A1, "").await, 200);
    }
    world.write("locus.toml", "scopes = [{ name = 'acme', token = 'acme-token' }]");
    assert!(server.next_remark().await.ends_with("the configuration was reloaded"));
    assert_eq!(server.status(A1, "").await, 401);

    world.write("locus.toml", "strikes = 5");
    assert!(server.next_remark().await.contains("it has no token left"));
    assert_eq!(server.status(A1, "").await, 401);

    server.terminate().await;
    assert_eq!(server.end().await.exits(0).stderr, "");
    world.run("skills list").await.exits(0).prints("shop.test name=a1");
}

#[tokio::test]
async fn other_commands_take_a_file_with_scopes() {
    let world = World::new().await;
    world.write("locus.toml", "scopes = [{ name = 'acme', token = { variable = 'UNSET' } }]");

    world.run("resolve shop.test --config locus.toml").await.exits(0);
}

#[tokio::test]
async fn sigterm_lets_a_call_finish_and_stores_what_it_learned() {
    let world = World::new().await;
    world.write("locus.toml", "");
    let server = Served::start(&mut world.command(SERVE)).await;
    let hold = world.lab.dns().hold_all();

    let (status, ()) = tokio::join!(server.status(A1, ""), async {
        hold.reached().await;
        server.terminate().await;
        while TcpStream::connect(server.address).await.is_ok() {
            tokio::task::yield_now().await;
        }
        hold.release();
    });

    assert_eq!(status, 200);
    assert_eq!(server.end().await.exits(0).stderr, "");
    world.run("skills list").await.exits(0).prints("shop.test name=a1");
}

#[tokio::test]
async fn it_is_ready_with_the_network_down_and_calls_work_once_that_is_back() {
    let world = World::new().await;
    let config = "allow_list = 'https://shop.test/approved.csv'
        registries = ['ard=https://shop.test/ard']
        agents = [{ agent_id = 'own', protocol = 'openapi', endpoint = 'https://agents.shop.test/a1' }]";
    world.write("locus.toml", config);
    world.lab.stop().await;

    let server = Served::start(&mut world.command(SERVE)).await;

    assert_eq!(server.status("/readyz", "").await, 200);
    world.lab.restart().await.unwrap();
    assert_eq!(server.status("/agents/own", "").await, 200);
    server.terminate().await;
    server.end().await.exits(0);
}

#[tokio::test]
async fn sighup_and_empty_variables_change_nothing() {
    let world = World::new().await;
    world.write("locus.toml", "");
    let names =
        ["TOKEN_FILE", "NO_AUTH", "ALLOW_HOST", "LOG_CALLS", "MAX_CONNECTIONS", "DRAIN_TIME"];
    let empty = names.map(|name| (format!("LOCUS_{name}"), ""));
    let server = Served::start(world.command(SERVE).envs(empty)).await;

    server.signal("HUP").await;

    assert_eq!(server.status(A1, "").await, 200);
    server.terminate().await;
    server.end().await.exits(0);
}

#[tokio::test]
async fn a_second_signal_ends_the_wait_for_calls() {
    let world = World::new().await;
    world.write("locus.toml", "");
    let server = Served::start(&mut world.command(&format!("{SERVE} --drain-time 1h"))).await;
    let mut call = TcpStream::connect(server.address).await.unwrap();
    let head = "POST /v1/report HTTP/1.1\r\nhost: localhost\r\nexpect: 100-continue\r\n\
        content-length: 9\r\n\r\n";
    call.write_all(head.as_bytes()).await.unwrap();
    call.read_u8().await.unwrap();

    server.terminate().await;
    while TcpStream::connect(server.address).await.is_ok() {
        tokio::task::yield_now().await;
    }
    server.signal("INT").await;

    server.end().await.exits(2).remarks("cut off");
}

#[tokio::test]
async fn a_standard_error_that_nobody_reads_holds_nothing_up() {
    let world = World::new().await;
    world.write("locus.toml", "");
    let mut server = Served::start(&mut world.command(SERVE)).await;

    // Each has a warning, and together they are more than a pipe holds.
    let entry = |number| (format!("{number}{}", "x".repeat(50)), json!({"command": "local"}));
    let servers: serde_json::Map<_, _> = (0..2000).map(entry).collect();
    let scopes = json!([{"name": "acme", "token": "acme-token"}]);
    world.write("locus.toml", json!({"mcpServers": servers, "scopes": scopes}).to_string());
    let reloaded = async {
        while server.status("/v1/skills", "").await != 401 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), reloaded).await.unwrap();

    server.terminate().await;
    assert!(server.child.wait().await.unwrap().success());
}
