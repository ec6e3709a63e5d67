//! What a source says about a target: a listing, and one of four results for each item in it.

use std::collections::BTreeMap;
use std::time::Duration;

use smol_str::SmolStr;

use crate::{Agent, Echo, Identity, Problem, SecretQueries, Tools};

/// How long, and where, something that was found may be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Freshness {
    /// How long it is fresh.
    pub ttl: Duration,
    /// Whether it may be served, marked stale, after that.
    pub may_go_stale: bool,
    /// Whether calls may go on to its endpoints while it cannot be checked.
    pub may_be_called_stale: bool,
    /// Whether it may be written to a store.
    pub may_be_stored: bool,
    /// When its evidence lapses. It is not served after that, stale or not.
    pub lapses_in: Duration,
}

impl Freshness {
    /// For a document that gives no lifetime.
    pub const UNSTATED: Self = Self::ttl(Duration::from_secs(300));

    /// Fresh for `ttl`, and free to be stored and served stale.
    pub const fn ttl(ttl: Duration) -> Self {
        Self {
            ttl,
            may_go_stale: true,
            may_be_called_stale: true,
            may_be_stored: true,
            lapses_in: Duration::MAX,
        }
    }

    /// Neither served nor called past its TTL.
    #[must_use]
    pub const fn never_stale(self) -> Self {
        Self { may_go_stale: false, may_be_called_stale: false, ..self }
    }

    /// Not served past its TTL, as HTTP's `must-revalidate` says. That is a rule about a document and
    /// not about an agent, so calls go on while the document cannot be read.
    #[must_use]
    pub const fn must_revalidate(self) -> Self {
        Self { may_go_stale: false, ..self }
    }

    /// Resting on a signature that has `time_left`.
    #[must_use]
    pub fn lapsing_in(self, time_left: Duration) -> Self {
        self.and(Self { lapses_in: time_left, ..Self::ttl(time_left) })
    }

    /// Never written to a store.
    #[must_use]
    pub const fn never_stored(self) -> Self {
        Self { may_be_stored: false, ..self }
    }

    /// The freshness of something built from two inputs: each limits it.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self {
            ttl: self.ttl.min(other.ttl),
            may_go_stale: self.may_go_stale && other.may_go_stale,
            may_be_called_stale: self.may_be_called_stale && other.may_be_called_stale,
            may_be_stored: self.may_be_stored && other.may_be_stored,
            lapses_in: self.lapses_in.min(other.lapses_in),
        }
    }
}

/// The result for one item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    /// The item's agents.
    Found(Vec<Agent>, Freshness),
    /// There is definitely nothing, for this long. It withdraws what was known.
    Absent(Duration),
    /// It could not be read. The last good value is kept.
    Failed {
        /// Why.
        problem: Problem,
        /// What was read before the failure, as when a record answers and its descriptor does not.
        /// It is used if nothing better is known, or if the agent has moved.
        partial: Option<(Vec<Agent>, Freshness)>,
    },
    /// It must not be used. That withdraws it, and blocks the same agents in weaker sources.
    Refused {
        /// Why.
        problem: Problem,
        /// The agents as they were claimed, so that they can be recognised. They are never served.
        claimed: Vec<Agent>,
        /// How long the refusal stands.
        ttl: Duration,
    },
}

impl Finding {
    /// The agents that may be served, whole or in part, and for how long.
    #[doc(hidden)]
    pub fn served_mut(&mut self) -> Option<(&mut Vec<Agent>, &mut Freshness)> {
        match self {
            Self::Found(agents, freshness)
            | Self::Failed { partial: Some((agents, freshness)), .. } => Some((agents, freshness)),
            _ => None,
        }
    }
}

impl From<Problem> for Finding {
    fn from(problem: Problem) -> Self {
        Self::Failed { problem, partial: None }
    }
}

