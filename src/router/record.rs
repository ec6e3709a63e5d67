//! What became of a call, for logs and metrics.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agent_locus_cache::Skill;
use http::StatusCode;
use parking_lot::Mutex;

use super::ErrorKind;
use super::tables::KnownRoute;
use crate::locus::shown_endpoint;

/// Who is told of one tenant's calls.
pub(super) struct Observer {
    pub(super) scope: String,
    pub(super) notify: Box<dyn Fn(&CallRecord) + Send + Sync>,
}

/// A routed call that has ended. It holds no body, header or secret.
pub struct CallRecord {
    observer: Arc<Observer>,
    begun: Instant,
    pub(super) route: Option<Arc<KnownRoute>>,
    pub(super) outcome: CallOutcome,
    pub(super) is_subscription: bool,
    last_attempt: Mutex<Option<(Skill, u32)>>,
}

/// How a routed call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallOutcome {
    /// The agent replied with this status, which may be an error of its own.
    Answered(StatusCode),
    /// There was no reply, or only part of one.
    Failed(ErrorKind),
    /// The caller left before the answer came.
    Cancelled,
}

impl CallRecord {
    /// The tenant that made it.
    pub fn scope(&self) -> &str {
        &self.observer.scope
    }

    /// The route's target, if the route could be read.
    pub fn target(&self) -> Option<String> {
        let known = self.route.as_ref()?;
        Some(known.secrets.redact(&known.route.query.target().to_string()))
    }

    /// The name of the agent, if one was found. It is the publisher's text.
    pub fn agent(&self) -> Option<String> {
        self.last_attempt.lock().as_ref().map(|(skill, _)| skill.agent().name.to_string())
    }

    /// The endpoint that answered, or else the last one that was tried.
    pub fn endpoint(&self) -> Option<String> {
        let secrets = &self.route.as_ref()?.secrets;
        self.last_attempt.lock().as_ref().map(|(skill, _)| shown_endpoint(skill, secrets))
    }

    /// How many attempts it took.
    pub fn attempts(&self) -> u32 {
        self.last_attempt.lock().as_ref().map_or(0, |(_, number)| *number)
    }

    /// How it ended.
    pub fn outcome(&self) -> CallOutcome {
        self.outcome
    }

    /// The time from the start of the request to the end of the reply.
    pub fn duration(&self) -> Duration {
        self.begun.elapsed()
    }

    /// Whether its reply was [a subscription](super::Body::is_subscription), whose duration is no latency.
    pub fn is_subscription(&self) -> bool {
        self.is_subscription
    }

    pub(super) fn note_attempt(&self, skill: &Skill, number: u32) {
        *self.last_attempt.lock() = Some((skill.clone(), number));
    }
}

impl fmt::Debug for CallRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallRecord")
            .field("target", &self.target())
            .field("outcome", &self.outcome)
            .finish_non_exhaustive()
    }
}

/// Gives the observer its record when it is dropped, so that a call is seen however it ends.
pub(super) struct Recorder {
    pub(super) record: CallRecord,
}

impl Recorder {
    pub(super) fn begin(observer: &Arc<Observer>) -> Box<Self> {
        let record = CallRecord {
            observer: Arc::clone(observer),
            begun: Instant::now(),
            route: None,
            outcome: CallOutcome::Cancelled,
            is_subscription: false,
            last_attempt: Mutex::default(),
        };
        Box::new(Self { record })
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        (self.record.observer.notify)(&self.record);
    }
}
