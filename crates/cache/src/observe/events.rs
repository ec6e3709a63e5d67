//! Changes, as they happen.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use agent_locus_core::store::StoreError;
use agent_locus_core::{Agent, Endpoint, Outcome, Query, Target, Tool, without_secrets};
use futures_util::{FutureExt as _, Stream, StreamExt};
use serde::{Serialize, Serializer};
use serde_json::json;
use smol_str::SmolStr;
use tokio::sync::broadcast;
use tokio_stream::wrappers::BroadcastStream;
use tokio_stream::wrappers::errors::BroadcastStreamRecvError;

use crate::View;
use crate::state::{SkillRecord, ToolChanges};

const BUFFERED: usize = 1024;

/// Something that a running program may want to log or act on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A skill changed.
    #[non_exhaustive]
    Skill {
        /// The tenant. The default tenant's name is empty.
        scope: SmolStr,
        /// What the skill answers.
        query: Query,
        /// Its agent after the change.
        agent: Arc<Agent>,
        /// What happened.
        change: Change,
    },
    /// A publisher has changed the description, examples, schema or annotations of a tool that was known.
    #[non_exhaustive]
    ToolChanged {
        /// The tenant. The default tenant's name is empty.
        scope: SmolStr,
        /// Where its agent was found.
        target: Target,
        /// Its agent after the change.
        agent: Arc<Agent>,
        /// The tool as it was.
        before: Arc<Tool>,
        /// The tool as it is.
        after: Arc<Tool>,
    },
    /// The store failed. Discovery goes on from memory and the network.
    StoreTrouble(StoreError),
    /// The reader fell behind, and missed this many events.
    Missed(u64),
}

/// Events are often logged, so this names an agent without describing it, and gives each address
/// without its query string.
impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let event = match self {
            Self::Skill { scope, query, agent, change } => {
                let mut event = json!({
                    "event": <&str>::from(change),
                    "scope": scope,
                    "target": query.target().to_string(),
                    "query": query.to_string(),
                    "agent": { "id": agent.id, "name": agent.name },
                });
                match change {
                    Change::Moved { from, to } => {
                        event["from"] = addresses(from).into();
                        event["to"] = addresses(to).into();
                    }
                    Change::Suspect { endpoint, outcome } => {
                        event["endpoint"] = without_secrets(endpoint).into();
                        event["outcome"] = json!(outcome);
                    }
                    Change::Recovered { endpoint } => {
                        event["endpoint"] = without_secrets(endpoint).into();
                    }
                    Change::SessionRestored { from, to } => {
                        event["endpoint"] = without_secrets(to).into();
                        event["former_endpoint"] = without_secrets(from).into();
                    }
                    Change::Replaced { former } => {
                        event["former"] = json!({ "id": former.id, "name": former.name });
                    }
                    Change::Learned | Change::Withdrawn | Change::Forgotten => {}
                }
                event
            }
            Self::ToolChanged { scope, target, agent, before, after } => json!({
                "event": "tool-changed",
                "scope": scope,
                "target": target.to_string(),
                "agent": { "id": agent.id, "name": agent.name },
                "tool": after.name,
                "changed": before.differences(after),
            }),
            Self::StoreTrouble(error) => {
                json!({ "event": "store-trouble", "message": error.to_string() })
            }
            Self::Missed(count) => json!({ "event": "missed", "count": count }),
        };
        event.serialize(serializer)
    }
}

fn addresses(endpoints: &[Endpoint]) -> Vec<String> {
    endpoints.iter().map(|endpoint| without_secrets(&endpoint.url)).collect()
}

