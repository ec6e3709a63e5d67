//! A registry as the user names it.

use std::fmt;
use std::str::FromStr;

use agent_locus_core::{Digest, SourceId, printable, without_secrets};
use url::Url;

use crate::ListLocation;

/// A registry to search, written `KIND=URL`. Its query string may be a secret, and is never shown.
///
/// | Kind | URL |
/// |---|---|
/// | `ard` | The base of an ARD search API |
/// | `mcp` | The base of an MCP Registry |
/// | `a2a` | The base of an a2aregistry |
/// | `dns-aid` | The base of a DNS-AID directory |
/// | `apicurio` | The base of an Apicurio Registry |
/// | `list` | A governed list, or the path of one |
///
/// ```
/// let registry: agent_locus_search::Registry = "ard=https://find.example.com/v1?key=1".parse()?;
/// assert_eq!(registry.to_string(), "ard=https://find.example.com/v1");
/// # Ok::<(), agent_locus_search::InvalidRegistry>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Registry(pub(crate) Kind);

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Kind {
    Ard(Url),
    Mcp(Url),
    A2a(Url),
    DnsAid(Url),
    Apicurio(Url),
    List(ListLocation),
}

impl Registry {
    /// Its name in an agent's sources and in problems, which is how it is displayed.
    pub fn id(&self) -> SourceId {
        self.to_string().as_str().into()
    }

    /// Tells registries apart by all of their address, the hidden part too.
    pub fn identity(&self) -> Digest {
        match self.parts() {
            (kind, ListLocation::Url(url)) => Digest::of([kind, url.as_str()]),
            (kind, ListLocation::File(path)) => {
                Digest::of([kind.as_bytes(), path.as_os_str().as_encoded_bytes()])
            }
        }
    }

    /// Where it is.
    pub fn location(&self) -> ListLocation {
        self.parts().1
    }

    /// Where it takes ARD searches, if it is that kind of registry.
    pub fn ard_search_url(&self) -> Option<Url> {
        let Kind::Ard(base) = &self.0 else { return None };
        Some(super::client::beneath(base, "/search"))
    }

    /// Whether it is a list of agents, and no service.
    pub fn is_list(&self) -> bool {
        matches!(self.0, Kind::List(_))
    }

    fn parts(&self) -> (&'static str, ListLocation) {
        let (kind, url) = match &self.0 {
            Kind::Ard(url) => ("ard", url),
            Kind::Mcp(url) => ("mcp", url),
            Kind::A2a(url) => ("a2a", url),
            Kind::DnsAid(url) => ("dns-aid", url),
            Kind::Apicurio(url) => ("apicurio", url),
            Kind::List(location) => return ("list", location.clone()),
        };
        (kind, ListLocation::Url(url.clone()))
    }
}

impl From<ListLocation> for Registry {
    fn from(location: ListLocation) -> Self {
        Self(Kind::List(location))
    }
}

impl FromStr for Registry {
    type Err = InvalidRegistry;

    fn from_str(written: &str) -> Result<Self, InvalidRegistry> {
        let unknown = || {
            let reason = "write KIND=URL, where KIND is ard, mcp, a2a, dns-aid, apicurio or list";
            InvalidRegistry::new(written, reason)
        };
        let (kind, address) = written.split_once('=').ok_or_else(unknown)?;
        Ok(Self(match kind.trim().to_ascii_lowercase().as_str() {
            "ard" => Kind::Ard(web_url(address)?),
            "mcp" => Kind::Mcp(web_url(address)?),
            "a2a" => Kind::A2a(web_url(address)?),
            "dns-aid" => Kind::DnsAid(web_url(address)?),
            "apicurio" => Kind::Apicurio(web_url(address)?),
            "list" => Kind::List(address.parse()?),
            _ => return Err(unknown()),
        }))
    }
}

pub(crate) fn web_url(written: &str) -> Result<Url, InvalidRegistry> {
    let invalid = |reason| InvalidRegistry::new(written, reason);
    let url = Url::parse(written).ok().filter(|url| matches!(url.scheme(), "https" | "http"));
    let url = url.ok_or_else(|| invalid("its address must be a URL that begins with https://"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(invalid("a user name or password cannot be part of its URL"));
    }
    Ok(url)
}

impl fmt::Display for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, location) = self.parts();
        f.pad(&format!("{kind}={location}"))
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Text that names no registry or list.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("\"{written}\" names no registry or list: {reason}")]
pub struct InvalidRegistry {
    written: String,
    reason: &'static str,
}

impl InvalidRegistry {
    pub(crate) fn new(written: &str, reason: &'static str) -> Self {
        Self { written: printable(&without_secrets(written)).into_owned(), reason }
    }
}
