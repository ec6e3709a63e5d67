//! Naming a tool to call.

use agent_locus_core::Query;

/// A tool's name, and a query for the agent that has it.
///
/// A hit of [`search_tools`](crate::Locus::search_tools) converts to one. So does a bare name, which
/// stands for the tool of that name if only one of the agents that are known here has it.
#[derive(Clone, Debug)]
pub struct ToolRef {
    pub(crate) agent: Query,
    pub(crate) name: String,
}

impl ToolRef {
    /// The tool called `name`, at the best of the query's agents that has it.
    pub fn new(agent: impl Into<Query>, name: impl Into<String>) -> Self {
        Self { agent: agent.into(), name: name.into() }
    }

    /// The query for its agent.
    pub fn agent(&self) -> &Query {
        &self.agent
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl From<&str> for ToolRef {
    fn from(name: &str) -> Self {
        Self::new(Query::anywhere(), name)
    }
}
