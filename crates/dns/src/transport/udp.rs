//! Queries in datagrams.

use std::array;
use std::convert::Infallible;
use std::io::{self, IoSliceMut};
use std::sync::Arc;

use quinn_udp::{BATCH_SIZE, RecvMeta, Transmit, UdpSocketState};
use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio::task::{JoinSet, consume_budget};

use super::Protocol;
use crate::handler::{Handled, Handler};

/// The kernel may join one client's datagrams into one of up to this size.
const BUFFER_BYTES: usize = 1 << 16;
/// Room for the burst of queries that follows a large index. The system may grant less.
const SOCKET_BUFFER_BYTES: usize = 4 << 20;

/// It receives in batches, and replies from the address that was asked, which matters on a host
/// that has several.
pub(crate) struct Socket {
    io: UdpSocket,
    state: UdpSocketState,
}

impl Socket {
    pub(crate) fn new(io: UdpSocket) -> io::Result<Self> {
        let state = UdpSocketState::new((&io).into())?;
        _ = state.set_recv_buffer_size((&io).into(), SOCKET_BUFFER_BYTES);
        Ok(Self { io, state })
    }

    async fn receive(
        &self,
        buffers: &mut [Vec<u8>],
        origins: &mut [RecvMeta],
    ) -> io::Result<usize> {
        let mut slices: Vec<_> = buffers.iter_mut().map(|it| IoSliceMut::new(it)).collect();
        let receive = || self.state.recv((&self.io).into(), &mut slices, origins);
        self.io.async_io(Interest::READABLE, receive).await
    }

    /// A reply that cannot be sent at once is dropped, and the client asks again.
    fn reply(&self, origin: &RecvMeta, contents: &[u8]) {
        let transmit = Transmit {
            destination: origin.addr,
            src_ip: origin.dst_ip,
            contents,
            ecn: None,
            segment_size: None,
        };
        _ = self.state.try_send((&self.io).into(), &transmit);
    }
}

pub(crate) async fn serve(socket: Socket, handler: &Handler) -> Infallible {
    let socket = Arc::new(socket);
    let mut buffers: [_; BATCH_SIZE] = array::from_fn(|_| vec![0; BUFFER_BYTES]);
    let mut origins = [RecvMeta::default(); BATCH_SIZE];
    let mut reply = Vec::new();
    let mut waiting = JoinSet::new();
    loop {
        // An error is about one datagram, or is left over from an earlier reply.
        let count = socket.receive(&mut buffers, &mut origins).await.unwrap_or(0);
        while waiting.try_join_next().is_some() {}
        for (buffer, origin) in buffers.iter().zip(&origins).take(count) {
            for query in buffer[..origin.len].chunks(origin.stride.max(1)) {
                match handler.handle(query, origin.addr.ip(), Protocol::Udp, &mut reply) {
                    Handled::Replied => socket.reply(origin, &reply),
                    Handled::Ignored => {}
                    Handled::Pending(pending) => {
                        let socket = Arc::clone(&socket);
                        let origin = *origin;
                        waiting.spawn(async move { socket.reply(&origin, &pending.await) });
                    }
                }
                consume_budget().await;
            }
        }
    }
}
