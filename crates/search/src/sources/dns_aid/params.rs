//! DNS-AID's private SVCB keys.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use agent_locus_core::{Problem, Protocol, without_secrets};
use agent_locus_net::jose;
use aws_lc_rs::digest::{SHA256, digest};
use smol_str::SmolStr;
use url::Url;

use super::names::any_protocol;
use super::service::Service;
use crate::sources::malformed;

pub(super) const PRIVATE_KEYS: RangeInclusive<u16> = CAP..=WELL_KNOWN;
/// The URL of the descriptor.
pub const CAP: u16 = 65400;
/// The digest of the descriptor.
pub const CAP_SHA256: u16 = 65401;
/// The agent's protocol, where `alpn` does not give it.
pub const BAP: u16 = 65402;
/// The URI of a policy.
pub const POLICY: u16 = 65403;
/// The realm.
pub const REALM: u16 = 65404;
/// The record's signature.
pub const SIG: u16 = 65405;
const CONNECT_CLASS: u16 = 65406;
const WELL_KNOWN: u16 = 65409;
/// The name of each of [`PRIVATE_KEYS`].
const NAMES: [&str; 10] = [
    "cap",
    "cap-sha256",
    "bap",
    "policy",
    "realm",
    "sig",
    "connect-class",
    "connect-meta",
    "enroll-uri",
    "well-known",
];

const MAX_VALUE_CHARS: usize = 2048;
const MAX_WELL_KNOWN_CHARS: usize = 128;
const MAX_SIGNATURES: usize = 16;
const DIGEST_CHARS: usize = 43;

#[derive(Clone, Debug, Default)]
pub(super) struct Params {
    cap: Option<SmolStr>,
    well_known_path: Option<String>,
    /// The descriptor's SHA-256, in unpadded base64url.
    pub(super) pin: Option<SmolStr>,
    pub(super) protocol: Option<Protocol>,
    pub(super) protocol_version: Option<SmolStr>,
    pub(super) policy: Option<SmolStr>,
    pub(super) realm: Option<SmolStr>,
    /// A record has one at most, but TXT has those of all the records beside it.
    pub(super) signatures: Vec<SmolStr>,
    /// The other values by name, as a signature covers them.
    covered: BTreeMap<&'static str, SmolStr>,
}

impl Params {
    /// One invalid value spoils them all: an agent without its realm or pin is a different agent.
    pub(super) fn read(values: &[(u16, Vec<u8>)]) -> Result<Self, Problem> {
        let mut params = Self::read_for_signing(values)?;
        if params.signatures.is_empty() {
            params.covered.clear();
        }
        Ok(params)
    }

    fn read_for_signing(values: &[(u16, Vec<u8>)]) -> Result<Self, Problem> {
        let mut params = Self::default();
        for (key, value) in values.iter().filter(|(_, value)| !value.is_empty()) {
            (str::from_utf8(value).ok())
                .filter(|value| is_clean(value))
                .and_then(|value| params.set(*key, value))
                .ok_or_else(|| malformed(format!("the value of key{key} is invalid")))?;
        }
        Ok(params)
    }

    /// Where the descriptor of `service` may be, best first.
    pub(super) fn descriptor_urls(&self, service: &Service) -> Vec<Url> {
        // It may also be a URN or a JSON reference, which cannot be fetched.
        let cap = self.cap.as_deref().unwrap_or_default();
        if let Some(url) = Url::parse(cap).ok().filter(|url| url.scheme() == "https") {
            return vec![url];
        }
        let path = if cap.starts_with('/') { Some(cap) } else { self.well_known_path.as_deref() };
        service.urls_of(path.as_slice())
    }

    /// Why its `cap` is not fetched, if that is meant to be.
    pub(super) fn unfetched_cap(&self) -> Option<Problem> {
        let cap = self.cap.as_deref().filter(|cap| cap.starts_with("http://"))?;
        let message = "the descriptor is not fetched, because it is plain HTTP";
        Some(malformed(message).about(without_secrets(cap)))
    }

