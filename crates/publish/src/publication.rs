//! Writing what a manifest publishes over what an earlier run has left.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use agent_locus_core::Timestamp;
use agent_locus_net::Transport;

use crate::draft::Draft;
use crate::folder::{self, Folder};
use crate::records::Records;
use crate::{Error, Manifest, Update, safety};

/// A domain's records and documents, as they have been written.
pub struct Publication {
    records: Records,
    changed: Vec<PathBuf>,
    notes: Vec<String>,
}

impl Publication {
    /// Writes `records.zone` and `www/HOST/...` in `folder`, and signs as of `now`.
    ///
    /// Give it the same folder each time: it keeps earlier descriptors and public keys there, for the
    /// clients that still hold earlier records. Nothing is written if the manifest has a mistake.
    pub fn write(
        manifest: &Manifest,
        folder: impl AsRef<Path>,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let folder = Folder(folder.as_ref().into());
        let earlier_zone = folder::read(&folder.zone_path())?.unwrap_or_default();
        let earlier_zone = String::from_utf8_lossy(&earlier_zone);
        safety::check(manifest, &folder, &earlier_zone)?;

        let draft = Draft::of(manifest, &folder, &earlier_zone, now)?;
        let withdrawn = draft.withdrawn_cards()?;

        let files = draft.documents.iter().map(|it| (folder.path_of(&it.place), &it.bytes[..]));
        let zone = draft.records.zone_file();
        let mut changed = Vec::new();
        for (path, bytes) in files.chain([(folder.zone_path(), zone.as_bytes())]) {
            if folder::write(&path, bytes)? {
                changed.push(path);
            }
        }
        for path in withdrawn {
            fs::remove_file(&path).map_err(Error::file(&path))?;
            changed.push(path);
        }
        Ok(Self { records: draft.records, changed, notes: draft.notes })
    }

    /// The files that were written or removed. A file that was already right is not touched.
    pub fn changed_files(&self) -> &[PathBuf] {
        &self.changed
    }

    /// What the publisher should know, such as what a convention has no room for.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The changes that take the live records to these, as the DNS servers of `transport` see them.
    pub async fn update(&self, transport: &Transport) -> Result<Update, Error> {
        Update::against_live(&self.records, transport).await
    }
}

impl fmt::Debug for Publication {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Publication").field("changed", &self.changed).finish_non_exhaustive()
    }
}
