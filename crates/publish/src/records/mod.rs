//! The DNS records of a domain, and their lines in a zone file.

pub(crate) mod service;
pub(crate) mod text;

use std::collections::BTreeMap;

use agent_locus_core::{Agent, Domain, Protocol};
use agent_locus_net::dns::Txt;
use agent_locus_search::support::dns_aid::{CAP, CAP_SHA256, POLICY, REALM};
use url::Url;

use self::service::{ServiceRecord, pin_of};
use self::text::{Quoted, TextKind};
use crate::documents::Document;

const HTTPS_PORT: u16 = 443;

pub(crate) struct Records {
    pub(crate) domain: Domain,
    pub(crate) ttl: u32,
    /// The SVCB records of each agent: at least one.
    pub(crate) services: Vec<Vec<ServiceRecord>>,
    pub(crate) texts: Vec<(TextKind, Txt)>,
    /// Of the public keys that are published with them.
    pub(crate) key_ids: Vec<String>,
}

impl Records {
    pub(crate) fn zone_file(&self) -> String {
        let services = self.services.iter().flatten().map(|record| self.service_line(record));
        let texts = self.texts.iter().map(|(kind, text)| self.text_line(*kind, text));
        services.chain(texts).map(|line| line + "\n").collect()
    }

    pub(crate) fn service_line(&self, record: &ServiceRecord) -> String {
        format!("{}. {} IN SVCB {record}", record.owner, self.ttl)
    }

    pub(crate) fn text_line(&self, kind: TextKind, text: &Txt) -> String {
        format!("{}. {} IN TXT {}", kind.owner(&self.domain), self.ttl, Quoted(text))
    }
}

/// The unsigned record for one endpoint. All have the same priority, so callers spread over them.
pub(crate) fn service(
    domain: &Domain,
    agent: &Agent,
    endpoint: &Url,
    descriptor: &Document,
) -> ServiceRecord {
    let mut params =
        BTreeMap::from([(CAP, descriptor.place.url()), (CAP_SHA256, pin_of(&descriptor.bytes))]);
    params.extend(agent.policy.as_ref().map(|policy| (POLICY, policy.to_string())));
    params.extend(agent.realm.as_ref().map(|realm| (REALM, realm.to_string())));
    ServiceRecord {
        owner: format!("{}.{domain}", agent.name),
        priority: 1,
        host: endpoint.host_str().unwrap_or_default().trim_end_matches('.').into(),
        port: endpoint.port().unwrap_or(HTTPS_PORT),
        protocol: dns_aid_protocol(&agent.protocol).into(),
        params,
    }
}

/// DNS-AID has no token for OpenAPI.
pub(crate) fn dns_aid_protocol(protocol: &Protocol) -> &str {
    if *protocol == Protocol::OpenApi { "https" } else { protocol.as_str() }
}