/// What happened to a skill.
#[derive(Clone, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Change {
    /// An agent was chosen for a query that had none.
    Learned,
    /// The same agent has other endpoints.
    Moved {
        /// What it had.
        from: Vec<Endpoint>,
        /// What it has.
        to: Vec<Endpoint>,
    },
    /// A call failed, and the endpoint was ejected.
    Suspect {
        /// Its address.
        endpoint: String,
        /// How the call failed.
        outcome: Outcome,
    },
    /// A call to an endpoint that had been ejected worked.
    Recovered {
        /// Its address.
        endpoint: String,
    },
    /// An MCP server had lost a client's session, and the router has opened a new one in its place.
    /// Whatever the server kept in the old one, such as subscriptions, has gone.
    #[strum(serialize = "session-restored")]
    SessionRestored {
        /// The address of the server that had it.
        from: String,
        /// The address of the server that has it. After a restart, it is the same.
        to: String,
    },
    /// Another agent took the place of one that had gone, or that had only stood in while a better source failed.
    Replaced {
        /// The one before.
        former: Arc<Agent>,
    },
    /// Its agent has gone or was refused, and no other matches.
    Withdrawn,
    /// It was forgotten, on request or after 30 days without use.
    Forgotten,
}

/// A [`Stream`] of [`Event`]s from the moment that it was asked for. A slow reader holds nothing up.
#[derive(Debug)]
pub struct Events {
    receiver: BroadcastStream<Box<Event>>,
    scope: Option<SmolStr>,
}

impl Events {
    /// The next event, or `None` once every handle and all background work have gone. Safe to cancel.
    pub async fn next(&mut self) -> Option<Event> {
        StreamExt::next(self).await
    }

    /// The next event if there is one already.
    pub fn try_next(&mut self) -> Option<Event> {
        tokio::task::unconstrained(self.next()).now_or_never().flatten()
    }

    fn is_wanted(&self, event: &Event) -> bool {
        match (event, &self.scope) {
            (Event::Skill { scope, .. } | Event::ToolChanged { scope, .. }, Some(wanted)) => {
                scope == wanted
            }
            _ => true,
        }
    }
}

impl Stream for Events {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        while let Some(received) = ready!(self.receiver.poll_next_unpin(context)) {
            let event = match received {
                Ok(event) => *event,
                Err(BroadcastStreamRecvError::Lagged(count)) => Event::Missed(count),
            };
            if self.is_wanted(&event) {
                return Poll::Ready(Some(event));
            }
        }
        Poll::Ready(None)
    }
}

/// Boxed, since every place in the buffer is made when a handle is.
#[derive(Clone)]
pub(crate) struct EventSender(broadcast::Sender<Box<Event>>);

impl Default for EventSender {
    fn default() -> Self {
        Self(broadcast::Sender::new(BUFFERED))
    }
}

impl EventSender {
    pub(crate) fn subscribe(&self, scope: Option<SmolStr>) -> Events {
        Events { receiver: self.0.subscribe().into(), scope }
    }

    pub(crate) fn skill_changed(&self, view: &View, skill: &SkillRecord, change: Change) {
        let query = &skill.query;
        let agent = &skill.agent;
        tracing::info!(%query, agent = ?agent.unpack().name, source = %skill.source, "skill {}", <&str>::from(&change));
        if matches!(change, Change::Learned | Change::Moved { .. } | Change::Replaced { .. }) {
            for warning in skill.homographs() {
                tracing::warn!(target: "agent_locus::homograph", "{}", warning.message);
            }
        }
        if self.0.receiver_count() > 0 {
            _ = self.0.send(Box::new(Event::Skill {
                scope: view.scope.clone(),
                query: query.clone(),
                agent: Arc::new(agent.unpack()),
                change,
            }));
        }
    }

    pub(crate) fn tools_changed(&self, view: &View, changes: ToolChanges) {
        const NAMES_LOGGED: usize = 8;
        let ToolChanges { target, agent, tools } = changes;
        let names: Vec<_> = tools.iter().take(NAMES_LOGGED).map(|(_, it)| &it.name).collect();
        tracing::warn!(%target, agent = ?agent.name, ?names, "an agent has changed {} of its tools", tools.len());
        for (before, after) in tools {
            _ = self.0.send(Box::new(Event::ToolChanged {
                scope: view.scope.clone(),
                target: target.clone(),
                agent: Arc::clone(&agent),
                before,
                after,
            }));
        }
    }

    pub(crate) fn store_failed(&self, error: &StoreError) {
        _ = self.0.send(Event::StoreTrouble(error.clone()).into());
    }
}
