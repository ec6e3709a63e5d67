//! The addresses that hosts last had, kept for when DNS is down.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::store::Shelf;
use hashlink::LruCache;
use parking_lot::Mutex;
use tokio::time::Instant;

const KEEP_FOR: Duration = Duration::from_secs(3 * 24 * 3600);
const RENEW_AFTER: Duration = Duration::from_secs(6 * 3600);

pub(super) struct LastGood {
    shelf: Arc<dyn Shelf>,
    /// What was put and when, so that a look-up that changes nothing writes nothing.
    written: Mutex<LruCache<String, (String, Instant)>>,
}

impl LastGood {
    pub(super) fn new(shelf: Arc<dyn Shelf>, max_hosts: usize) -> Self {
        Self { shelf, written: Mutex::new(LruCache::new(max_hosts)) }
    }

    pub(super) async fn get(&self, host: &str) -> Option<Vec<IpAddr>> {
        // Without a store, memory is all that there is.
        let in_memory = self.written.lock().get(host).cloned();
        let note = match in_memory.filter(|(_, at)| at.elapsed() < KEEP_FOR) {
            Some((note, _)) => note.into(),
            None => self.shelf.get(&note_name(host)).await?,
        };
        str::from_utf8(&note).ok()?.split(' ').map(|address| address.parse().ok()).collect()
    }

    /// With no addresses, it withdraws those that were kept.
    pub(super) fn put(&self, host: &str, addresses: &[IpAddr]) {
        let note = addresses.iter().map(IpAddr::to_string).collect::<Vec<_>>().join(" ");
        let mut written = self.written.lock();
        if written.get(host).is_some_and(|(old, at)| *old == note && at.elapsed() < RENEW_AFTER) {
            return;
        }
        written.insert(host.to_owned(), (note.clone(), Instant::now()));
        drop(written);
        self.shelf.put(&note_name(host), note.into(), KEEP_FOR);
    }

    pub(super) fn inherit_from(&self, previous: &Self) {
        let written = previous.written.lock().clone();
        *self.written.lock() = written;
    }

    /// Withdraws what was put for `host`, without a write for the many hosts that never had any.
    pub(super) fn withdraw_if_written(&self, host: &str) {
        if self.written.lock().contains_key(host) {
            self.put(host, &[]);
        }
    }
}

fn note_name(host: &str) -> String {
    format!("addresses/{host}")
}
