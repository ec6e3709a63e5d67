//! The result of a discovery.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Agent, Echo, Problem, RecordFields, SourceId, Target};
use serde::Serialize;

use crate::Removed;

/// Where an answer came from.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub enum Tier {
    /// A skill that was learned before.
    Hot,
    /// Sources' earlier answers, from memory or the store.
    Warm,
    /// The caller waited for the network.
    Cold,
}

/// Every agent that matches a query, and everything that stood in the way.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Discovery {
    /// Whose agents these are.
    pub target: Target,
    /// Cold if any source had to be waited for.
    pub tier: Tier,
    /// The matches, best first: by source, then the publisher's priority, then name.
    pub agents: Vec<Arc<Agent>>,
    /// Whether any match is past its TTL, and is served because it could not be checked.
    pub stale: bool,
    /// The time since the oldest match was checked or, if there is none, the oldest absence.
    pub age: Duration,
    /// What went wrong, source by source.
    pub problems: Vec<Problem>,
    /// How many agents each filter removed.
    pub removed: Vec<Removed>,
    /// Where each source looked. It is filled in only when nothing matches.
    pub tried: Vec<Tried>,
    /// A DNS hop's reply to the hint, if hints are sent and one answered.
    pub echo: Option<Echo>,
    /// The `_mcp` TXT records that say `v=mcp1`, as published. No filter applies to them, and
    /// their URLs have not passed the address policy.
    pub records: Vec<RecordFields>,
    /// False if a failure or a refusal may be hiding a match. No agents means "none" only when this is true.
    pub conclusive: bool,
}

impl Discovery {
    /// A conclusive discovery of nothing.
    pub fn empty(target: Target, tier: Tier) -> Self {
        Self {
            target,
            tier,
            agents: Vec::new(),
            stale: false,
            age: Duration::ZERO,
            problems: Vec::new(),
            removed: Vec::new(),
            tried: Vec::new(),
            echo: None,
            records: Vec::new(),
            conclusive: true,
        }
    }
}

/// A source that was asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Tried {
    /// The source.
    pub source: SourceId,
    /// Where it looks, in words.
    pub place: String,
}

/// One line on what was found or, if nothing was, why.
impl fmt::Display for Discovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const PROBLEMS_SHOWN: usize = 3;
        let target = &self.target;
        match (self.agents.len(), self.conclusive) {
            (0, true) => write!(f, "{target} has no matching agent")?,
            (0, false) => write!(f, "could not tell whether {target} has a matching agent")?,
            (1, _) => write!(f, "{target} has 1 matching agent")?,
            (count, _) => write!(f, "{target} has {count} matching agents")?,
        }
        for removed in &self.removed {
            write!(f, "; {removed}")?;
        }
        for problem in self.problems.iter().take(PROBLEMS_SHOWN) {
            write!(f, "; {problem}")?;
        }
        for (index, tried) in self.tried.iter().enumerate() {
            write!(f, "{}{}", if index == 0 { "; tried " } else { ", " }, tried.source)?;
        }
        Ok(())
    }
}
