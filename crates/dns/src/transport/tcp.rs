//! Queries on connections (RFC 7766).

use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{SinkExt as _, StreamExt as _};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::codec::LengthDelimitedCodec;

use super::Protocol;
use crate::admission::Admission;
use crate::handler::{Handled, Handler};

/// For the clients that are forwarded for, and as many again for all others.
const MAX_CONNECTIONS: usize = 512;
const MAX_PENDING_PER_CONNECTION: usize = 64;
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

pub(crate) async fn serve(listener: TcpListener, handler: &Arc<Handler>) -> Infallible {
    let own_clients = Admission::new(MAX_CONNECTIONS);
    let other_clients = Admission::new(MAX_CONNECTIONS);
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, client)) = listener.accept().await else {
            // As when the process is out of descriptors.
            sleep(PAUSE_AFTER_ERROR).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        let slots = if handler.forwards_for(client.ip()) { &own_clients } else { &other_clients };
        let Some(slot) = slots.admit(client.ip(), None) else { continue };
        let handler = Arc::clone(handler);
        connections.spawn(async move {
            _ = serve_connection(stream, client.ip(), &handler).await;
            drop(slot);
        });
    }
}

/// Replies are sent as they become ready, so a slow one holds up no other.
async fn serve_connection(stream: TcpStream, client: IpAddr, handler: &Handler) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut messages =
        LengthDelimitedCodec::builder().length_field_type::<u16>().new_framed(stream);
    let mut waiting = JoinSet::new();
    let mut is_open = true;
    while is_open || !waiting.is_empty() {
        let may_read = is_open && waiting.len() < MAX_PENDING_PER_CONNECTION;
        let mut reply = Vec::new();
        tokio::select! {
            Some(ready) = waiting.join_next() => reply = ready?,
            query = timeout(IDLE_TIMEOUT, messages.next()), if may_read => {
                let Ok(Some(query)) = query else {
                    is_open = false;
                    continue;
                };
                match handler.handle(&query?, client, Protocol::Tcp, &mut reply) {
                    Handled::Replied => {}
                    Handled::Ignored => return Ok(()),
                    Handled::Pending(pending) => {
                        waiting.spawn(pending);
                        continue;
                    }
                }
            }
        }
        timeout(IDLE_TIMEOUT, messages.send(bytes::Bytes::from(reply))).await??;
    }
    Ok(())
}
