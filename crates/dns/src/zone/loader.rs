//! Reading the zone files, at the start and whenever they have changed. All of it blocks.

use std::fs::{self, File};
use std::io::Read as _;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hickory_resolver::proto::rr::{Record, RecordType};

use super::Zones;
use super::file::{self, Defaults, Entry};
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
            let origin = origin.map(|it| it.to_string());
            let mut own = Vec::new();
            self.read(&path, &Defaults { origin, ..Defaults::default() }, 0, &mut own)?;
            match within_zone(own, &path) {
                Ok(own) => records.extend(own),
                Err(reason) => return Err(Error::Zone { path, reason }),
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
        defaults: &Defaults,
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
        for entry in file::parse(&bytes, defaults).map_err(invalid)? {
            match entry {
                Entry::Record(record) => records.push(*record),
                Entry::Include { path: included, defaults } => {
                    self.read(
                        &path.with_file_name("").join(included),
                        &defaults,
                        depth + 1,
                        records,
                    )?;
                }
            }
        }
        Ok(())
    }
}

/// Those of one file's records that are served. As in BIND, they are the ones beneath its SOA record.
fn within_zone(mut records: Vec<Record>, path: &Path) -> Result<Vec<Record>, String> {
    if records.is_empty() {
        return Err("it has no records".into());
    }
    let Some(soa) = records.iter().find(|it| it.record_type() == RecordType::SOA) else {
        return match records.iter().find(|it| it.name.is_wildcard()) {
            Some(it) => Err(format!("the wildcard {} needs an SOA record", it.name.to_ascii())),
            None => Ok(records),
        };
    };
    let apex = soa.name.clone();
    records.retain(|record| {
        let is_within = apex.zone_of(&record.name);
        if !is_within {
            let name = record.name.to_ascii();
            tracing::warn!("{}: {name} is outside the zone, and is ignored", path.display());
        }
        is_within
    });
    Ok(records)
}

fn version_of(path: &Path) -> Version {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
