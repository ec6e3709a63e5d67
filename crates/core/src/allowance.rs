//! One exception to the address policy.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use url::{Host, Url};

use crate::{Domain, printable, without_secrets};

/// Something that may be reached although it is not public HTTPS. It permits nothing else.
///
/// | Written as | Permits |
/// |---|---|
/// | `10.20.0.0/16`, `10.0.1.42` | HTTPS to those addresses |
/// | `agents.corp`, `*.svc.cluster.local` | HTTPS to that host, or those beneath it, at any address |
/// | `http://localhost:9999`, `http://*.ns.svc.cluster.local:*` | That origin. Only this form permits plain HTTP |
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Allowance(Kind);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Range(IpNet),
    Host(HostPattern),
    Origin { plain: bool, host: HostPattern, port: Option<u16> },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum HostPattern {
    Exactly(Host),
    Beneath(Domain),
}

impl Allowance {
    /// Exactly the origin of `url`, or `None` if it has no host.
    pub fn origin_of(url: &Url) -> Option<Self> {
        let host = HostPattern::Exactly(url.host()?.to_owned());
        Some(Self(Kind::Origin {
            plain: is_plain(url),
            host,
            port: Some(url.port_or_known_default()?),
        }))
    }

    /// Whether it permits `url` by name, whatever its host resolves to.
    pub(crate) fn names(&self, url: &Url) -> bool {
        match &self.0 {
            Kind::Range(_) => false,
            Kind::Host(host) => !is_plain(url) && host.matches(url),
            Kind::Origin { plain, host, port } => {
                *plain == is_plain(url)
                    && host.matches(url)
                    && (port.is_none() || *port == url.port_or_known_default())
            }
        }
    }

    pub(crate) fn covers(&self, address: IpAddr) -> bool {
        matches!(&self.0, Kind::Range(range) if range.contains(&address))
    }
}

pub(crate) fn is_plain(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "ws")
}

impl HostPattern {
    fn parse(text: &str) -> Option<Self> {
        if let Some(parent) = text.strip_prefix("*.") {
            return parent.parse().ok().map(Self::Beneath);
        }
        Some(Self::Exactly(match Host::parse(text).ok()? {
            Host::Domain(name) => Host::Domain(name.parse::<Domain>().ok()?.to_string()),
            address => address,
        }))
    }

    fn matches(&self, url: &Url) -> bool {
        let host = match url.host() {
            Some(Host::Domain(name)) => Host::Domain(name.strip_suffix('.').unwrap_or(name)),
            Some(address) => address,
            None => return false,
        };
        match (self, host) {
            (Self::Exactly(own), host) => *own == host,
            (Self::Beneath(parent), Host::Domain(name)) => {
                name.strip_suffix(parent.as_str()).is_some_and(|labels| labels.ends_with('.'))
            }
            (Self::Beneath(_), _) => false,
        }
    }
}

impl Kind {
    fn parse(text: &str) -> Option<Self> {
        if let Ok(range) =
            text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        {
            return Some(Self::Range(range.trunc()));
        }
        let Some((scheme, authority)) = text.split_once("://") else {
            return match HostPattern::parse(text)? {
                HostPattern::Exactly(Host::Ipv4(_) | Host::Ipv6(_)) => None,
                name => Some(Self::Host(name)),
            };
        };
        let (plain, usual_port) = match scheme.to_ascii_lowercase().as_str() {
            "http" => (true, 80),
            "https" => (false, 443),
            _ => return None,
        };
        let authority = authority.strip_suffix('/').unwrap_or(authority);
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, "*")) => (host, None),
            Some((host, port)) => (host, Some(port.parse().ok()?)),
            None => (authority, Some(usual_port)),
        };
        Some(Self::Origin { plain, host: HostPattern::parse(host)?, port })
    }
}

impl FromStr for Allowance {
    type Err = InvalidAllowance;

    fn from_str(text: &str) -> Result<Self, InvalidAllowance> {
        Kind::parse(text.trim())
            .map(Self)
            .ok_or_else(|| InvalidAllowance(printable(&without_secrets(text)).into_owned()))
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Range(range) => range.fmt(f),
            Kind::Host(host) => host.fmt(f),
            Kind::Origin { plain, host, port } => {
                write!(f, "{}://{host}:", if *plain { "http" } else { "https" })?;
                match port {
                    Some(port) => port.fmt(f),
                    None => f.write_str("*"),
                }
            }
        }
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(host) => host.fmt(f),
            Self::Beneath(parent) => write!(f, "*.{parent}"),
        }
    }
}

/// Text that is not an [`Allowance`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "\"{0}\" is not a range (10.20.0.0/16), a host (*.svc.cluster.local) or an origin (http://localhost:9999)"
)]
pub struct InvalidAllowance(String);