/// The part of an answer that expires, fails and is checked again as one: a DNS name, or a document.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Item {
    /// The source's lasting name for it, unique in the answer.
    pub key: SmolStr,
    /// Its result.
    pub finding: Finding,
    /// Faults that did not decide the result, such as a skipped record.
    pub notes: Vec<Problem>,
    /// What its publisher shows of itself, if that is to be pinned.
    pub identity: Option<Identity>,
    /// The 404 that its finding rests on, if any. See [`Answer::not_found`].
    pub not_found: Option<Problem>,
    /// The TTL of a record that may not go stale, and that still names the document behind the last
    /// answer. If only that document has failed, the last answer stands for so long.
    pub record_ttl: Option<Duration>,
    /// Its tools as an earlier process saw them, if the source keeps a copy of its own.
    #[doc(hidden)]
    pub earlier_tools: Tools,
    /// The age of that copy, if its agents come from it.
    #[doc(hidden)]
    pub copy_age: Option<Duration>,
}

impl Item {
    /// An item with no notes.
    pub fn new(key: impl Into<SmolStr>, finding: impl Into<Finding>) -> Self {
        Self {
            key: key.into(),
            finding: finding.into(),
            notes: Vec::new(),
            identity: None,
            record_ttl: None,
            earlier_tools: Tools::default(),
            copy_age: None,
            not_found: None,
        }
    }
}

/// Whether an answer's items are all that the source has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Listing {
    /// They are, for this long: any other item is withdrawn.
    Complete(Duration),
    /// The source has nothing for the target, for this long.
    Absent(Duration),
    /// The list could not be read, or not all of it. What was known is kept, and any items are added.
    Failed(Problem),
    /// Only the items in [`Request::items`](crate::Request::items) were looked at.
    Unread,
}

/// The keys and values of one TXT record, as published.
pub type RecordFields = BTreeMap<SmolStr, SmolStr>;

/// What one source says about one target.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// Whether the items are all there is.
    pub listing: Listing,
    /// The items that were looked at.
    pub items: Vec<Item>,
    /// Faults in the listing that did not decide the result, such as a skipped entry.
    pub notes: Vec<Problem>,
    /// The TXT records behind the listing, if the source keeps them. They last as long as it does.
    pub records: Vec<RecordFields>,
    /// The reply to the hint, if one was sent and a hop answered it.
    pub echo: Option<Echo>,
    /// Whether all of it, absences and problems too, has to stay out of any store.
    pub is_private: bool,
    /// The 404 that its listing rests on, if any.
    ///
    /// A site that is being redeployed answers 404 too. So agents that this would withdraw are kept,
    /// marked stale, until it has lasted a minute. A problem of the kind
    /// [`NotAnAgent`](crate::ProblemKind::NotAnAgent) stands for a foreign reply, such as a
    /// maintenance page, which never withdraws them: it counts as a failure.
    pub not_found: Option<Problem>,
    /// What has to be taken out of its problems before they are shown.
    #[doc(hidden)]
    pub secrets: SecretQueries,
}

impl Answer {
    /// An answer with no notes and no echo.
    pub fn new(listing: Listing, items: Vec<Item>) -> Self {
        Self {
            listing,
            items,
            notes: Vec::new(),
            records: Vec::new(),
            echo: None,
            is_private: false,
            not_found: None,
            secrets: SecretQueries::default(),
        }
    }

    /// These are all the target's agents, and they expire together.
    pub fn found(agents: Vec<Agent>, freshness: Freshness) -> Self {
        Self::new(
            Listing::Complete(freshness.ttl),
            vec![Item::new("", Finding::Found(agents, freshness))],
        )
    }

    /// The target has no agents here, and need not be asked again for `ttl`.
    pub fn absent(ttl: Duration) -> Self {
        Self::new(Listing::Absent(ttl), Vec::new())
    }

    /// Nothing could be learned.
    pub fn failed(problem: Problem) -> Self {
        Self::new(Listing::Failed(problem), Vec::new())
    }
}
