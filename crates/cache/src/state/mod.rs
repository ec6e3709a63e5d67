//! Every decision about a target, as a state machine with no I/O, locks, clock or randomness.
//!
//! [`TargetState::handle`] takes one [`Input`] and the time, and returns the [`Effect`]s for a driver to
//! carry out. The same inputs always give the same effects, so a simulation can stand in for the driver.

pub(crate) mod answers;
mod config;
mod effect;
#[cfg(test)]
pub(crate) mod fixtures;
mod health;
mod in_flight;
mod input;
mod load;
pub(crate) mod pins;
mod report;
mod request;
pub(crate) mod select;
pub(crate) mod skill;
mod target;
mod tool_change;
mod transition;
mod walk;

pub(crate) use answers::{
    AnswerKey, CachedAnswer, CachedItem, FreshnessRequirement, ItemValue, TargetAnswers, Validity,
    VerificationLevel, is_future,
};
pub(crate) use config::{RankedSource, StoreTraits, ViewConfig};
pub(crate) use effect::{Effect, Lookup, Offer, Reply, Resolved, Write};
pub use health::{EndpointHealth, Standing};
pub(crate) use health::{Health, Host, Serial};
pub(crate) use in_flight::{RequestId, Sequence};
pub(crate) use input::{Context, Input, Request};
pub(crate) use load::{Load, Stored, StoredAnswer};
pub(crate) use report::{CallAttempt, CallReport};
pub(crate) use select::Findings;
pub(crate) use skill::{LiveSkill, SkillRecord, SkillState, StoredSkill};
pub(crate) use target::TargetState;
pub(crate) use tool_change::ToolChanges;
pub(crate) use walk::WALK_GRACE;
