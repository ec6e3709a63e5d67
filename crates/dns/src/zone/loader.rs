//! Reading the zone files, at the start and whenever they have changed. All of it blocks.

use std::fs::{self, File};
use std::io::Read as _;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hickory_resolver::proto::rr::Record;

use super::Zones;
use super::file::{self, Entry};
use crate::{Error, ZoneFile};

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_FILES: usize = 1024;
const MAX_INCLUDE_DEPTH: usize = 8;

/// When a file was changed, and its size. `None` if it is missing.
type Version = Option<(SystemTime, u64)>;

pub(crate) struct ZoneLoader {
    files: Vec<ZoneFile>,
    /// Each file of the last attempt, with those that were included.
    attempted: Vec<(PathBuf, Version)>,
    /// A change that has been seen once, and may not be complete.
    unsettled: Option<Vec<Version>>,
}

impl ZoneLoader {
    pub(crate) fn new(files: Vec<ZoneFile>) -> Self {
        Self { files, attempted: Vec::new(), unsettled: None }
    }

    pub(crate) fn has_files(&self) -> bool {
        !self.files.is_empty()
    }

    pub(crate) fn load(&mut self) -> Result<Zones, Error> {
        self.attempted.clear();
        let mut records = Vec::new();
        for ZoneFile { path, origin } in self.files.clone() {
            let before = records.len();
            self.read(&path, origin.as_ref().map(|it| it.as_str()), 0, &mut records)?;
            if records.len() == before {
                return Err(Error::Zone { path, reason: "it has no records".into() });
            }
        }
        let zones = Zones::new(records);
        match zones.conflict() {
            Some(name) => Err(Error::Alias(name.to_ascii())),
            None => Ok(zones),
        }
    }

    /// Loads again if the files have changed, and have then stayed the same since the last poll.
    pub(crate) fn poll(&mut self) -> Option<Result<Zones, Error>> {
        let now: Vec<_> = self.attempted.iter().map(|(path, _)| version_of(path)).collect();
        if self.attempted.iter().map(|(_, version)| version).eq(&now) {
            return None;
        }
        let is_settled = self.unsettled.as_ref() == Some(&now);
        self.unsettled = Some(now);
        is_settled.then(|| self.load())
    }

    fn read(
        &mut self,
        path: &Path,
        origin: Option<&str>,
        depth: usize,
        records: &mut Vec<Record>,
    ) -> Result<(), Error> {
        let invalid = |reason: String| Error::Zone { path: path.into(), reason };
        if depth > MAX_INCLUDE_DEPTH || self.attempted.len() >= MAX_FILES {
            return Err(invalid("its $INCLUDE lines loop, or there are too many".into()));
        }
        self.attempted.push((path.into(), version_of(path)));
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| invalid(error.to_string()))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(invalid(format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20)));
        }
        for entry in file::parse(&bytes, origin).map_err(invalid)? {
            match entry {
                Entry::Record(record) => records.push(*record),
                Entry::Include { path: included, origin } => {
                    self.read(
                        &path.with_file_name("").join(included),
                        origin.as_deref(),
                        depth + 1,
                        records,
                    )?;
                }
            }
        }
        Ok(())
    }
}

fn version_of(path: &Path) -> Version {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
