//! One AID record, from TXT or from JSON.

use agent_locus_core::{Agent, Endpoint, Problem, ProblemKind, Timestamp};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;
use smol_str::SmolStr;
use url::Url;

use super::proof::Prover;
use crate::sources::common::auth;
use crate::sources::malformed;

/// Each key with its alias.
const KEYS: [[&str; 2]; 9] = [
    ["version", "v"],
    ["uri", "u"],
    ["proto", "p"],
    ["auth", "a"],
    ["desc", "s"],
    ["docs", "d"],
    ["dep", "e"],
    ["pka", "k"],
    ["kid", "i"],
];
const AUTH_TOKENS: [&str; 8] =
    ["none", "pat", "apikey", "basic", "oauth2_device", "oauth2_code", "mtls", "custom"];
const MAX_DESCRIPTION_BYTES: usize = 60;
pub(super) const ED25519_KEY_BYTES: usize = 32;

/// The values of [`KEYS`], in that order.
type Fields<'a> = [Option<&'a str>; KEYS.len()];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Version {
    Aid1,
    Aid2,
}

/// A valid record.
#[derive(Debug)]
pub(crate) struct Record {
    pub(super) version: Version,
    pub(crate) uri: String,
    protocol: SmolStr,
    auth: Option<SmolStr>,
    description: Option<SmolStr>,
    pub(super) ends: Option<Timestamp>,
    /// As it is written.
    pub(super) key: Option<SmolStr>,
    pub(super) key_id: Option<SmolStr>,
}

impl Record {
    pub(crate) fn from_txt(bytes: &[u8]) -> Result<Self, Problem> {
        let text = str::from_utf8(bytes).map_err(|_| invalid("it is not UTF-8"))?;
        let mut fields = Fields::default();
        for part in text.split(';').filter(|part| !part.trim().is_empty()) {
            let (key, value) = pair(part)
                .filter(|(key, value)| !key.is_empty() && !value.is_empty())
                .ok_or_else(|| invalid("each part must be key=value"))?;
            let Some(known) = KEYS.iter().position(|names| is_one_of(key, names)) else { continue };
            if fields[known].replace(value).is_some() {
                return Err(invalid(&format!("{} is given twice", KEYS[known][0])));
            }
        }
        Self::validate(fields)
    }

    /// `None` if the document is not meant as an AID record.
    pub(crate) fn from_json(document: &Value) -> Option<Result<Self, Problem>> {
        let value = |name: &str| document[name].as_str().map(str::trim).filter(|it| !it.is_empty());
        let fields @ [version, ..] = KEYS.map(|[key, alias]| value(key).or(value(alias)));
        is_aid_version(version?).then(|| Self::validate(fields))
    }

    /// The order of the checks decides which error a record with several faults gets.
    fn validate(fields: Fields<'_>) -> Result<Self, Problem> {
        let [version, uri, protocol, auth, description, docs, ends, key, key_id] = fields;
        let (Some(version), Some(uri), Some(protocol)) = (version, uri, protocol) else {
            return Err(invalid("v, u and p are required"));
        };
        let version = match version {
            "aid1" => Version::Aid1,
            "aid2" => Version::Aid2,
            other => return Err(invalid(&format!("the version {other} is unknown"))),
        };
        let schemes = schemes_for(protocol).ok_or_else(|| {
            malformed(format!("ERR_UNSUPPORTED_PROTO: the protocol {protocol} is unknown"))
        })?;
        require(auth.is_none_or(|it| AUTH_TOKENS.contains(&it)), "auth is not a known token")?;
        let is_short = |text: &str| text.len() <= MAX_DESCRIPTION_BYTES;
        require(description.is_none_or(is_short), "desc is longer than 60 bytes")?;
        require(docs.is_none_or(|it| is_under(it, "https://")), "docs is not an https URL")?;
        let ends = ends.map(utc_time).transpose()?;
        check_key(version, key, key_id)?;
        if !schemes.iter().any(|scheme| is_under(uri, scheme)) {
            let schemes = schemes.join(" or ");
            return Err(invalid(&format!("the URI for {protocol} must be a valid {schemes} one")));
        }
        Ok(Self {
            version,
            uri: uri.to_owned(),
            protocol: protocol.into(),
            auth: auth.map(auth::kind),
            description: description.map(Into::into),
            ends,
            key: key.map(Into::into),
            key_id: key_id.map(Into::into),
        })
    }

    /// The record, unless its `dep` has passed.
    pub(crate) fn in_force(self, now: Timestamp) -> Result<Self, Problem> {
        match self.ends {
            Some(ends) if ends <= now => Err(invalid(&format!("the record ended at {ends}"))),
            _ => Ok(self),
        }
    }

