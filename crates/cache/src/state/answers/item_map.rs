//! The items of one answer, by key.

use agent_locus_core::Digest;
use rpds::RedBlackTreeMapSync;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smol_str::SmolStr;

use super::CachedItem;

/// The map's own memory for each item.
const BYTES_PER_NODE: usize = 128;

/// A persistent map with running totals. Readers keep old copies, so changing one item of thousands
/// must neither copy nor visit the others.
#[derive(Clone, Debug, Default)]
pub(crate) struct ItemMap {
    items: RedBlackTreeMapSync<SmolStr, CachedItem>,
    /// Many agents can share one document or one list of tools, which counts once.
    shared: RedBlackTreeMapSync<Digest, Shared>,
    bytes: usize,
    unlisted: usize,
    with_not_found: usize,
}

#[derive(Clone, Copy, Debug)]
struct Shared {
    users: usize,
    bytes: usize,
}

impl ItemMap {
    pub(crate) fn get(&self, key: &str) -> Option<&CachedItem> {
        self.items.get(key)
    }

    /// In the order of their keys.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &CachedItem> {
        self.items.values()
    }

    /// The items under `keys`, or all of them for `None`.
    pub(crate) fn only<'a>(
        &'a self,
        keys: Option<&'a [SmolStr]>,
    ) -> impl Iterator<Item = &'a CachedItem> {
        let named = keys.into_iter().flatten().filter_map(|key| self.get(key));
        named.chain(keys.is_none().then(|| self.iter()).into_iter().flatten())
    }

    /// The items at which a run of 404s has replaced agents.
    pub(super) fn with_not_found(&self) -> impl Iterator<Item = &CachedItem> {
        self.iter()
            .take_while(|_| self.with_not_found > 0)
            .filter(|it| it.not_found_since.is_some())
    }

    pub(crate) fn len(&self) -> usize {
        self.items.size()
    }

    pub(super) fn unlisted(&self) -> usize {
        self.unlisted
    }

    /// Roughly the memory that it holds.
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn insert(&mut self, item: CachedItem) {
        self.uncount(&item.key);
        self.bytes += BYTES_PER_NODE + item.bytes();
        self.unlisted += usize::from(!item.listed);
        self.with_not_found += usize::from(item.not_found_since.is_some());
        for (digest, bytes) in shared_parts(&item) {
            if let Some(shared) = self.shared.get_mut(&digest) {
                shared.users += 1;
            } else {
                self.shared.insert_mut(digest, Shared { users: 1, bytes });
                self.bytes += bytes;
            }
        }
        self.items.insert_mut(item.key.clone(), item);
    }

    pub(super) fn remove(&mut self, key: &str) {
        self.uncount(key);
        self.items.remove_mut(key);
    }

    /// Takes the item under `key` out of the totals.
    fn uncount(&mut self, key: &str) {
        let Some(item) = self.items.get(key) else { return };
        self.bytes -= BYTES_PER_NODE + item.bytes();
        self.unlisted -= usize::from(!item.listed);
        self.with_not_found -= usize::from(item.not_found_since.is_some());
        for (digest, _) in shared_parts(item) {
            let Some(shared) = self.shared.get_mut(&digest) else { continue };
            shared.users -= 1;
            if shared.users == 0 {
                self.bytes -= shared.bytes;
                self.shared.remove_mut(&digest);
            }
        }
    }
}

/// The digest and the size of each of its documents and lists of tools.
fn shared_parts(item: &CachedItem) -> impl Iterator<Item = (Digest, usize)> {
    let documents = item.documents().map(|document| {
        let bytes = document.body.as_ref().map_or(0, |body| body.len());
        (Digest::of([document.sha256]), bytes)
    });
    let tools = item.agents().iter().map(|agent| &agent.tools).filter(|tools| !tools.is_empty());
    documents.chain(tools.map(|tools| (tools.digest(), tools.bytes())))
}

impl FromIterator<CachedItem> for ItemMap {
    fn from_iter<I: IntoIterator<Item = CachedItem>>(items: I) -> Self {
        let mut map = Self::default();
        for item in items {
            map.insert(item);
        }
        map
    }
}

/// It is stored as a list.
impl Serialize for ItemMap {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.items.values())
    }
}

impl<'de> Deserialize<'de> for ItemMap {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::<CachedItem>::deserialize(deserializer)?.into_iter().collect())
    }
}
