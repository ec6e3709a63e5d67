//! Finds configured agents by a target, since a search asks about every one of them.

use std::collections::HashMap;

use agent_locus_core::Target;

use super::ConfiguredAgent;

pub(super) struct AgentsByTarget {
    agents: Vec<ConfiguredAgent>,
    positions: HashMap<Target, Vec<usize>>,
}

impl AgentsByTarget {
    pub(super) fn new(agents: Vec<ConfiguredAgent>) -> Self {
        let mut positions = HashMap::<_, Vec<_>>::new();
        for (position, agent) in agents.iter().enumerate() {
            for target in agent.targets() {
                let listed = positions.entry(target).or_default();
                if listed.last() != Some(&position) {
                    listed.push(position);
                }
            }
        }
        Self { agents, positions }
    }

    /// Those that answer for `target`, in the order in which they were configured.
    pub(super) fn get(&self, target: &Target) -> impl Iterator<Item = &ConfiguredAgent> + use<'_> {
        self.positions.get(target).into_iter().flatten().map(|&position| &self.agents[position])
    }
}
