//! A client that writes its own bytes, and an agent to call with it.

use std::time::Duration;

use agent_locus_lab::Response;
use tokio::io::{AsyncRead, AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::TcpStream;

use crate::stage::{CONFIG, Running, Stage};

pub(crate) const ROUTE: &str = "/agents/billing";

/// Configures the agent `billing`, which answers `{}`, and gives its URL.
pub(crate) fn configure_billing(stage: &Stage) -> String {
    let url = format!("http://127.0.0.1:{}/api", stage.lab.http_port());
    stage.lab.web().serve(&url, Response::json("{}")).unwrap();
    stage.write(CONFIG, billing_at(&url));
    url
}

pub(crate) fn billing_at(url: &str) -> String {
    format!("[[agents]]\nagent_id = 'billing'\nprotocol = 'https'\nendpoints = ['{url}']\n")
}

/// Opens a connection, and sends `bytes` on it.
pub(crate) async fn send(server: &Running, bytes: impl AsRef<[u8]>) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
    stream.write_all(bytes.as_ref()).await.unwrap();
    stream
}

/// All that arrives until the server closes the connection.
pub(crate) async fn rest_of(mut stream: impl AsyncRead + Unpin) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).await.unwrap();
    text
}

/// The status of the next reply.
pub(crate) async fn status(stream: &mut TcpStream) -> u16 {
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).await.unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

/// Waits for something that another task is about to do.
pub(crate) async fn until(is_done: impl Fn() -> bool) {
    while !is_done() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}
