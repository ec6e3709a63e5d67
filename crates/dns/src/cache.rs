//! Replies that may be given again, and single-flight for those that are on their way.

use std::sync::Arc;

use agent_locus_core::Timestamp;
use agent_locus_net::task::{Flight, SingleFlight};
use moka::policy::EvictionPolicy;

use crate::lookup::{Key, Lookup};
use crate::wire::Reply;

const MAX_BYTES: u64 = 64 << 20;
/// A key, and its share of the cache's own tables.
const BYTES_PER_ENTRY: usize = 500;
const MAX_FLIGHTS: usize = 8192;

pub(crate) struct Cache {
    replies: moka::sync::Cache<Key, Arc<Reply>>,
    /// Each knows when it began.
    flights: SingleFlight<Key, Arc<Reply>, Timestamp>,
}

impl Cache {
    pub(crate) fn new() -> Self {
        let weigh = |_: &Key, reply: &Arc<Reply>| (BYTES_PER_ENTRY + reply.size()) as u32;
        // By default moka may turn a new entry away, which would undo a prefetch.
        let builder = moka::sync::Cache::builder().eviction_policy(EvictionPolicy::lru());
        Self {
            replies: builder.max_capacity(MAX_BYTES).weigher(weigh).build(),
            flights: SingleFlight::while_in_use(MAX_FLIGHTS),
        }
    }

    pub(crate) fn get(&self, lookup: &Lookup, now: Timestamp) -> Option<Arc<Reply>> {
        let is_usable = |it: &Arc<Reply>| it.is_fresh(now) && lookup.accepts(it.asked_at, now);
        self.replies.get(&lookup.key).filter(is_usable)
    }

    /// The reply that `make` gives, unless another caller is already making one that is recent enough.
    pub(crate) async fn fill(
        &self,
        lookup: &Lookup,
        now: Timestamp,
        make: impl Future<Output = Reply>,
    ) -> Arc<Reply> {
        let is_usable =
            |it: &Flight<_, Timestamp>| it.get().is_none() && lookup.accepts(it.info, now);
        let flight = self.flights.join(lookup.key.clone(), is_usable, || now);
        let work = async {
            let reply = Arc::new(make.await);
            // A later look-up has taken the place of this one, and has the last word.
            let latest = self.flights.get(&lookup.key);
            if latest.is_some_and(|latest| Arc::ptr_eq(&latest, &flight)) {
                self.store(&lookup.key, &reply);
            }
            reply
        };
        Arc::clone(flight.run(|| work).await)
    }

    /// A failure leaves the last good reply in place. Any other reply supersedes it.
    fn store(&self, key: &Key, reply: &Arc<Reply>) {
        if reply.is_fresh(reply.made_at) {
            self.replies.insert(key.clone(), Arc::clone(reply));
        } else if !reply.is_failure() {
            self.replies.invalidate(key);
        }
    }
}
