//! HTTP's `CONNECT`.

use std::{io, net::SocketAddr};

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

const MAX_HEAD_BYTES: u64 = 16 << 10;

pub(super) fn authorization(login: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(login))
}

pub(super) async fn serve(
    stream: TcpStream,
    wanted: Option<String>,
    server: SocketAddr,
) -> io::Result<()> {
    let mut client = BufReader::new(stream);
    let mut head = (&mut client).take(MAX_HEAD_BYTES).lines();
    let is_connect = head.next_line().await?.is_some_and(|line| line.starts_with("CONNECT "));
    let mut given = None;
    while let Some(line) = head.next_line().await?
        && let Some((name, value)) = line.split_once(':')
    {
        if name.eq_ignore_ascii_case("proxy-authorization") {
            given = Some(value.trim().to_owned());
        }
    }
    if !is_connect {
        client.write_all(b"HTTP/1.1 405 Method Not Allowed\r\n\r\n").await
    } else if wanted.is_some() && given != wanted {
        client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n").await
    } else {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        super::relay(client, server).await
    }
}
