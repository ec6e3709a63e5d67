//! What a driver does for a target.

use std::sync::Arc;
use std::time::Instant;

use agent_locus_core::{QueryKey, Timestamp};
use smol_str::SmolStr;

use super::{
    AnswerKey, CachedAnswer, Findings, Health, LiveSkill, Load, RequestId, Sequence, Serial,
    SkillRecord, StoredSkill, ToolChanges,
};
use crate::{Change, Tier};

/// Effects are carried out in order, so a change is visible before its event or its reply is sent.
#[derive(Debug)]
pub(crate) enum Effect {
    /// Read the store, and answer with [`Loaded`](super::Input::Loaded). An optional read could only
    /// save a walk, and may be answered as if the store were empty.
    Load {
        is_optional: bool,
        id: Sequence,
        load: Load,
    },
    /// Ask a source, and answer with [`LookupDone`](super::Input::LookupDone).
    Lookup(Box<Lookup>),
    /// Put an answer in the warm tier.
    Cache {
        key: AnswerKey,
        answer: Arc<CachedAnswer>,
    },
    /// Take all of the target's answers out of the warm tier.
    ClearCache,
    /// Put a skill in the index, and send [`Recheck`](super::Request::Recheck) when it is due.
    Publish {
        offer: Offer,
        due: Timestamp,
    },
    Unpublish(QueryKey),
    /// Change when a published skill is due.
    Schedule {
        key: QueryKey,
        used_at: Timestamp,
        due: Timestamp,
    },
    /// A write may wait if no other process needs it, as when only its times have changed.
    Persist {
        write: Write,
        may_wait: bool,
    },
    /// Have other processes read the target from the store again.
    Invalidate,
    /// Tell search that the target's agents have changed.
    Reindex,
    Emit {
        skill: Arc<SkillRecord>,
        change: Change,
    },
    EmitToolChanges(Box<ToolChanges>),
    /// Count this many scheduled checks.
    CountChecks(usize),
    /// Send [`Tick`](super::Input::Tick) at `until`, or with `for_capacity` as soon as a walk may start.
    Wait {
        id: RequestId,
        until: Option<Instant>,
        for_capacity: bool,
    },
    Reply {
        id: RequestId,
        reply: Box<Reply>,
    },
}

impl Effect {
    /// Whether it only serves the requests in flight, and leaves nothing behind.
    pub(super) fn is_transient(&self) -> bool {
        matches!(self, Self::Load { .. } | Self::Lookup(_) | Self::Wait { .. } | Self::Reply { .. })
    }
}

#[derive(Debug)]
pub(crate) struct Lookup {
    pub(crate) id: Sequence,
    /// The source's rank.
    pub(crate) source: usize,
    pub(crate) request: agent_locus_core::Request,
    pub(crate) is_rediscovery: bool,
    /// If other hosts can share the walk, the records to lease, and to read while another has them.
    pub(crate) lease: Option<Load>,
}

#[derive(Debug)]
pub(crate) enum Write {
    Answer {
        key: AnswerKey,
        answer: Arc<CachedAnswer>,
    },
    /// One item of a large answer, as an answer that holds only that.
    Item {
        key: AnswerKey,
        item: SmolStr,
        answer: Arc<CachedAnswer>,
    },
    Health(Health),
    Skill(StoredSkill),
    RemoveSkill(QueryKey),
}

/// A skill as it is handed to callers.
#[derive(Debug)]
pub(crate) struct Offer {
    pub(crate) skill: LiveSkill,
    /// The latest event in the target's health, which any call that is made with it comes after.
    pub(crate) serial: Serial,
}

#[derive(Debug)]
pub(crate) struct Reply {
    /// The skill, if one was asked for and found.
    pub(crate) resolved: Option<Resolved>,
    /// Otherwise, what the sources said.
    pub(crate) findings: Findings,
}

#[derive(Debug)]
pub(crate) struct Resolved {
    pub(crate) offer: Offer,
    pub(crate) tier: Tier,
    pub(crate) is_stale: bool,
}

impl From<Findings> for Reply {
    fn from(findings: Findings) -> Self {
        Self { resolved: None, findings }
    }
}
