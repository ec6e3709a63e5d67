//! Keeps the best matches of one pool as they are scored.

use std::collections::HashSet;
use std::ptr;
use std::sync::Arc;

use agent_locus_core::{Protocol, Tool};

use super::index::by_name;
use super::postings::DocId;
use super::segment::Segment;
use super::{Score, Unit};
use crate::registries::listed::{ListedAgent, UNSTATED_PROTOCOL};

#[derive(Clone, Copy)]
pub(super) struct Match<'p> {
    pub(super) score: Score,
    pub(super) listed: &'p ListedAgent,
    /// `None` if it is the agent's own text that matches.
    pub(super) tool: Option<&'p Arc<Tool>>,
}

type Identity = (*const ListedAgent, Option<*const Tool>);

pub(super) struct Best<'p, F> {
    unit: Unit,
    count: usize,
    passes: F,
    matches: Vec<Match<'p>>,
    threshold: Score,
    /// A listing's documents come one after another, and it is judged once for them all.
    last_judged: Option<(&'p ListedAgent, bool)>,
    /// The matches of an earlier round.
    taken: HashSet<Identity>,
}

impl<'p, F: Fn(&ListedAgent) -> bool> Best<'p, F> {
    pub(super) fn new(unit: Unit, count: usize, passes: F) -> Self {
        Self {
            unit,
            count,
            passes,
            matches: Vec::new(),
            threshold: Score::MIN,
            last_judged: None,
            taken: HashSet::new(),
        }
    }

    /// A document that scores no more than this need not be offered.
    pub(super) fn threshold(&self) -> Score {
        self.threshold
    }

    pub(super) fn is_full(&self) -> bool {
        self.matches.len() >= self.count
    }

    /// Documents may be offered again after this, and those that have been taken are passed over.
    pub(super) fn begin_next_round(&mut self) {
        self.taken = self.matches.iter().map(|it| self.identity(it)).collect();
    }

    /// Documents must come in the order of their ids.
    pub(super) fn offer(&mut self, segment: &'p Segment, id: DocId, score: Score) {
        if score <= self.threshold {
            return;
        }
        let Some((listed, _)) = segment.listing_of(id) else { return };
        let offered = Match { score, listed, tool: segment.tool(id) };
        if (self.unit == Unit::Tool && !can_be_called(&offered))
            || self.taken.contains(&self.identity(&offered))
            || !self.judge(listed)
        {
            return;
        }
        if self.unit == Unit::Agent
            && let Some(last) = self.matches.last_mut().filter(|it| ptr::eq(it.listed, listed))
        {
            if score > last.score {
                *last = offered;
            }
            return;
        }
        // Before the new match joins, so that its agent's next document finds it at the end.
        if self.matches.len() >= self.count.saturating_mul(2) {
            self.keep_best();
            self.threshold = self.matches.last().map_or(Score::MAX, |it| it.score);
        }
        self.matches.push(offered);
    }

    /// Best first.
    pub(super) fn finish(mut self) -> Vec<Match<'p>> {
        self.keep_best();
        self.matches
    }

    fn keep_best(&mut self) {
        self.matches
            .sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| by_name(a.listed, b.listed)));
        self.matches.truncate(self.count);
    }

    fn judge(&mut self, listed: &'p ListedAgent) -> bool {
        let known = self.last_judged.filter(|(last, _)| ptr::eq(*last, listed));
        let verdict = known.map_or_else(|| (self.passes)(listed), |(_, verdict)| verdict);
        self.last_judged = Some((listed, verdict));
        verdict
    }

    fn identity(&self, it: &Match<'_>) -> Identity {
        (it.listed, it.tool.filter(|_| self.unit == Unit::Tool).map(Arc::as_ptr))
    }
}

fn can_be_called(Match { listed, tool, .. }: &Match<'_>) -> bool {
    let protocol = &listed.agent.protocol;
    let has_tools = matches!(protocol, Protocol::Mcp | Protocol::A2a | Protocol::OpenApi)
        || protocol.as_str() == UNSTATED_PROTOCOL;
    listed.owner.is_some() && tool.is_some_and(|tool| has_tools || tool.operation.is_some())
}
