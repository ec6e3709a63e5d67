//! Each client's share of something scarce: queries that wait for the upstream servers, or connections.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::IpAddr;
use std::sync::Arc;

use agent_locus_core::{Hint, IntentClass};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

const MAX_RELATED_LOOKUPS_PER_CLIENT: usize = 256;

pub(crate) struct Admission {
    limit: usize,
    pending: Mutex<Pending>,
}

#[derive(Default)]
struct Pending {
    total: usize,
    by_client: HashMap<IpAddr, Client>,
}

struct Client {
    /// Never zero.
    permits: usize,
    related_lookups: Arc<Semaphore>,
}

/// One part of a client's share, until it is dropped.
pub(crate) struct Permit {
    admission: Arc<Admission>,
    client: IpAddr,
    /// For the look-ups that follow from any of this client's queries.
    pub(crate) related_lookups: Arc<Semaphore>,
}

impl Admission {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, pending: Mutex::default() })
    }

    /// A query whose hint does not say `invocation` may use three quarters of its client's share, and
    /// any other all of it. So a class can make a query yield, but never buys more than having no hint.
    pub(crate) fn admit(self: &Arc<Self>, client: IpAddr, hint: Option<&Hint>) -> Option<Permit> {
        let mut pending = self.pending.lock();
        let own = pending.by_client.get(&client).map_or(0, |it| it.permits);
        let clients = pending.by_client.len() + usize::from(own == 0);
        // One share is kept for a client that has not come yet.
        let share = self.limit.div_ceil(clients + 1);
        let yields =
            hint.is_some_and(|it| it.metering.intent_class != Some(IntentClass::Invocation));
        let allowed = if yields { share - share / 4 } else { share };
        if own >= allowed || pending.total >= self.limit {
            return None;
        }
        pending.total += 1;
        let known = pending.by_client.entry(client).or_insert_with(|| Client {
            permits: 0,
            related_lookups: Arc::new(Semaphore::new(MAX_RELATED_LOOKUPS_PER_CLIENT)),
        });
        known.permits += 1;
        let related_lookups = Arc::clone(&known.related_lookups);
        Some(Permit { admission: Arc::clone(self), client, related_lookups })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut pending = self.admission.pending.lock();
        pending.total -= 1;
        if let Entry::Occupied(mut own) = pending.by_client.entry(self.client) {
            own.get_mut().permits -= 1;
            if own.get().permits == 0 {
                own.remove();
            }
        }
    }
}
