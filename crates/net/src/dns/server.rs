//! How a DNS server is named.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr, ToSocketAddrs as _};
use std::str::FromStr;

use agent_locus_core::without_secrets;
use rustls::pki_types::ServerName;
use url::Url;

use crate::SetupError;

pub(super) const PLAIN_PORT: u16 = 53;
const TLS_PORT: u16 = 853;

/// A recursive DNS server.
///
/// | Written as | Asked over |
/// |---|---|
/// | `192.0.2.1`, `192.0.2.1:5353`, `[2001:db8::1]:53`, `fe80::1%eth0` | UDP and TCP |
/// | `tls://192.0.2.1`, `tls://192.0.2.1:853#dns.example` | TLS. The certificate must be for the name, or else for the address |
/// | `https://dns.example/dns-query` | HTTPS. The system finds the server's own address |
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DnsServer(pub(super) Kind);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Plain(SocketAddr),
    Tls(SocketAddr, ServerName<'static>),
    Https(Url),
}

impl DnsServer {
    pub(super) fn plain_address(&self) -> Option<SocketAddr> {
        match self.0 {
            Kind::Plain(address) => Some(address),
            Kind::Tls(..) | Kind::Https(_) => None,
        }
    }
}

impl Kind {
    fn parse(text: &str) -> Option<Self> {
        match text.split_once("://") {
            None => address(text, PLAIN_PORT).map(Self::Plain),
            Some(("tls", rest)) => Some(match rest.split_once('#') {
                Some((at, name)) => {
                    Self::Tls(address(at, TLS_PORT)?, name.to_owned().try_into().ok()?)
                }
                None => address(rest, TLS_PORT).map(|at| Self::Tls(at, at.ip().into()))?,
            }),
            // It is shown in problems, so it may hold nothing secret.
            Some(("https", _)) if without_secrets(text) == text => {
                text.parse().ok().map(Self::Https)
            }
            Some(_) => None,
        }
    }
}

fn address(text: &str, usual_port: u16) -> Option<SocketAddr> {
    let bare = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(text);
    text.parse().ok().or_else(|| host_address(bare, usual_port))
}

/// An IP address at `port`. A link-local one needs its zone, as in `fe80::1%eth0`.
pub(super) fn host_address(text: &str, port: u16) -> Option<SocketAddr> {
    let Some((address, _zone)) = text.split_once('%') else {
        return Some(SocketAddr::new(text.parse().ok()?, port));
    };
    // The C library turns the interface's name into its index. For an address it asks no server.
    address.parse::<Ipv6Addr>().ok()?;
    (text, port).to_socket_addrs().ok()?.next()
}

impl From<SocketAddr> for DnsServer {
    fn from(address: SocketAddr) -> Self {
        Self(Kind::Plain(address))
    }
}

impl From<IpAddr> for DnsServer {
    fn from(address: IpAddr) -> Self {
        SocketAddr::new(address, PLAIN_PORT).into()
    }
}

impl FromStr for DnsServer {
    type Err = SetupError;

    fn from_str(text: &str) -> Result<Self, SetupError> {
        Kind::parse(text).map(Self).ok_or_else(|| SetupError::DnsServer(without_secrets(text)))
    }
}

impl fmt::Display for DnsServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Plain(address) => address.fmt(f),
            Kind::Tls(address, name) => write!(f, "tls://{address}#{}", name.to_str()),
            Kind::Https(url) => url.fmt(f),
        }
    }
}
