//! What one filter removed, and which values it could have matched instead.

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use agent_locus_core::{Agent, Filter, printable};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

const MAX_VALUES: usize = 20;

/// Agents that one filter removed. Each counts once, against the first filter that it fails.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Removed {
    /// The filter.
    pub filter: Filter,
    /// How many agents.
    pub agents: usize,
    /// The first 20 values that those agents have for the filter, sorted. It is filled in only when
    /// nothing matches.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub values: Box<[SmolStr]>,
    /// How many more values there are.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub more_values: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Removed {
    pub(crate) fn new(filter: Filter, agents: usize) -> Self {
        Self { filter, agents, values: Box::default(), more_values: 0 }
    }

    /// What `filter` removed, with the values that `agents` have for it.
    pub(crate) fn with_values(filter: Filter, agents: &[&Agent]) -> Self {
        let values: BTreeSet<&str> = agents.iter().flat_map(|it| values_of(it, filter)).collect();
        // One agent may come from several sources, as a configured one does with its probe.
        let mut distinct = HashSet::new();
        for agent in agents {
            distinct.insert((&agent.name, agent.endpoints.first().map(|it| &it.url)));
        }
        Self {
            more_values: values.len().saturating_sub(MAX_VALUES),
            values: values.into_iter().take(MAX_VALUES).map(SmolStr::from).collect(),
            ..Self::new(filter, distinct.len())
        }
    }
}

fn values_of(agent: &Agent, filter: Filter) -> Vec<&str> {
    fn texts<'a>(values: impl IntoIterator<Item = &'a SmolStr>) -> Vec<&'a str> {
        values.into_iter().map(SmolStr::as_str).collect()
    }
    match filter {
        Filter::Name => vec![&agent.name],
        Filter::Transport => vec![agent.protocol.as_str()],
        Filter::Binding => {
            agent.endpoints.iter().filter_map(|it| Some(it.binding.as_ref()?.as_str())).collect()
        }
        Filter::Realm => texts(&agent.realm),
        Filter::Capability => texts(agent.capabilities.iter().chain(&agent.tags)),
        Filter::Intent => texts(agent.category.iter().chain(&agent.capabilities)),
        Filter::Auth => texts(&agent.auth),
        Filter::Jurisdiction => texts(&agent.jurisdiction),
        _ => Vec::new(),
    }
}

impl fmt::Display for Removed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.agents == 1 { "" } else { "s" };
        write!(f, "the {} filter removed {} agent{plural}", self.filter, self.agents)?;
        if self.values.is_empty() {
            return Ok(());
        }
        write!(f, " (found: {}", printable(&self.values.join(", ")))?;
        if self.more_values > 0 {
            write!(f, " and {} more", self.more_values)?;
        }
        f.write_str(")")
    }
}
