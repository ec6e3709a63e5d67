//! Where a server listens.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::str::FromStr;

use crate::Error;

/// Where a server listens. It is written `127.0.0.1:7420`, `[::]:7420` or `unix:/run/locus/socket`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ListenAddress {
    /// A TCP port. Port 0 stands for any that is free.
    Tcp(SocketAddr),
    /// A Unix socket, to which only its owner can connect.
    Unix(PathBuf),
}

impl ListenAddress {
    /// The address as a client is given it.
    pub fn url(&self) -> String {
        match self {
            Self::Tcp(address) => format!("http://{address}"),
            Self::Unix(_) => self.to_string(),
        }
    }

    /// Whether other hosts cannot reach it.
    pub(crate) fn is_local(&self) -> bool {
        match self {
            Self::Tcp(address) => address.ip().to_canonical().is_loopback(),
            Self::Unix(_) => true,
        }
    }
}

impl FromStr for ListenAddress {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self, Error> {
        let written = written.trim();
        if let Some(path) = written.strip_prefix("unix:").filter(|path| !path.is_empty()) {
            return Ok(Self::Unix(path.into()));
        }
        let numeric = written.strip_prefix("localhost:").map(|port| format!("127.0.0.1:{port}"));
        numeric.as_deref().unwrap_or(written).parse().map(Self::Tcp).map_err(|_| {
            Error::Options(
                "write an IP address and a port, as in 127.0.0.1:7420, or unix:PATH".into(),
            )
        })
    }
}

impl fmt::Display for ListenAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(f),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}
