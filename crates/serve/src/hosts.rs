//! Keeps web pages out.
//!
//! A page can send requests to any address, and by DNS rebinding it can read the replies too. A
//! browser then names the page's own host in `Host`, or marks the request with `Origin` or `Sec-Fetch-Site`.

use std::net::IpAddr;
use std::str::FromStr;

use http::header::{HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderMap, HeaderName};
use url::{Host, Url};

use crate::response::{Refusal, RefusalKind};
use crate::{Error, ListenAddress};

const SEC_FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

/// A name or an IP address under which a server may be called, without a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostName(String);

impl FromStr for HostName {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self, Error> {
        match Host::parse(written.trim().trim_end_matches('.')) {
            Ok(host) if !written.contains('*') => Ok(Self(host.to_string())),
            _ => Err(Error::Options("write one host name, without a scheme or a port".into())),
        }
    }
}

/// The names that mean this server.
pub(crate) struct OwnHosts {
    address: ListenAddress,
    allowed: Vec<HostName>,
}

impl OwnHosts {
    pub(crate) fn new(address: ListenAddress, allowed: Vec<HostName>) -> Self {
        Self { address, allowed }
    }

    /// Refuses a request that may come from a web page. Gives the authority that it was sent to.
    pub(crate) fn check(&self, headers: &HeaderMap) -> Result<Authority, Refusal> {
        let forbidden = |detail: &str| Err(Refusal::new(RefusalKind::Forbidden, detail));
        let Some(authority) = authority_in(headers) else {
            return Err(Refusal::new(RefusalKind::BadRequest, "a request needs one Host header"));
        };
        // No browser reaches a Unix socket, and its clients make up a name.
        if matches!(self.address, ListenAddress::Tcp(_)) && !self.includes(authority.host()) {
            let host = authority.host();
            return forbidden(&format!(
                "this server does not answer to \"{host}\"; --allow-host adds a name"
            ));
        }
        // `none` is a URL that the user has typed.
        let is_from_page = headers.get(SEC_FETCH_SITE).is_some_and(|site| site != "none");
        let is_own = |origin: &[u8]| {
            let named = origin.strip_prefix(b"http://").or(origin.strip_prefix(b"https://"));
            named.is_some_and(|named| named.eq_ignore_ascii_case(authority.as_str().as_bytes()))
        };
        if is_from_page || !headers.get_all(ORIGIN).iter().all(|it| is_own(it.as_bytes())) {
            return forbidden("web pages may not use this server");
        }
        Ok(authority)
    }

    /// Whether a client that calls this server at `authority` would reach it at `url` too.
    pub(crate) fn lead_here(&self, url: &Url, authority: &Authority) -> bool {
        let Some(host) = url.host_str() else { return false };
        let is_same_port = url.port() == authority.port_u16();
        let is_own_port = matches!(self.address, ListenAddress::Tcp(own)
            if url.port_or_known_default() == Some(own.port()));
        (is_same_port && host.eq_ignore_ascii_case(authority.host()))
            || (is_own_port && self.includes(host))
    }

    fn includes(&self, host: &str) -> bool {
        let host = host.trim_end_matches('.');
        let is_own = match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) if ip.is_loopback() => true,
            // Rebinding needs a name. But `0.0.0.0` leads to loopback, and browsers do not mark requests to it.
            Ok(ip) => {
                let ip = ip.to_canonical();
                !self.address.is_local() && !ip.is_unspecified() && !ip.is_loopback()
            }
            Err(_) => host.eq_ignore_ascii_case("localhost"),
        };
        is_own || self.allowed.iter().any(|allowed| allowed.0.eq_ignore_ascii_case(host))
    }
}

fn authority_in(headers: &HeaderMap) -> Option<Authority> {
    let mut hosts = headers.get_all(HOST).iter();
    let only = hosts.next().filter(|_| hosts.next().is_none())?;
    Authority::try_from(only.as_bytes()).ok().filter(|it| !it.as_str().contains('@'))
}
