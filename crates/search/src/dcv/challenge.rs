//! What a domain is asked to publish.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use agent_locus_core::{Domain, Timestamp};
use aws_lc_rs::constant_time::verify_slices_are_equal;
use serde::{Deserialize, Serialize};

use super::record::Fields;
use super::{ChallengeKey, Expected, owner_name};

const TOKEN_ALPHABET: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz234567";
const TOKEN_LENGTH: usize = 32;
const MAX_NAME_BYTES: usize = 253;
const MAX_STRING_BYTES: usize = 255;
const LIFETIMES: RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(366 * 24 * 3600);

/// Why a challenge cannot be made or read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidChallenge {
    /// The text is not a [`Token`].
    #[error("a token is 32 characters from a to z and 2 to 7")]
    Token,
    /// The text is not a [`BindingRequest`].
    #[error("a bnd-req is svc:AGENT@ISSUER, in at most 255 of ASCII's letters, digits and -._:@/")]
    BindingRequest,
    /// The domain is missing or invalid, or leaves no room for the record's label.
    #[error("a challenge needs a valid domain of at most 235 characters")]
    Domain,
    /// The expiry is missing, or is not a time.
    #[error("a challenge needs an expiry such as 2030-01-01T00:00:00Z")]
    Expiry,
    /// The lifetime is out of range.
    #[error("a challenge lasts from 1 second to 366 days")]
    Lifetime,
    /// No token could be drawn.
    #[error("the system gave no random bytes for a token")]
    Randomness,
    /// The secret for a [`ChallengeKey`] is too short.
    #[error("a key needs at least 32 random bytes or characters")]
    Key,
}

/// 160 bits that cannot be guessed, written in lower-case base32.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Token(String);

impl Token {
    fn random() -> Result<Self, InvalidChallenge> {
        let mut bytes = [0; TOKEN_LENGTH];
        getrandom::fill(&mut bytes).map_err(|_| InvalidChallenge::Randomness)?;
        Ok(Self::from_bytes(&bytes))
    }

    /// Five bits of each of 32 `bytes`.
    pub(super) fn from_bytes(bytes: &[u8]) -> Self {
        let digit =
            |byte: &u8| char::from(TOKEN_ALPHABET[usize::from(*byte) % TOKEN_ALPHABET.len()]);
        Self(bytes.iter().map(digit).collect())
    }

    /// In constant time.
    pub(super) fn is(&self, published: &str) -> bool {
        verify_slices_are_equal(self.0.as_bytes(), published.as_bytes()).is_ok()
    }
}

impl FromStr for Token {
    type Err = InvalidChallenge;

    fn from_str(text: &str) -> Result<Self, InvalidChallenge> {
        let text = text.trim();
        let is_valid =
            text.len() == TOKEN_LENGTH && text.bytes().all(|it| TOKEN_ALPHABET.contains(&it));
        is_valid.then(|| Self(text.into())).ok_or(InvalidChallenge::Token)
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A record's `bnd-req`, `svc:AGENT@ISSUER`. It keeps a token that was published for one agent and
/// issuer from serving another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BindingRequest(pub(super) String);

impl FromStr for BindingRequest {
    type Err = InvalidChallenge;

    fn from_str(text: &str) -> Result<Self, InvalidChallenge> {
        let text = text.trim();
        let parties = text.strip_prefix("svc:").and_then(|it| it.split_once('@'));
        let is_valid = parties.is_some_and(|(agent, by)| !agent.is_empty() && !by.is_empty())
            && text.len() <= MAX_STRING_BYTES
            && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-._:@/".contains(&it));
        is_valid.then(|| Self(text.into())).ok_or(InvalidChallenge::BindingRequest)
    }
}

impl fmt::Display for BindingRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A TXT record that a domain's owner is asked to publish.
///
/// It displays as the record's text, which holds all of it: save that, and `parse` it again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[non_exhaustive]
pub struct Challenge {
    /// Whose control is in question.
    pub domain: Domain,
    /// What only its issuer and the domain's owner know, until it is published.
    pub token: Token,
    /// Whom it is for.
    pub bnd_req: Option<BindingRequest>,
    /// When it ends, to the second.
    pub expiry: Timestamp,
}

impl Challenge {
    /// A challenge with a new random token, which ends `lifetime` after `now`.
    pub fn issue(
        domain: Domain,
        bnd_req: Option<BindingRequest>,
        lifetime: Duration,
        now: Timestamp,
    ) -> Result<Self, InvalidChallenge> {
        let expiry = checked_expiry(&domain, lifetime, now)?;
        Ok(Self { domain, token: Token::random()?, bnd_req, expiry })
    }

    /// A challenge whose token `key` binds to the domain, the `requester` and the expiry.
    pub fn issue_with_key(
        domain: Domain,
        key: &ChallengeKey,
        requester: BindingRequest,
        lifetime: Duration,
        now: Timestamp,
    ) -> Result<Self, InvalidChallenge> {
        let expiry = checked_expiry(&domain, lifetime, now)?;
        let token = key.token(&domain, &requester, expiry);
        Ok(Self { domain, token, bnd_req: Some(requester), expiry })
    }

    /// Where the record goes: `_agents-challenge.{domain}`.
    pub fn name(&self) -> String {
        owner_name(&self.domain)
    }

    /// The record as a line of a zone file.
    pub fn zone_line(&self) -> String {
        let text = self.to_string();
        let strings = text.as_bytes().chunks(MAX_STRING_BYTES).map(String::from_utf8_lossy);
        format!("{}. 300 IN TXT \"{}\"", self.name(), strings.collect::<Vec<_>>().join("\" \""))
    }

    /// What to verify. It ends at this challenge's expiry, even if the published record claims a later one.
    pub fn expected(&self) -> Expected {
        let mut expected = Expected::new(self.domain.clone(), self.token.clone());
        (expected.bnd_req, expected.expiry) = (self.bnd_req.clone(), self.expiry);
        expected
    }
}

/// When a challenge for `domain` ends, if there can be one.
fn checked_expiry(
    domain: &Domain,
    lifetime: Duration,
    now: Timestamp,
) -> Result<Timestamp, InvalidChallenge> {
    if !LIFETIMES.contains(&lifetime) {
        return Err(InvalidChallenge::Lifetime);
    }
    if owner_name(domain).len() > MAX_NAME_BYTES {
        return Err(InvalidChallenge::Domain);
    }
    Ok(Timestamp::from_millis((now + lifetime).as_millis() / 1000 * 1000))
}

impl fmt::Display for Challenge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "token={} domain={}", self.token, self.domain)?;
        self.bnd_req.iter().try_for_each(|it| write!(f, " bnd-req={it}"))?;
        write!(f, " expiry={}", self.expiry)
    }
}

impl FromStr for Challenge {
    type Err = InvalidChallenge;

    fn from_str(text: &str) -> Result<Self, InvalidChallenge> {
        let fields = Fields::new(text.trim_start_matches('\u{feff}'));
        Ok(Self {
            token: fields.get("token").unwrap_or_default().parse()?,
            domain: (fields.get("domain").and_then(|it| it.parse().ok()))
                .ok_or(InvalidChallenge::Domain)?,
            bnd_req: fields.get("bnd-req").map(str::parse).transpose()?,
            expiry: fields.expiry().ok_or(InvalidChallenge::Expiry)?,
        })
    }
}

impl From<Challenge> for String {
    fn from(challenge: Challenge) -> Self {
        challenge.to_string()
    }
}

impl TryFrom<String> for Challenge {
    type Error = InvalidChallenge;

    fn try_from(text: String) -> Result<Self, InvalidChallenge> {
        text.parse()
    }
}
