//! The Python objects of agents that were discovered lately.
//!
//! Making an object takes longer than a whole repeated discovery, and a frozen one can be handed out again.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use agent_locus::{Agent, AgentId};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::records::{Object, ToPython as _};

const MAX_BYTES: usize = 8 << 20;

/// Locked only with the GIL, and never while Python code runs.
static RECENT: LazyLock<Mutex<Recent>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Recent {
    objects: HashMap<AgentId, (Arc<Agent>, Py<PyAny>)>,
    /// Of all that were added since it was last emptied.
    bytes: usize,
}

pub(crate) fn object_for(py: Python<'_>, agent: &Arc<Agent>) -> Object {
    if let Some((known, object)) = RECENT.lock().objects.get(&agent.id)
        && known == agent
    {
        return Ok(object.clone_ref(py));
    }
    let object = agent.to_python(py)?;
    let bytes = estimated_bytes(agent);
    if bytes <= MAX_BYTES {
        let mut recent = RECENT.lock();
        let is_full = recent.bytes + bytes > MAX_BYTES;
        let evicted = is_full.then(|| std::mem::take(&mut *recent));
        recent.bytes += bytes;
        let replaced = recent.objects.insert(agent.id, (Arc::clone(agent), object.clone_ref(py)));
        // Freeing an object can run Python code.
        drop(recent);
        drop((evicted, replaced));
    }
    Ok(object)
}

/// For the agent and its object together.
fn estimated_bytes(agent: &Agent) -> usize {
    let body = agent.document.as_ref().and_then(|document| document.body.as_ref());
    let text = body.map_or(0, |it| it.len()) + agent.description.as_ref().map_or(0, |it| it.len());
    let urls: usize = agent.all_endpoints().map(|endpoint| endpoint.url.len()).sum();
    let items = agent.capabilities.len() + agent.tags.len() + agent.all_endpoints().count();
    4096 + 2 * (text + urls) + 384 * items + agent.tools.bytes()
}
