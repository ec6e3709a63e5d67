//! The log of invalidations, which is what orders writes between processes.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Batch, Region, Write};

/// A process further behind than this takes everything to be invalidated.
const REMEMBERED: usize = 1024;

/// How many invalidations a store has seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Generation(pub u64);

/// What was invalidated after some generation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// The generation now.
    pub generation: Generation,
    /// The regions, oldest first.
    pub invalidated: Vec<Region>,
}

/// The latest invalidations, with the rules that a [`Store`](super::Store) applies to them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Journal {
    generation: Generation,
    latest: VecDeque<Region>,
}

impl Journal {
    /// A journal at `generation` that has forgotten how it got there.
    pub fn starting_at(generation: Generation) -> Self {
        Self { generation, latest: VecDeque::new() }
    }

    /// The answer to [`Store::changes`](super::Store::changes).
    pub fn changes(&self, seen: Option<Generation>) -> Changes {
        let missed = self.generation.0.checked_sub(seen.unwrap_or(self.generation).0);
        let first_missed =
            missed.and_then(|missed| self.latest.len().checked_sub(missed.try_into().ok()?));
        let invalidated = first_missed
            .map_or(vec![Region::ALL], |first| self.latest.range(first..).copied().collect());
        Changes { generation: self.generation, invalidated }
    }

    /// Takes the puts that have been overtaken out of `batch`, and records its invalidations.
    /// Returns the answer to [`Store::commit`](super::Store::commit).
    pub fn admit(&mut self, batch: &mut Batch) -> Changes {
        let invalidated = self.changes(Some(batch.seen)).invalidated;
        batch.writes.retain(|write| match write {
            Write::Put { key, .. } => !invalidated.iter().any(|region| region.contains(key)),
            Write::Delete(_) => true,
            Write::Invalidate(region) | Write::Erase(region) => {
                self.generation.0 = self.generation.0.wrapping_add(1);
                self.latest.push_back(*region);
                true
            }
        });
        self.latest.drain(..self.latest.len().saturating_sub(REMEMBERED));
        Changes { generation: self.generation, invalidated }
    }
}