    pub(crate) fn agent(&self, name: &str) -> Agent {
        let mut agent = Agent::new(name, self.protocol.clone().into(), [Endpoint::new(&self.uri)]);
        agent.auth.extend(self.auth.clone());
        agent.description = self.description.clone();
        agent.dialect = Some(if self.version == Version::Aid1 { "aid1" } else { "aid2" }.into());
        agent
    }

    pub(crate) fn deprecation(&self) -> Option<Problem> {
        Some(Problem::new(ProblemKind::Deprecated, format!("the record ends at {}", self.ends?)))
    }

    /// For a record that is read offline: that its key is unproven, or why it never could be proven.
    pub(crate) fn missing_proof(&self) -> Option<Problem> {
        let offline =
            "the record has a key, which its endpoint has to prove; that is not checked offline";
        let prover = Prover::of(self).transpose()?;
        Some(prover.err().unwrap_or_else(|| Problem::new(ProblemKind::Unverified, offline)))
    }
}

/// Whether TXT data claims to be AID, however badly. Other TXT at the same name is not ours.
pub fn is_aid_like(bytes: &[u8]) -> bool {
    has_part(bytes, |key, value| is_one_of(key, &KEYS[0]) && is_aid_version(value))
}

/// Whether TXT data is a valid record with a key, which clients pin.
pub fn has_key(bytes: &[u8]) -> bool {
    Record::from_txt(bytes).is_ok_and(|record| record.key.is_some())
}

/// Whether text has AID's keys for a URI and a protocol, whatever its version says.
pub(crate) fn has_aid_keys(bytes: &[u8]) -> bool {
    KEYS[1..=2].iter().all(|names| has_part(bytes, |key, _| is_one_of(key, names)))
}

pub(super) fn invalid(why: &str) -> Problem {
    malformed(format!("ERR_INVALID_TXT: {why}"))
}

pub(super) fn insecure(kind: ProblemKind, why: &str) -> Problem {
    Problem::new(kind, format!("ERR_SECURITY: {why}"))
}

fn require(holds: bool, otherwise: &str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(invalid(otherwise)) }
}

fn has_part(bytes: &[u8], test: impl Fn(&str, &str) -> bool) -> bool {
    String::from_utf8_lossy(bytes).split(';').filter_map(pair).any(|(key, value)| test(key, value))
}

fn pair(part: &str) -> Option<(&str, &str)> {
    part.split_once('=').map(|(key, value)| (key.trim(), value.trim()))
}

fn is_one_of(key: &str, names: &[&str]) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(key))
}

fn is_aid_version(value: &str) -> bool {
    value.split_at_checked(3).is_some_and(|(name, number)| {
        name.eq_ignore_ascii_case("aid")
            && !number.is_empty()
            && number.bytes().all(|byte| byte.is_ascii_digit())
    })
}

fn schemes_for(protocol: &str) -> Option<&'static [&'static str]> {
    Some(match protocol {
        "mcp" | "a2a" | "openapi" | "grpc" | "graphql" | "ucp" => &["https://"],
        "websocket" => &["wss://"],
        "local" => &["docker:", "npx:", "pip:"],
        "zeroconf" => &["zeroconf:"],
        _ => return None,
    })
}

/// What follows the scheme of a local locator is opaque.
fn is_under(uri: &str, scheme: &str) -> bool {
    uri.starts_with(scheme) && (!scheme.ends_with("//") || Url::parse(uri).is_ok())
}

fn utc_time(text: &str) -> Result<Timestamp, Problem> {
    let time = text.parse::<jiff::Timestamp>().ok().filter(|_| text.ends_with('Z'));
    let time = time.ok_or_else(|| invalid("dep is not a UTC time such as 2030-01-01T00:00:00Z"))?;
    Ok(Timestamp::from_millis(time.as_millisecond().try_into().unwrap_or(0)))
}

/// An aid1 key is not decoded until its proof is checked.
fn check_key(version: Version, key: Option<&str>, key_id: Option<&str>) -> Result<(), Problem> {
    let is_key_id =
        |id: &str| id.len() <= 6 && id.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9'));
    let is_key = |key| URL_SAFE_NO_PAD.decode(key).is_ok_and(|it| it.len() == ED25519_KEY_BYTES);
    match version {
        Version::Aid1 => require(
            key.is_none() || key_id.is_some_and(is_key_id),
            "an aid1 key needs a kid of 1 to 6 lower-case letters or digits",
        ),
        Version::Aid2 => {
            require(key_id.is_none(), "aid2 has no kid")?;
            require(key.is_none_or(is_key), "an aid2 key is 32 bytes in unpadded base64url")
        }
    }
}
