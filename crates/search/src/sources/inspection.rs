//! The result of every parser: agents, and the notes on them.

use agent_locus_core::{Agent, Problem, ProblemKind};
use serde_json::Value;

use super::a2a::signature::Checks;
use super::malformed;

const MAX_CARDS: usize = 1000;

/// What a document or a set of records declares.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inspection {
    /// Its agents, with their endpoints as written.
    pub agents: Vec<Agent>,
    /// What was skipped or is in doubt; if there are no agents, why not.
    pub problems: Vec<Problem>,
    pub(crate) checks: Checks,
}

impl Inspection {
    pub(crate) fn new(agents: Vec<Agent>, problems: Vec<Problem>) -> Self {
        Self { agents, problems, ..Self::default() }
    }
}

impl From<Problem> for Inspection {
    fn from(problem: Problem) -> Self {
        Self::new(Vec::new(), vec![problem])
    }
}

impl From<Agent> for Inspection {
    fn from(agent: Agent) -> Self {
        Self::new(vec![agent], Vec::new())
    }
}

/// The agents of a list of cards, at least one. A bad card spoils only itself.
pub(super) fn read_list<'a>(
    cards: impl IntoIterator<Item = &'a Value>,
    read: impl Fn(&'a Value) -> Result<Inspection, &'static str>,
) -> Result<Inspection, &'static str> {
    let (mut all, mut cards) = (Inspection::default(), cards.into_iter());
    for (position, card) in (1..=MAX_CARDS).zip(cards.by_ref()) {
        let found = read(card)
            .unwrap_or_else(|why| malformed(format!("card {position} is skipped: {why}")).into());
        let pending = found.checks.pending.into_iter();
        all.checks.pending.extend(pending.map(|(at, card)| (all.agents.len() + at, card)));
        all.agents.extend(found.agents);
        all.problems.extend(found.problems);
    }
    if cards.next().is_some() {
        let message = format!("only the first {MAX_CARDS} cards are read");
        all.problems.push(Problem::new(ProblemKind::TooLarge, message));
    }
    if all.agents.is_empty() { Err("it is a list with no card in it") } else { Ok(all) }
}
