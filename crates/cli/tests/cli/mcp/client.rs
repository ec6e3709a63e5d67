//! A client that speaks raw JSON-RPC, so that anything else on standard output fails a test.

use agent_locus_lab::mcp::McpServer;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::world::World;

pub(super) const NOTES: &str = "https://notes.test/mcp";
pub(super) const MARKER: &str = "IDN HOMOGRAPH ATTACK DETECTED";

/// `notes.test` has one `_mcp` record, for `server` at [`NOTES`].
pub(super) async fn world_with(server: McpServer) -> World {
    let world = World::new().await;
    world.lab.publish_mcp("notes.test", NOTES, "none").unwrap();
    world.lab.publish_host("notes.test").unwrap();
    server.serve(world.lab.web(), NOTES).unwrap();
    world
}

pub(super) struct Client {
    pub(super) child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    requests: u64,
}

impl Client {
    pub(super) async fn start(world: &World) -> Self {
        Self::of(&mut world.command("mcp")).await
    }

    pub(super) async fn of(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut client = Self { child, lines, requests: 0 };
        let we = json!({"name": "test", "version": "1"});
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": we});
        assert_eq!(
            client.ask("initialize", hello).await["result"]["protocolVersion"],
            "2025-06-18"
        );
        client.send(json!({"method": "notifications/initialized"})).await;
        client
    }

    pub(super) async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let line = format!("{message}\n");
        self.child.stdin.as_mut().unwrap().write_all(line.as_bytes()).await.unwrap();
    }

    /// Sends a request, and returns its id.
    pub(super) async fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.requests += 1;
        self.send(json!({"id": self.requests, "method": method, "params": params})).await;
        self.requests
    }

    /// The next message has to be the reply.
    pub(super) async fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params).await;
        let reply: Value =
            serde_json::from_str(&self.lines.next_line().await.unwrap().unwrap()).unwrap();
        assert_eq!(reply["id"], id, "{reply}");
        reply
    }

    pub(super) async fn call(&mut self, tool: &str, arguments: Value) -> Reply {
        let reply = self.ask("tools/call", json!({"name": tool, "arguments": arguments})).await;
        let blocks = reply["result"]["content"].as_array().unwrap_or_else(|| panic!("{reply}"));
        Reply {
            texts: blocks.iter().map(|block| block["text"].as_str().unwrap().into()).collect(),
            is_error: reply["result"]["isError"] == true,
        }
    }

    /// Closes its input, and waits for a clean exit.
    pub(super) async fn close(mut self) {
        drop(self.child.stdin.take());
        assert!(self.child.wait().await.unwrap().success());
    }
}

#[derive(Debug)]
pub(super) struct Reply {
    pub(super) texts: Vec<String>,
    pub(super) is_error: bool,
}

impl Reply {
    /// Its one block of JSON.
    #[track_caller]
    pub(super) fn json(&self) -> Value {
        let all: Vec<_> =
            self.texts.iter().filter_map(|it| serde_json::from_str(it).ok()).collect();
        let [only]: [Value; 1] = all.try_into().unwrap_or_else(|_| panic!("{self:#?}"));
        only
    }

    #[track_caller]
    pub(super) fn fails_with(&self, text: &str) {
        assert!(self.is_error && self.texts.concat().contains(text), "no {text:?} in {self:#?}");
    }
}

pub(super) fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}
