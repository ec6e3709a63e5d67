//! A server's life: binding its sockets, serving, and following its zone files.

use std::convert::Infallible;
use std::fmt;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_net::Transport;
use agent_locus_net::dns::Upstream;
use tokio::net::{TcpListener, UdpSocket};
use tokio::task::spawn_blocking;

use crate::handler::Handler;
use crate::transport::{tcp, udp};
use crate::zone::ZoneLoader;
use crate::{Error, Options};

const POLL_ZONES_EVERY: Duration = Duration::from_millis(500);
const PORT_ATTEMPTS: usize = 32;

/// A DNS server that is listening, and answers once it is [run](Self::run).
pub struct Server {
    address: SocketAddr,
    udp: udp::Socket,
    tcp: TcpListener,
    handler: Arc<Handler>,
    loader: ZoneLoader,
}

impl Server {
    /// Reads the zone files and starts to listen. It forwards to the DNS servers of `transport`.
    pub async fn bind(options: Options, transport: &Transport) -> Result<Self, Error> {
        let cannot_listen = |source| Error::Listen { address: options.listen, source };
        let mut loader = ZoneLoader::new(options.zones.clone());
        let loading = spawn_blocking(move || (loader.load(), loader));
        let (zones, loader) = loading.await.map_err(|error| cannot_listen(error.into()))?;
        let zones = zones?;

        let (udp, tcp) = listen(options.listen).await.map_err(cannot_listen)?;
        let address = tcp.local_addr().map_err(cannot_listen)?;
        let udp = udp::Socket::new(udp).map_err(cannot_listen)?;

        let upstream = Upstream::new(transport);
        // A host without DNS settings can still be an authority.
        for server in upstream.addresses().await.unwrap_or_default() {
            if is_same_socket(address, server).await {
                return Err(Error::Loop(server));
            }
        }
        let handler = Arc::new(Handler::new(options, upstream, zones));
        Ok(Self { address, udp, tcp, handler, loader })
    }

    /// Where it listens. If it was asked for port 0, this has the port that it got.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until the future is dropped.
    pub async fn run(self) -> Infallible {
        tokio::select! {
            never = udp::serve(self.udp, &self.handler) => never,
            never = tcp::serve(self.tcp, &self.handler) => never,
            never = follow_zones(self.loader, &self.handler) => never,
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}

/// For port 0, the system picks one that is free for TCP. If that is taken for UDP, it picks again.
async fn listen(address: SocketAddr) -> io::Result<(UdpSocket, TcpListener)> {
    for _ in 0..PORT_ATTEMPTS {
        let tcp = TcpListener::bind(address).await?;
        match UdpSocket::bind(tcp.local_addr()?).await {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse && address.port() == 0 => {}
            udp => return Ok((udp?, tcp)),
        }
    }
    Err(io::ErrorKind::AddrInUse.into())
}

async fn is_same_socket(own: SocketAddr, other: SocketAddr) -> bool {
    if own.port() != other.port() {
        return false;
    }
    let covers_family = own.is_ipv6() || other.is_ipv4();
    if own.ip().is_unspecified() && covers_family {
        // Only one of this host's own addresses can be bound.
        return UdpSocket::bind((other.ip(), 0)).await.is_ok();
    }
    own.ip() == other.ip()
}

async fn follow_zones(mut loader: ZoneLoader, handler: &Handler) -> Infallible {
    while loader.has_files() {
        tokio::time::sleep(POLL_ZONES_EVERY).await;
        let Ok((reloaded, returned)) = spawn_blocking(move || (loader.poll(), loader)).await else {
            tracing::error!("the zone files could not be read, and are no longer followed");
            break;
        };
        loader = returned;
        match reloaded {
            Some(Ok(zones)) => handler.replace_zones(zones),
            Some(Err(error)) => tracing::warn!("the zones stay as they were: {error}"),
            None => {}
        }
    }
    std::future::pending().await
}
