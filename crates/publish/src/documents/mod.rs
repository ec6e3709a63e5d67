//! The files that a domain serves, and where.

mod card;
mod catalog;
mod descriptor;

use agent_locus_core::{Domain, Protocol};
use serde_json::Value;

pub(crate) use self::card::card_of;
pub(crate) use self::catalog::{agents_in, catalog};
pub(crate) use self::descriptor::descriptor;

pub(crate) const KEY_SET: &str = ".well-known/dns-aid-jwks.json";
pub(crate) const AGENTS_FOLDER: &str = ".well-known/agents";
/// The second is ARD's newer name for it.
pub(crate) const CATALOGS: [&str; 2] = [".well-known/ai-catalog.json", ".well-known/ard.json"];

const DEFAULT_VERSION: &str = "1.0.0";

/// A file on a host.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) host: String,
    pub(crate) path: String,
}

impl Place {
    pub(crate) fn new(domain: &Domain, path: &str) -> Self {
        Self { host: domain.to_string(), path: path.into() }
    }

    /// Where DNS-AID clients look for keys first. They go on to the domain itself.
    pub(crate) fn of_record_keys(domain: &Domain) -> Self {
        Self { host: format!("dns-aid.{domain}"), path: KEY_SET.into() }
    }

    pub(crate) fn of_card(domain: &Domain, name: &str, protocol: &Protocol) -> Self {
        let file = match protocol {
            Protocol::A2a => "agent-card.json",
            Protocol::Mcp => "server-card.json",
            _ => "openapi.json",
        };
        Self::in_folder_of(domain, name, file)
    }

    /// Where clients that know only the domain look for its one card of that kind.
    pub(crate) fn of_first_card(domain: &Domain, protocol: &Protocol) -> Vec<Self> {
        let paths: &[&str] = match protocol {
            Protocol::A2a => &[".well-known/agent-card.json"],
            Protocol::Mcp => &[".well-known/mcp/server-card.json", ".well-known/mcp.json"],
            _ => &[],
        };
        paths.iter().map(|path| Self::new(domain, path)).collect()
    }

    fn in_folder_of(domain: &Domain, name: &str, file: &str) -> Self {
        Self::new(domain, &format!("{AGENTS_FOLDER}/{name}/{file}"))
    }

    pub(crate) fn url(&self) -> String {
        format!("https://{}/{}", self.host, self.path)
    }
}

/// A file's place and content.
pub(crate) struct Document {
    pub(crate) place: Place,
    pub(crate) bytes: Vec<u8>,
}

impl Document {
    pub(crate) fn new(place: Place, json: &Value) -> Self {
        Self { place, bytes: written(json) }
    }
}

fn written(json: &Value) -> Vec<u8> {
    format!("{json:#}\n").into_bytes()
}
