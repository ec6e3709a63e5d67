//! The mirror's servers and the progress of its sync, shelved after every page.
//!
//! The shelf holds a log of changes: sealed chunks, and a head with their digests, the newest
//! changes and the cursor. The head is one write, so progress and changes cannot part. A chunk that
//! is missing or differs voids the whole, and the registry is synced afresh.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use agent_locus_core::{Digest, Problem, ProblemKind, Timestamp};
use agent_locus_search::support::{internal, off_thread};
use bytes::Bytes;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::SmolStr;

use super::LIFETIME;
use super::row::{self, Change};
use crate::feeds::{Context, Haul, Remarks};
use crate::json::rows;
use crate::listed::Listed;

const CHANGES_PER_CHUNK: usize = 500;
const MAX_SERVERS: usize = 200_000;
/// Each pass reaches back this far, for writes that the registry had not yet committed.
const OVERLAP: Duration = Duration::from_secs(300);

pub(super) struct Ledger {
    context: Context,
    /// Whether it is fetched with a credential that is not storable, and so kept in memory alone.
    is_private: bool,
    head: Head,
    servers: BTreeMap<SmolStr, Listed>,
}

#[derive(Default, Serialize, Deserialize)]
struct Head {
    sealed: Vec<Digest>,
    newest: Vec<Change>,
    /// When the last whole pass ended.
    synced: Option<Timestamp>,
    /// What the next pass asks for: everything, until one pass is whole.
    since: Option<Timestamp>,
    last_update_seen: Option<Timestamp>,
    pass_began: Option<Timestamp>,
    cursor: Option<String>,
    remarks: Remarks,
}

/// All that the shelf holds of a ledger.
pub(super) struct Log {
    head: Head,
    chunks: Vec<Bytes>,
}

impl Log {
    pub(super) async fn fetch(context: &Context) -> Option<Self> {
        let bytes = context.shelf.get(&context.shelf_name).await?;
        let parse = move || serde_json::from_slice::<Head>(&bytes).map_err(internal);
        let head = off_thread(parse).await.ok()?;
        let names: Vec<_> = (0..head.sealed.len()).map(|at| chunk_name(context, at)).collect();
        let chunks = join_all(names.iter().map(|name| context.shelf.get(name))).await;
        Some(Self { head, chunks: chunks.into_iter().collect::<Option<_>>()? })
    }
}

impl Ledger {
    pub(super) fn new(context: Context, is_private: bool) -> Self {
        Self { context, is_private, head: Head::default(), servers: BTreeMap::new() }
    }

    /// Takes up where `log` ends. `None`, with nothing changed, if it is damaged.
    pub(super) fn replay(&mut self, Log { head, chunks }: Log) -> Option<()> {
        let mut servers = BTreeMap::new();
        for (chunk, digest) in chunks.iter().zip(&head.sealed) {
            let chunk = Some(chunk).filter(|chunk| Digest::of([chunk]) == *digest)?;
            for change in serde_json::from_slice::<Vec<Change>>(chunk).ok()? {
                apply(&mut servers, &change);
            }
        }
        for change in &head.newest {
            apply(&mut servers, change);
        }
        (self.head, self.servers) = (head, servers);
        Some(())
    }

    /// The `updated_since` and the cursor to send. It begins a pass if none is under way.
    pub(super) fn next_page(&mut self) -> (Option<Timestamp>, Option<String>) {
        if self.head.pass_began.is_none() {
            self.head.pass_began = Some(self.context.client.clock.now());
            self.head.remarks = Remarks::default();
        }
        (self.head.since, self.head.cursor.clone())
    }

    /// Takes in a page, and breaks if it was the last of its pass.
    pub(super) fn enter(&mut self, page: &Value) -> Result<ControlFlow<()>, Problem> {
        for row in rows(page, "servers")? {
            self.head.last_update_seen = self.head.last_update_seen.max(row::updated_at(row));
            match row::read(&self.context.id, row) {
                Ok(Some(change)) if apply(&mut self.servers, &change) => self.log(change)?,
                Ok(_) => {}
                Err(problem) => self.head.remarks.skip(problem.about("a server is skipped")),
            }
        }
        if self.servers.len() > MAX_SERVERS {
            let message = format!("it lists more than {MAX_SERVERS} servers");
            return Err(Problem::new(ProblemKind::TooLarge, message));
        }
        let cursor = page["metadata"]["nextCursor"].as_str().filter(|cursor| !cursor.is_empty());
        self.head.cursor = cursor.map(Into::into);
        if cursor.is_none() {
            self.end_pass()?;
        }
        self.shelve_head()?;
        Ok(if cursor.is_none() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    pub(super) fn forget_cursor(&mut self) -> Result<(), Problem> {
        self.head.cursor = None;
        self.shelve_head()
    }

    pub(super) fn haul(&self) -> Haul {
        let Head { synced, pass_began, remarks, .. } = &self.head;
        Haul {
            listings: self.servers.values().cloned().collect(),
            remarks: if synced.is_some() { remarks.clone() } else { remarks.clone().unfinished() },
            checked: synced.or(*pass_began).unwrap_or_default(),
        }
    }

    fn end_pass(&mut self) -> Result<(), Problem> {
        // Our clock may be ahead of the registry's, so its own last stamp limits the mark too.
        let marks = self.head.pass_began.take().into_iter().chain(self.head.last_update_seen);
        self.head.since = marks.min().map(|mark| mark - OVERLAP);
        self.head.synced = Some(self.context.client.clock.now());

        let is_mostly_superseded =
            self.head.sealed.len() * CHANGES_PER_CHUNK > 2 * self.servers.len();
        if is_mostly_superseded {
            (self.head.sealed, self.head.newest) = Default::default();
            for listed in self.servers.clone().into_values() {
                self.log(Change::Put(listed))?;
            }
        }
        Ok(())
    }

    fn log(&mut self, change: Change) -> Result<(), Problem> {
        self.head.newest.push(change);
        if self.head.newest.len() >= CHANGES_PER_CHUNK {
            let chunk = serde_json::to_vec(&self.head.newest).map_err(internal)?;
            let name = chunk_name(&self.context, self.head.sealed.len());
            self.head.sealed.push(Digest::of([&chunk]));
            self.head.newest.clear();
            self.shelve(&name, chunk);
        }
        Ok(())
    }

    fn shelve_head(&self) -> Result<(), Problem> {
        let head = serde_json::to_vec(&self.head).map_err(internal)?;
        self.shelve(&self.context.shelf_name, head);
        Ok(())
    }

    fn shelve(&self, name: &str, bytes: Vec<u8>) {
        if !self.is_private {
            self.context.shelf.put(name, bytes.into(), LIFETIME.stale);
        }
    }
}

fn chunk_name(context: &Context, position: usize) -> String {
    format!("{}/{position}", context.shelf_name)
}

/// Whether it changed anything.
fn apply(servers: &mut BTreeMap<SmolStr, Listed>, change: &Change) -> bool {
    match change {
        Change::Put(listed) => {
            servers.insert(listed.agent.name.clone(), listed.clone()).as_ref() != Some(listed)
        }
        Change::Delete { name, version } => {
            let is_meant = |held: &Listed| version.is_none() || held.agent.version == *version;
            servers.get(name).is_some_and(is_meant) && servers.remove(name).is_some()
        }
    }
}
