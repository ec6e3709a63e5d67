//! What a server is told at its start.

use std::convert::Infallible;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use agent_locus_core::{Clock, Domain, SystemClock};
use ipnet::{IpNet, Ipv4Net};

use crate::Error;

const DEFAULT_MAX_PENDING: usize = 2048;

/// Where a server listens, and what it does for whom.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// The address for both UDP and TCP.
    pub listen: SocketAddr,
    /// The zones that it is the authority for. Any client may ask about these.
    pub zones: Vec<ZoneFile>,
    /// The clients whose other queries are forwarded. By default, those on loopback.
    pub forward_for: Vec<ClientRange>,
    /// The clients whose hints narrow answers. By default, those on loopback. List no cache that
    /// ignores the hint, since it could pass a narrowed answer on to others.
    pub narrow_for: Vec<ClientRange>,
    /// Whether those clients' hints are sent on to the upstream servers. By default they are not.
    pub forwards_hints: bool,
    /// How many queries may wait for the upstream servers at once. Clients have equal shares of it.
    pub max_pending: usize,
    /// The time by which cached answers age.
    pub clock: Arc<dyn Clock>,
}

impl Options {
    /// A forwarder at `listen`, for clients on loopback.
    pub fn new(listen: SocketAddr) -> Self {
        let loopback = vec![
            ClientRange(Ipv4Net::new_assert(Ipv4Addr::LOCALHOST, 8).into()),
            ClientRange(IpAddr::from(Ipv6Addr::LOCALHOST).into()),
        ];
        Self {
            listen,
            zones: Vec::new(),
            forward_for: loopback.clone(),
            narrow_for: loopback,
            forwards_hints: false,
            max_pending: DEFAULT_MAX_PENDING,
            clock: Arc::new(SystemClock),
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("listen", &self.listen).finish_non_exhaustive()
    }
}

/// Clients' addresses, written as `10.0.1.42` or `10.20.0.0/16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClientRange(IpNet);

impl ClientRange {
    pub(crate) fn any_has(ranges: &[Self], client: IpAddr) -> bool {
        ranges.iter().any(|range| range.0.contains(&client))
    }
}

impl FromStr for ClientRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range.map(Self).map_err(|_| Error::ClientRange)
    }
}

/// A zone file, written as `FILE` or `ORIGIN=FILE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZoneFile {
    /// Where it is. It is read again whenever it changes.
    pub path: PathBuf,
    /// What its relative names are relative to, if it has no `$ORIGIN`.
    pub origin: Option<Domain>,
}

impl FromStr for ZoneFile {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let parts = text.split_once('=');
        Ok(match parts.and_then(|(origin, path)| Some((origin.parse().ok()?, path))) {
            Some((origin, path)) => Self { path: path.into(), origin: Some(origin) },
            None => Self { path: text.into(), origin: None },
        })
    }
}
