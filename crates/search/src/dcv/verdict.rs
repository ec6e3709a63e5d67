//! Whether the records at a name answer a challenge.

use std::fmt;

use agent_locus_core::{Digest, Domain, Problem, Timestamp};

use super::record::Fields;
use super::{BindingRequest, ChallengeKey, Token};

const MAX_RECORDS: usize = 10;

/// What a domain has to publish. [`Challenge::expected`](super::Challenge::expected) makes one, too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Expected {
    domain: Domain,
    token: ExpectedToken,
    pub(super) bnd_req: Option<BindingRequest>,
    pub(super) expiry: Timestamp,
    pub(super) requires_dnssec: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum ExpectedToken {
    Exactly(Token),
    MadeWith(ChallengeKey),
}

impl Expected {
    /// A record with `token`, for as long as the record itself says.
    pub fn new(domain: Domain, token: Token) -> Self {
        Self::of(domain, ExpectedToken::Exactly(token), None)
    }

    /// Any record that was issued with `key` for this domain and `requester`, until its own expiry.
    pub fn with_key(domain: Domain, key: &ChallengeKey, requester: BindingRequest) -> Self {
        Self::of(domain, ExpectedToken::MadeWith(key.clone()), Some(requester))
    }

    fn of(domain: Domain, token: ExpectedToken, bnd_req: Option<BindingRequest>) -> Self {
        Self { domain, token, bnd_req, expiry: Timestamp::MAX, requires_dnssec: false }
    }

    /// It has to carry exactly this `bnd-req`.
    pub fn bnd_req(self, bnd_req: BindingRequest) -> Self {
        Self { bnd_req: Some(bnd_req), ..self }
    }

    /// Whether DNSSEC has to vouch for it.
    pub fn require_dnssec(self, requires_dnssec: bool) -> Self {
        Self { requires_dnssec, ..self }
    }

    /// Whose control is in question.
    pub fn domain(&self) -> &Domain {
        &self.domain
    }

    /// The `bnd-req` that the record has to carry.
    pub fn requester(&self) -> Option<&BindingRequest> {
        self.bnd_req.as_ref()
    }

    /// What tells it from other challenges. A key is no part of that, so a new one forgets nothing.
    #[doc(hidden)]
    pub fn digest(&self) -> Digest {
        let token = match &self.token {
            ExpectedToken::Exactly(token) => Some(token.to_string()),
            ExpectedToken::MadeWith(_) => None,
        };
        Digest::of_optional([
            Some(self.domain.as_str()),
            self.bnd_req.as_ref().map(|it| &*it.0),
            token.as_deref(),
        ])
    }

    /// Judges the `texts` of the TXT records at the challenge's name.
    pub(crate) fn judge(&self, texts: &[Vec<u8>], dnssec: bool, now: Timestamp) -> Verdict {
        if texts.len() > MAX_RECORDS {
            return Verdict::TooManyRecords;
        }
        let each = texts
            .iter()
            .map(|text| self.judge_one(&Fields::new(&String::from_utf8_lossy(text)), dnssec, now));
        // The record that comes closest says what is wrong.
        let closeness = |verdict: &Verdict| match verdict {
            Verdict::Absent => (0, None),
            Verdict::WrongToken => (1, None),
            Verdict::Unvalidated => (3, None),
            Verdict::Verified { expiry, .. } => (4, Some(*expiry)),
            _ => (2, None),
        };
        each.max_by_key(closeness).unwrap_or(Verdict::Absent)
    }

    fn is_token(&self, published: &str, expiry: Option<Timestamp>) -> bool {
        match (&self.token, &self.bnd_req, expiry) {
            (ExpectedToken::Exactly(token), ..) => token.is(published),
            (ExpectedToken::MadeWith(key), Some(requester), Some(expiry)) => {
                key.token(&self.domain, requester, expiry).is(published)
            }
            (ExpectedToken::MadeWith(_), ..) => false,
        }
    }

    fn judge_one(&self, record: &Fields<'_>, dnssec: bool, now: Timestamp) -> Verdict {
        let Some(token) = record.get("token") else { return Verdict::Absent };
        let is_foreign = |name: &str| name.parse::<Domain>().as_ref().ok() != Some(&self.domain);
        let is_missing = |wanted: &BindingRequest| record.get("bnd-req") != Some(&wanted.0);
        match record.expiry().map(|expiry| expiry.min(self.expiry)) {
            _ if !self.is_token(token, record.expiry()) => Verdict::WrongToken,
            _ if record.get("domain").is_some_and(is_foreign) => Verdict::WrongDomain,
            _ if self.bnd_req.as_ref().is_some_and(is_missing) => Verdict::WrongBinding,
            None => Verdict::NoExpiry,
            Some(expiry) if expiry <= now => Verdict::Expired { expiry },
            Some(_) if self.requires_dnssec && !dnssec => Verdict::Unvalidated,
            Some(expiry) => Verdict::Verified { expiry, dnssec },
        }
    }
}

/// What came of verifying a challenge. Each but [`Failed`](Self::Failed) is definite.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub enum Verdict {
    /// The record is there, and right.
    Verified {
        /// When it ends.
        expiry: Timestamp,
        /// Whether DNSSEC vouches for it.
        dnssec: bool,
    },
    /// No record at the name has a token.
    Absent,
    /// There are only other tokens.
    WrongToken,
    /// The token's record names another domain.
    WrongDomain,
    /// The token's record lacks the `bnd-req`, or has another.
    WrongBinding,
    /// The token's record has no expiry that can be read.
    NoExpiry,
    /// The token's time is up.
    Expired {
        /// When it ended.
        expiry: Timestamp,
    },
    /// The record is right, but DNSSEC was required and does not vouch for it.
    Unvalidated,
    /// The name has more than ten TXT records, so none was read.
    TooManyRecords,
    /// DNS gave no answer, or a bogus one. That says nothing about the record.
    Failed(Problem),
}

impl Verdict {
    /// Whether control of the domain is shown.
    pub fn is_verified(&self) -> bool {
        matches!(self, Self::Verified { .. })
    }

    /// A fixed name for its kind, such as `wrong-token`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Verified { .. } => "verified",
            Self::Absent => "absent",
            Self::WrongToken => "wrong-token",
            Self::WrongDomain => "wrong-domain",
            Self::WrongBinding => "wrong-binding",
            Self::NoExpiry => "no-expiry",
            Self::Expired { .. } => "expired",
            Self::Unvalidated => "unvalidated",
            Self::TooManyRecords => "too-many-records",
            Self::Failed(_) => "failed",
        }
    }
}

/// In words that are safe to print.
impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Verified { expiry, dnssec: true } => {
                write!(f, "valid until {expiry}, with DNSSEC")
            }
            Self::Verified { expiry, .. } => write!(f, "valid until {expiry}"),
            Self::Absent => f.write_str("no challenge record is published"),
            Self::WrongToken => f.write_str("no challenge record has this token"),
            Self::WrongDomain => f.write_str("the record is for another domain"),
            Self::WrongBinding => f.write_str("the record does not have this bnd-req"),
            Self::NoExpiry => f.write_str("the record has no expiry like 2030-01-01T00:00:00Z"),
            Self::Expired { expiry } => write!(f, "the challenge ended at {expiry}"),
            Self::Unvalidated => {
                f.write_str("the record is right, but DNSSEC does not vouch for it")
            }
            Self::TooManyRecords => write!(f, "the name has more than {MAX_RECORDS} TXT records"),
            Self::Failed(problem) => f.write_str(&problem.message),
        }
    }
}
