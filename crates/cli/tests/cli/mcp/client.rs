//! A client that speaks raw JSON-RPC, so that anything else on standard output fails a test.

use agent_locus_lab::mcp::McpServer;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::world::World;

pub(crate) const NOTES: &str = "https://notes.test/mcp";
pub(crate) const MARKER: &str = "IDN HOMOGRAPH ATTACK DETECTED";

/// `notes.test` has one `_mcp` record, for `server` at [`NOTES`].
pub(crate) async fn world_with(server: McpServer) -> World {
    let world = World::new().await;
    world.lab.publish_mcp("notes.test", NOTES, "none").unwrap();
    world.lab.publish_host("notes.test").unwrap();
    server.serve(world.lab.web(), NOTES).unwrap();
    world
}

pub(crate) struct Client {
    pub(crate) child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    requests: u64,
}

impl Client {
    pub(crate) async fn start(world: &World) -> Self {
        Self::of(&mut world.command("mcp")).await
    }

    pub(crate) async fn of(command: &mut Command) -> Self {
        let mut client = Self::spawn(command);
        client.shake_hands().await;
        client
    }

    pub(crate) fn spawn(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, lines, requests: 0 }
    }

    pub(crate) async fn shake_hands(&mut self) {
        let we = json!({"name": "test", "version": "1"});
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": we});
        assert_eq!(self.ask("initialize", hello).await["result"]["protocolVersion"], "2025-06-18");
        self.send(json!({"method": "notifications/initialized"})).await;
    }

    pub(crate) async fn write_line(&mut self, line: &[u8]) {
        self.child.stdin.as_mut().unwrap().write_all(&[line, b"\n"].concat()).await.unwrap();
    }

    pub(crate) async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.write_line(message.to_string().as_bytes()).await;
    }

    pub(crate) async fn receive(&mut self) -> Value {
        serde_json::from_str(&self.lines.next_line().await.unwrap().unwrap()).unwrap()
    }

    /// Sends a request, and returns its id.
    pub(crate) async fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.requests += 1;
        self.send(json!({"id": self.requests, "method": method, "params": params})).await;
        self.requests
    }

    /// The next message has to be the reply.
    pub(crate) async fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params).await;
        let reply = self.receive().await;
        assert_eq!(reply["id"], id, "{reply}");
        reply
    }

    pub(crate) async fn call(&mut self, tool: &str, arguments: Value) -> Reply {
        let reply = self.ask("tools/call", json!({"name": tool, "arguments": arguments})).await;
        let blocks = reply["result"]["content"].as_array().unwrap_or_else(|| panic!("{reply}"));
        Reply {
            texts: blocks.iter().map(|block| block["text"].as_str().unwrap().into()).collect(),
            is_error: reply["result"]["isError"] == true,
        }
    }

    /// Closes its input, and waits for a clean exit.
    pub(crate) async fn close(mut self) {
        drop(self.child.stdin.take());
        assert!(self.child.wait().await.unwrap().success());
    }
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) texts: Vec<String>,
    pub(crate) is_error: bool,
}

impl Reply {
    /// Its one block of JSON.
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        let all: Vec<_> =
            self.texts.iter().filter_map(|it| serde_json::from_str(it).ok()).collect();
        let [only]: [Value; 1] = all.try_into().unwrap_or_else(|_| panic!("{self:#?}"));
        only
    }

    #[track_caller]
    pub(crate) fn fails_with(&self, text: &str) {
        assert!(self.is_error && self.texts.concat().contains(text), "no {text:?} in {self:#?}");
    }
}

pub(crate) fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}
