//! What is known about one item of an answer, and what each of the four results does to it. No I/O.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Agent, Endpoint, Finding, Freshness, Problem, Timestamp};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::tracked::{LONGEST_ABSENCE, Tracked};
use super::{Attempt, Stamp};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Verdict {
    Found(Vec<Arc<Agent>>),
    /// Found, but something that describes the agents could not be read.
    Partial(Vec<Arc<Agent>>),
    Absent,
    Refused {
        problem: Box<Problem>,
        claimed: Vec<Arc<Agent>>,
    },
}

impl Verdict {
    pub(crate) fn agents(&self) -> &[Arc<Agent>] {
        match self {
            Self::Found(agents) | Self::Partial(agents) => agents,
            Self::Absent | Self::Refused { .. } => &[],
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct KnownItem {
    pub(crate) key: SmolStr,
    /// False for an item that was only ever asked for by name.
    pub(crate) listed: bool,
    pub(crate) state: Tracked<Verdict>,
}

impl KnownItem {
    pub(crate) fn agents(&self) -> &[Arc<Agent>] {
        self.state.good.as_ref().map_or(&[], |(verdict, _)| verdict.agents())
    }

    /// The agents that it claimed, if it was refused.
    pub(super) fn refused(&self) -> &[Arc<Agent>] {
        match &self.state.good {
            Some((Verdict::Refused { claimed, .. }, _)) => claimed,
            _ => &[],
        }
    }

    pub(super) fn record(
        &mut self,
        finding: Finding,
        notes: Vec<Problem>,
        attempt: Attempt,
        now: Timestamp,
    ) {
        let stamp = |freshness| Stamp::new(attempt.walk, attempt.at, freshness);
        let remembered = |ttl: Duration| stamp(Freshness::ttl(ttl.min(LONGEST_ABSENCE)));
        let shared = |agents: Vec<Agent>| agents.into_iter().map(Arc::new).collect::<Vec<_>>();
        let state = &mut self.state;
        match finding {
            Finding::Found(agents, freshness) => {
                state.succeed(attempt, Verdict::Found(shared(agents)), stamp(freshness), notes)
            }
            Finding::Absent(ttl) => state.succeed(attempt, Verdict::Absent, remembered(ttl), notes),
            Finding::Refused { problem, claimed, ttl } => {
                let verdict =
                    Verdict::Refused { problem: problem.into(), claimed: shared(claimed) };
                state.succeed(attempt, verdict, remembered(ttl), notes);
            }
            Finding::Failed { problem, partial: Some((agents, freshness)) } => {
                let agents = shared(agents);
                let keeps_last_good = match &state.good {
                    Some((Verdict::Found(known), stamp)) => {
                        stamp.is_usable(now, true)
                            && !has_moved(endpoints(known), endpoints(&agents))
                    }
                    // Evidence that cannot be fetched does not clear an agent of tampering.
                    Some((Verdict::Refused { .. }, stamp)) => stamp.is_usable(now, true),
                    _ => false,
                };
                if !keeps_last_good {
                    state.good = Some((Verdict::Partial(agents), stamp(freshness)));
                    state.notes = notes;
                }
                state.fail(attempt, now, problem, freshness.ttl);
            }
            Finding::Failed { problem, partial: None } => {
                state.fail(attempt, now, problem, Duration::MAX);
                if !self.has_usable_agents(now) {
                    self.state.remember_as_absence_if_foreign(now);
                }
            }
        }
    }

    pub(super) fn has_usable_agents(&self, now: Timestamp) -> bool {
        self.state.good.as_ref().is_some_and(|(verdict, stamp)| {
            !verdict.agents().is_empty() && stamp.is_usable(now, true)
        })
    }
}

fn endpoints(agents: &[Arc<Agent>]) -> impl Iterator<Item = &Endpoint> {
    agents.iter().flat_map(|agent| &agent.endpoints)
}

/// Whether none of the origins in `known` is still in `current`.
pub(crate) fn has_moved<'a>(
    known: impl IntoIterator<Item = &'a Endpoint>,
    current: impl IntoIterator<Item = &'a Endpoint>,
) -> bool {
    let origin = |endpoint: &Endpoint| Some(endpoint.parsed()?.origin());
    let known: HashSet<_> = known.into_iter().filter_map(origin).collect();
    !current.into_iter().filter_map(origin).any(|origin| known.contains(&origin))
}
