//! One ServiceMode SVCB record.

use agent_locus_core::{Problem, Protocol};
use hickory_resolver::proto::rr::rdata::svcb::{SVCB, SvcParamKey, SvcParamValue};
use url::Url;

use super::names::{any_protocol, protocol};
use super::params::{Params, is_made_of, parameter};
use crate::sources::malformed;

const HTTPS_PORT: u16 = 443;
/// The ALPN ids that say how a host is spoken to, and not what the agent on it speaks.
const TRANSPORTS: [&str; 4] = ["h1", "h2", "h3", "http"];

#[derive(Clone, Debug)]
pub(super) struct Service {
    pub(super) priority: u16,
    pub(super) host: String,
    pub(super) port: u16,
    /// The first ALPN id that is an agent protocol.
    pub(super) alpn: Option<Protocol>,
    /// The first that is neither that nor a version of HTTP. It counts if the index lists the agent.
    pub(super) other_alpn: Option<Protocol>,
    /// `None` if the record has no private key, in which case they may be in TXT.
    pub(super) params: Option<Params>,
}

impl Service {
    /// The service that `record` places on `host`, or why it must be skipped.
    pub(super) fn read(record: &SVCB, host: String) -> Result<Self, Problem> {
        // No public certificate can name a host with an underscore.
        if !is_made_of(&host, ".-") {
            return Err(malformed(format!("its target {host} is not a host name")));
        }
        let mut service = Self {
            priority: record.svc_priority,
            host,
            port: HTTPS_PORT,
            alpn: None,
            other_alpn: None,
            params: None,
        };
        let mut private = Vec::new();
        for (key, value) in &record.svc_params {
            match value {
                SvcParamValue::Mandatory(keys) => check_mandatory(&keys.0, record)?,
                SvcParamValue::Alpn(ids) => {
                    service.alpn = ids.0.iter().find_map(|id| agent_protocol(id));
                    let is_transport =
                        |id: &&String| TRANSPORTS.iter().any(|it| id.starts_with(it));
                    service.other_alpn =
                        ids.0.iter().filter(|id| !is_transport(id)).find_map(|id| any_protocol(id));
                }
                SvcParamValue::Port(port) => service.port = *port,
                _ => private.extend(private_key(*key, value).map(|(key, it)| (key, it.to_vec()))),
            }
        }
        if !private.is_empty() {
            service.params = Some(Params::read(&private)?);
        }
        Ok(service)
    }

    /// The protocol that it names, given its `params` from wherever they were.
    pub(super) fn protocol(&self, params: &Params) -> Option<Protocol> {
        let known = params.protocol.as_ref().and_then(|it| protocol(it.as_str()));
        known.or(self.alpn.clone()).or(params.protocol.clone())
    }

    /// Whether `record` says that it is an agent's, as a web site's HTTPS record does not.
    pub(super) fn is_marked(record: &SVCB) -> bool {
        record.svc_params.iter().any(|(key, value)| match value {
            SvcParamValue::Alpn(ids) => ids.0.iter().any(|id| agent_protocol(id).is_some()),
            _ => private_key(*key, value).is_some(),
        })
    }

    /// Each of `paths` on the record's port, and then on the usual one, where dns-aid-core looks.
    pub(super) fn urls_of(&self, paths: &[&str]) -> Vec<Url> {
        let mut origins = vec![self.origin(), format!("https://{}", self.host)];
        origins.dedup();
        let urls =
            origins.iter().flat_map(|origin| paths.iter().map(move |it| format!("{origin}{it}")));
        urls.filter_map(|url| url.parse().ok()).collect()
    }

    pub(super) fn is_origin_of(&self, url: &Url) -> bool {
        url.scheme() == "https"
            && url.host_str() == Some(&self.host)
            && url.port_or_known_default() == Some(self.port)
    }

    /// The endpoint, before a descriptor adds a path.
    pub(super) fn origin(&self) -> String {
        match self.port {
            HTTPS_PORT => format!("https://{}", self.host),
            port => format!("https://{}:{port}", self.host),
        }
    }
}

/// An ALPN id may carry a version, as in `a2a/1`, or be a list that was written as one id.
fn agent_protocol(id: &str) -> Option<Protocol> {
    id.split(',').find_map(|id| protocol(id.split('/').next()?.trim()))
}

fn private_key(key: SvcParamKey, value: &SvcParamValue) -> Option<(u16, &[u8])> {
    match value {
        SvcParamValue::Unknown(value) => parameter(key.into(), &value.0),
        _ => None,
    }
}

fn check_mandatory(keys: &[SvcParamKey], record: &SVCB) -> Result<(), Problem> {
    use SvcParamKey::{Alpn, Ipv4Hint, Ipv6Hint, NoDefaultAlpn, Port};
    for &key in keys {
        let number = u16::from(key);
        let is_usable = record.svc_params.iter().any(|(present, value)| {
            let is_standard = matches!(key, Alpn | NoDefaultAlpn | Port | Ipv4Hint | Ipv6Hint);
            *present == key && (is_standard || private_key(key, value).is_some())
        });
        if !is_usable {
            return Err(malformed(format!("its mandatory key{number} is unknown or absent")));
        }
    }
    Ok(())
}
