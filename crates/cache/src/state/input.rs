//! What can happen to a target.

use std::time::{Duration, Instant};

use agent_locus_core::{AgentId, Answer, Problem, Query, QueryKey, Timestamp};

use super::{
    CallReport, Health, RequestId, Sequence, Stored, StoredSkill, TargetAnswers, ViewConfig,
};

/// The circumstances of an [`Input`].
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) config: &'a ViewConfig,
    /// The wall clock, on which everything expires.
    pub(crate) now: Timestamp,
    /// The monotonic clock, on which callers' waits are measured.
    pub(crate) instant: Instant,
    /// How many more walks the view may have in flight.
    pub(crate) walk_capacity: usize,
}

/// A target keeps its answers only while it has work in flight, since the warm tier may evict them
/// at any other time. So the inputs that need them bring what that tier holds, as `cached`.
#[derive(Debug)]
pub(crate) enum Input<'a> {
    /// A caller asks something, and will get one [`Reply`](super::Effect::Reply).
    Request {
        id: RequestId,
        request: Request,
        cached: TargetAnswers,
    },
    /// What a request was told to [`Wait`](super::Effect::Wait) for has come.
    Tick(RequestId),
    /// The caller has left. The walks that it started go on.
    Cancel(RequestId),
    /// A read of the store has ended. It was a load, or a walk that waits for another host's lease.
    Loaded {
        id: Sequence,
        result: Result<Stored, Problem>,
    },
    /// A source has answered. `jitter` is a random number in `0..1`.
    LookupDone {
        id: Sequence,
        answer: Answer,
        jitter: f64,
    },
    /// A load or a walk will never end, because its runtime has gone.
    Abandoned(Sequence),
    CallReported(CallReport<'a>),
    /// Another process has invalidated the target, and this is what the store holds now.
    RemoteChanged {
        stored: Stored,
        cached: TargetAnswers,
    },
    /// A skill was read from the index.
    Used {
        key: QueryKey,
        at: Timestamp,
    },
    /// A skill from a file, for a view that has just been opened.
    Seed(StoredSkill),
    /// What the process knew before it reloaded its settings, for a view that has just been opened.
    Inherit {
        health: Box<Health>,
        skills: Vec<StoredSkill>,
        /// Whether this view's store has them already.
        are_stored: bool,
    },
    /// A skill from a file, which is later than any that is known.
    Import(StoredSkill),
    /// The index needs the room that a skill takes. The store keeps it.
    Evict(QueryKey),
    ClockWentBack {
        by: Duration,
        cached: TargetAnswers,
    },
    /// Everything is to be forgotten. This state then only finishes the requests that it has.
    Forget,
}

#[derive(Debug)]
pub(crate) enum Request {
    /// Every source's answer.
    Discover(Query),
    /// The query's skill, which is loaded, checked or learned first if need be.
    Resolve(Query),
    /// The same, after a check against the network. That is not a use of the skill.
    Verify(Query),
    /// The best healthy match that is none of `tried`. It is not learned.
    Alternative { query: Query, tried: Vec<AgentId> },
    /// The scheduled re-verification of those of these skills that are due.
    Recheck(Vec<QueryKey>),
}
