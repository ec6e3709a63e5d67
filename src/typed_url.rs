//! The allowance that a URL earns by being typed.

use std::net::IpAddr;

use agent_locus_core::{Allowance, Domain, Target};

use crate::{Error, Locus, Scope};

/// Sample cards advertise any of these, whichever of them they were fetched from.
const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

impl Locus {
    /// A handle for looking up a URL that the operator has typed, and so means to reach.
    ///
    /// Never pass a target that a user or a model has chosen: that origin loses its protection against SSRF.
    ///
    /// It is this tenant with the URL's origin allowed as well. A loopback origin also allows the same
    /// scheme and port on `localhost`, `127.0.0.1` and `[::1]`. A domain earns no allowance, but a name
    /// without a dot counts as a URL: only the search list or the hosts file can give it an address.
    ///
    /// This handle's searches find what that one has stored about `target`.
    pub fn allowing_origin_of(&self, target: &Target) -> Result<Self, Error> {
        match self.scope().allowing_origin_of(target) {
            Some(scope) => self.scoped(scope),
            None => Ok(self.clone()),
        }
    }
}

impl Scope {
    /// `None` unless `target` is a URL or a short host name.
    pub(crate) fn allowing_origin_of(&self, target: &Target) -> Option<Self> {
        if self.agents.iter().any(|agent| agent.answers_for(target)) {
            return None;
        }
        let mut url = match target {
            // As it is shown, since a URL from the store has lost its query string.
            Target::Url(url) => reqwest::Url::parse(&url.to_string()).ok()?,
            Target::Domain(domain) if is_short(domain) => target.url()?,
            _ => return None,
        };
        let mut scope = self.clone().allow(Allowance::origin_of(&url)?);
        if is_loopback(url.host_str()?) {
            for host in LOOPBACK_HOSTS {
                url.set_host(Some(host)).ok()?;
                scope = scope.allow(Allowance::origin_of(&url)?);
            }
        }
        Some(scope)
    }
}

fn is_short(domain: &Domain) -> bool {
    !domain.as_str().contains('.') && domain.as_str() != "localhost"
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}