    /// What the `svcb` claim of their signature must be.
    pub(super) fn digest(&self) -> String {
        jose::encode(digest(
            &SHA256,
            format!("svcb1:{}", serde_json::json!(self.covered)).as_bytes(),
        ))
    }

    /// `None` if the value is invalid.
    fn set(&mut self, key: u16, value: &str) -> Option<()> {
        let mut normalised = value;
        match key {
            SIG => {
                let has_room = self.signatures.len() < MAX_SIGNATURES;
                self.signatures.extend(has_room.then(|| value.into()));
                return Some(());
            }
            CAP => self.cap = Some(value.into()),
            CAP_SHA256 => {
                let is_digest = value.len() == DIGEST_CHARS && is_made_of(value, "-_");
                self.pin = Some(is_digest.then_some(value)?.into());
            }
            BAP => {
                normalised = value.split(',').next()?.trim();
                let (name, version) = agent_protocol(normalised)?;
                self.protocol = any_protocol(name);
                self.protocol_version = self.protocol.as_ref().and(version).map(Into::into);
            }
            POLICY => self.policy = Some(value.into()),
            REALM => self.realm = Some(value.into()),
            CONNECT_CLASS => {
                let is_it = |class: &&str| class.eq_ignore_ascii_case(value.trim());
                normalised = ["direct", "lattice", "apphub-psc"].into_iter().find(is_it)?;
            }
            WELL_KNOWN => self.well_known_path = Some(well_known_path(value)?),
            _ => {}
        }
        self.covered.insert(NAMES.get(usize::from(key.checked_sub(CAP)?))?, normalised.into());
        Some(())
    }
}

/// The `svcb` claim for a record with these private keys.
pub fn signed_digest(values: &[(u16, Vec<u8>)]) -> Result<String, Problem> {
    Ok(Params::read_for_signing(values)?.digest())
}

/// The number and value of one of DNS-AID's parameters.
///
/// Draft -01 left the numbers open, and wrote the name in the value: `key65001="cap=https://..."`.
pub(super) fn parameter(key: u16, value: &[u8]) -> Option<(u16, &[u8])> {
    let named = PRIVATE_KEYS.zip(NAMES).find_map(|(number, name)| {
        Some((number, value.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?))
    });
    if PRIVATE_KEYS.contains(&key) {
        named.filter(|(number, _)| *number == key).or(Some((key, value)))
    } else {
        named
    }
}

fn is_clean(value: &str) -> bool {
    value.chars().count() <= MAX_VALUE_CHARS
        && !value.contains(|c: char| c.is_control() || c == '"' || c == '\\')
}

/// Whether `text` is one or more ASCII letters, digits and `marks`.
pub(super) fn is_made_of(text: &str, marks: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

/// `mcp` or `a2a=1.1`; or the first of an older draft's list, `mcp/1,a2a/1`.
fn agent_protocol(first: &str) -> Option<(&str, Option<&str>)> {
    let (name, version) =
        first.split_once(['=', '/']).map_or((first, None), |(name, rest)| (name, Some(rest)));
    let is_version = |version: &str| version.len() <= 64 && is_made_of(version, "._-");
    (is_made_of(name, "") && version.is_none_or(is_version)).then_some((name, version))
}

/// A suffix for `/.well-known/`, or a whole path.
fn well_known_path(value: &str) -> Option<String> {
    let is_segment = |segment: &str| is_made_of(segment, "._-") && !segment.contains("..");
    let (is_valid, path) = match value.strip_prefix('/') {
        Some(segments) => (segments.split('/').all(is_segment), value.to_owned()),
        None => (is_segment(value), format!("/.well-known/{value}")),
    };
    let names_something = value.contains(|c: char| c.is_ascii_alphanumeric());
    (is_valid && names_something && value.len() <= MAX_WELL_KNOWN_CHARS).then_some(path)
}
