//! Why a server could not start.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

/// Why a server could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The address cannot be listened on.
    #[error("cannot listen for DNS on {address}")]
    Listen {
        /// The address that was asked for.
        address: SocketAddr,
        /// What the system said.
        source: io::Error,
    },
    /// One of the upstream servers is this server.
    #[error("the DNS server would forward to itself, at {0}; name another server with --dns")]
    Loop(SocketAddr),
    /// A zone file cannot be used.
    #[error("{}: {reason}", path.display())]
    Zone {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The zone files give this name a CNAME record and others beside it.
    #[error("{0} has a CNAME record, so the zone files may give it no other")]
    Alias(String),
    /// The text is not a [`ClientRange`](crate::ClientRange).
    #[error("clients are written as an IP address, or a range such as 10.20.0.0/16")]
    ClientRange,
}
