//! Noticing that the files behind a configuration have changed.
//!
//! Their contents are compared. That sees through renames and swapped symbolic links, works on any
//! file system, and ignores a file that was only touched.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use agent_locus::{Digest, printable};

use crate::Error;

/// What some files held at one time.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Snapshot(BTreeMap<PathBuf, Content>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Unreadable,
    /// Such as a pipe, which can be read only once, and may block whoever opens it.
    NotAFile,
    Blank,
    Text(Digest),
}

impl Content {
    fn of(path: &Path) -> Self {
        if path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()) {
            return Self::NotAFile;
        }
        // An editor may save an empty text as a byte order mark and a line end, in UTF-8 or UTF-16.
        let is_blank = |bytes: &[u8]| bytes.iter().all(|byte| !byte.is_ascii_graphic());
        match fs::read(path) {
            Ok(bytes) if is_blank(&bytes) => Self::Blank,
            Ok(bytes) => Self::Text(Digest::of([bytes])),
            Err(_) => Self::Unreadable,
        }
    }
}

impl Snapshot {
    /// Adds the files among `paths` that it does not have yet, as they are now.
    pub(super) fn add(&mut self, paths: &[PathBuf]) {
        for path in paths {
            self.0.entry(path.clone()).or_insert_with(|| Content::of(path));
        }
    }

    pub(super) fn keep_only(&mut self, paths: &[PathBuf]) {
        self.0.retain(|path, _| paths.contains(path));
    }

    pub(super) fn without(&self, left_out: Option<&Path>) -> Self {
        let mut rest = self.clone();
        rest.0.retain(|path, _| Some(path.as_path()) != left_out);
        rest
    }

    /// The same files, as they are now.
    pub(super) fn retake(&self) -> Self {
        Self(self.0.keys().map(|path| (path.clone(), Content::of(path))).collect())
    }

    pub(super) fn paths(&self) -> Vec<PathBuf> {
        self.0.keys().cloned().collect()
    }

    pub(super) fn check_can_be_read_again(&self) -> Result<(), Error> {
        match self.0.iter().find(|(_, content)| **content == Content::NotAFile) {
            Some((path, _)) => {
                Err(unusable(path, "is not a regular file, so it is read only once"))
            }
            None => Ok(()),
        }
    }

    /// Refuses a file that has lost all that it had in `earlier`, as it does while it is being written.
    pub(super) fn check_none_emptied(&self, earlier: &Self) -> Result<(), Error> {
        for (path, content) in &self.0 {
            match (earlier.0.get(path), content) {
                (Some(Content::Text(_)), Content::Blank) => return Err(unusable(path, "is empty")),
                (Some(Content::Text(_)), Content::Unreadable) => {
                    return Err(unusable(path, "is missing, or cannot be read"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn unusable(path: &Path, fault: &str) -> Error {
    Error::Config(format!("{} {fault}", printable(&path.to_string_lossy())))
}
