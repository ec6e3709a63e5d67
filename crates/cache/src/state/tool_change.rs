//! Noticing that a publisher has changed a tool after it was learned.

use std::collections::HashMap;
use std::sync::Arc;

use agent_locus_core::{Agent, Target, Tool, Tools};
use smol_str::SmolStr;

use super::CachedAnswer;

/// The tools of one agent that are no longer as they were.
#[derive(Debug)]
pub(crate) struct ToolChanges {
    pub(crate) target: Target,
    pub(crate) agent: Arc<Agent>,
    /// Each as it was, and as it is.
    pub(crate) tools: Vec<(Arc<Tool>, Arc<Tool>)>,
}

impl ToolChanges {
    /// What has changed since `earlier` in the items under `keys`, or in all of them for `None`.
    pub(super) fn between(
        earlier: &CachedAnswer,
        answer: &CachedAnswer,
        keys: Option<&[SmolStr]>,
    ) -> Vec<Self> {
        let mut changes = Vec::new();
        for item in answer.items.only(keys) {
            let Some(before) = earlier.items.get(&item.key) else { continue };
            let with_tools = before.agents().iter().filter(|agent| !agent.tools.is_empty());
            let before: HashMap<_, _> = with_tools.map(|agent| (agent.id, &agent.tools)).collect();
            for agent in item.agents() {
                changes.extend(before.get(&agent.id).and_then(|it| Self::of(answer, agent, it)));
            }
        }
        changes
    }

    /// `None` if each tool in `earlier` is as it was, or has gone.
    pub(super) fn of(answer: &CachedAnswer, agent: &Arc<Agent>, earlier: &Tools) -> Option<Self> {
        if agent.tools == *earlier {
            return None;
        }
        let earlier: HashMap<_, _> = earlier.iter().map(|tool| (&tool.name, tool)).collect();
        let mut tools = Vec::new();
        for after in agent.tools.iter() {
            if let Some(&before) = earlier.get(&after.name)
                && !before.differences(after).is_empty()
            {
                tools.push((Arc::clone(before), Arc::clone(after)));
            }
        }
        let target = answer.target.clone().filter(|_| !tools.is_empty())?;
        Some(Self { target, agent: Arc::clone(agent), tools })
    }
}
