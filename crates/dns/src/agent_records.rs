//! Looking up the records of the agents that an answer lists: to narrow it, and ahead of the client.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use agent_locus_core::{Echo, Selectors, Timestamp};
use futures_util::{StreamExt as _, stream};
use hickory_resolver::proto::op::{Message, Query};
use hickory_resolver::proto::rr::{Name, Record, RecordType};

use crate::admission::Permit;
use crate::lookup::Lookup;
use crate::narrow::{listed_agents, narrow};
use crate::resolver::Resolver;
use crate::wire::Reply;
use crate::zone::tree::service_target;

const LOOKUPS_AT_ONCE: usize = 128;
/// An agent whose records could not be had stays in an answer. After this it is asked for again.
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// The record sets that have been looked up for one answer.
pub(crate) struct AgentRecords<'a> {
    resolver: &'a Resolver,
    lookup: &'a Lookup,
    permit: &'a Permit,
    /// `None` for a look-up that failed.
    known: HashMap<Query, Option<Vec<Record>>>,
    asked_at: Timestamp,
    expires_at: Timestamp,
}

impl<'a> AgentRecords<'a> {
    pub(crate) fn new(resolver: &'a Resolver, lookup: &'a Lookup, permit: &'a Permit) -> Self {
        let known = HashMap::new();
        Self {
            resolver,
            lookup,
            permit,
            known,
            asked_at: Timestamp::MAX,
            expires_at: Timestamp::MAX,
        }
    }

    /// When the oldest of them was asked for.
    pub(crate) fn asked_at(&self) -> Timestamp {
        self.asked_at
    }

    /// When the first of them expires.
    pub(crate) fn expires_at(&self) -> Timestamp {
        self.expires_at
    }

    /// Narrows `message`. Each try shows which record sets it lacks, and those are looked up together.
    pub(crate) async fn narrow(
        &mut self,
        message: &mut Message,
        selectors: &Selectors,
    ) -> Option<Echo> {
        loop {
            let mut answers = message.answers.clone();
            let mut lacking = HashSet::new();
            let mut records_at = |name: &Name, record_type| {
                let query = Query::query(name.clone(), record_type);
                self.known.get(&query).cloned().unwrap_or_else(|| {
                    lacking.insert(query);
                    None
                })
            };
            let echo = narrow(&self.lookup.key.query, &mut answers, selectors, &mut records_at);
            if lacking.is_empty() {
                message.answers = answers;
                return echo;
            }
            self.look_up(lacking).await;
        }
    }

    /// Puts in the cache what a client asks for next about each agent that `index` lists.
    pub(crate) async fn prefetch(mut self, index: &Reply) {
        // Such a client takes nothing from the cache.
        if self.lookup.metering.max_age == Some(0) {
            return;
        }
        let Some(index) = index.to_message(index.made_at) else { return };
        let agents = listed_agents(&self.lookup.key.query, &index.answers);
        self.look_up(queries(&agents, [RecordType::SVCB, RecordType::TXT])).await;

        let records = self.known.values().flatten().flatten();
        let hosts: Vec<_> =
            records.filter_map(service_target).take(agents.len()).cloned().collect();
        self.look_up(queries(&hosts, [RecordType::A, RecordType::AAAA])).await;
    }

    async fn look_up(&mut self, queries: HashSet<Query>) {
        let Self { resolver, permit, .. } = *self;
        let lookups: Vec<_> = queries.into_iter().map(|query| self.lookup.related(query)).collect();
        let mut replies = stream::iter(lookups)
            .map(
                |lookup| async move { (resolver.related(&lookup, permit).await, lookup.key.query) },
            )
            .buffer_unordered(LOOKUPS_AT_ONCE);
        while let Some((reply, query)) = replies.next().await {
            let message = reply.to_message(reply.made_at).filter(|_| !reply.is_failure());
            if message.is_some() {
                self.asked_at = self.asked_at.min(reply.asked_at);
                self.expires_at = self.expires_at.min(reply.expires_at);
            } else {
                self.expires_at = self.expires_at.min(resolver.now() + RETRY_AFTER);
            }
            self.known.insert(query, message.map(|message| message.answers));
            // A long list of cached records must not hold up other clients.
            tokio::task::consume_budget().await;
        }
    }
}

fn queries(names: &[Name], types: [RecordType; 2]) -> HashSet<Query> {
    names.iter().flat_map(|name| types.map(|it| Query::query(name.clone(), it))).collect()
}
