//! The `robots.txt` files that were used most recently.

use agent_locus_core::Timestamp;
use hashlink::LruCache;
use url::Origin;

use super::RobotsFile;

const MAX_ORIGINS: usize = 1024;
const MAX_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub(super) struct CachedFile {
    pub(super) file: RobotsFile,
    pub(super) bytes: usize,
    pub(super) fetched_at: Timestamp,
}

pub(super) struct FileCache {
    files: LruCache<Origin, CachedFile>,
    bytes: usize,
}

impl Default for FileCache {
    fn default() -> Self {
        Self { files: LruCache::new_unbounded(), bytes: 0 }
    }
}

impl FileCache {
    pub(super) fn get(&mut self, origin: &Origin) -> Option<CachedFile> {
        self.files.get(origin).cloned()
    }

    pub(super) fn insert(&mut self, origin: Origin, cached: CachedFile) {
        self.bytes += cached.bytes;
        if let Some(replaced) = self.files.insert(origin, cached) {
            self.bytes -= replaced.bytes;
        }
        while (self.bytes > MAX_BYTES || self.files.len() > MAX_ORIGINS)
            && let Some((_, oldest)) = self.files.remove_lru()
        {
            self.bytes -= oldest.bytes;
        }
    }
}
