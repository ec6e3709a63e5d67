//! The files beside sled: the format marker, the locks and the journal.

use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read as _};
use std::path::PathBuf;

use agent_locus_core::store::{Changes, Generation, Journal, StoreError};

use crate::persist::{FORMAT_VERSION, decode, encode};

/// Enough for sled to write a snapshot and a few segments.
const WORKING_ROOM: u64 = 4 << 20;

#[derive(Debug)]
pub(super) struct Folder(PathBuf);

impl Folder {
    pub(super) fn new(path: PathBuf) -> Self {
        // The process may change its directory later.
        Self(std::path::absolute(&path).unwrap_or(path))
    }

    pub(super) fn sled(&self) -> PathBuf {
        self.0.join("sled")
    }

    pub(super) fn pins(&self) -> PathBuf {
        self.0.join("pins")
    }

    pub(super) fn is_used(&self) -> io::Result<bool> {
        Ok(self.sled().try_exists()? || self.0.join("format").try_exists()?)
    }

    pub(super) fn unavailable(&self, cause: impl Display) -> StoreError {
        StoreError::Unavailable(format!("{}: {cause}", self.0.display()))
    }

    pub(super) fn busy(&self) -> StoreError {
        StoreError::Busy(self.0.display().to_string())
    }

    /// Held for the length of a turn.
    pub(super) fn turn_lock(&self) -> io::Result<File> {
        self.lock_file("turn.lock")
    }

    /// Held, shared, by those who wait for a turn.
    pub(super) fn waiting_lock(&self) -> io::Result<File> {
        self.lock_file("waiting.lock")
    }

    /// Held while pins are changed.
    pub(super) fn pin_lock(&self) -> io::Result<File> {
        self.lock_file("pins/lock")
    }

    fn lock_file(&self, name: &str) -> io::Result<File> {
        let path = self.0.join(name);
        let open = || File::options().create(true).truncate(false).write(true).open(&path);
        if let Some(file) = ignoring_absence(open())? {
            return Ok(file);
        }
        let mut folders = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(path.parent().unwrap_or(&self.0))?;
        open()
    }

    /// Marks a new store with our format, and refuses one in any other. It is not damaged, so it is left alone.
    pub(super) fn claim_format(&self) -> io::Result<()> {
        match self
            .read("format")?
            .map(|marker| String::from_utf8_lossy(&marker).trim().parse::<u32>())
        {
            Some(Ok(version)) if version == u32::from(FORMAT_VERSION) => Ok(()),
            Some(Ok(version)) => Err(io::Error::other(format!(
                "it is in format {version}, and this version reads format {FORMAT_VERSION}"
            ))),
            Some(Err(_)) | None => self.replace("format", format!("{FORMAT_VERSION}\n").as_bytes()),
        }
    }

    /// Usually reads eight bytes: the file begins with its generation.
    pub(super) fn changes(&self, seen: Option<Generation>) -> io::Result<Changes> {
        let mut head = [0; 8];
        let is_current = File::open(self.0.join("journal"))
            .and_then(|mut file| file.read_exact(&mut head))
            .is_ok()
            && seen.is_none_or(|seen| seen.0 == u64::from_be_bytes(head));
        match is_current {
            true => Ok(Changes {
                generation: Generation(u64::from_be_bytes(head)),
                ..Changes::default()
            }),
            false => Ok(self.read_journal()?.changes(seen)),
        }
    }

    /// A journal that has lost its entries tells everyone who is behind to read everything again.
    pub(super) fn read_journal(&self) -> io::Result<Journal> {
        let bytes = self.read("journal")?.unwrap_or_default();
        let Some((generation, journal)) = bytes.split_first_chunk() else {
            return Ok(Journal::default());
        };
        Ok(decode(journal)
            .unwrap_or_else(|_| Journal::starting_at(Generation(u64::from_be_bytes(*generation)))))
    }

    pub(super) fn write_journal(&self, journal: &Journal) -> io::Result<()> {
        let generation = journal.changes(None).generation.0.to_be_bytes();
        self.replace(
            "journal",
            &[&generation[..], &encode(journal).map_err(io::Error::other)?].concat(),
        )
    }

    /// Keeps sled's files for whoever wants to look, in place of the last damaged ones.
    ///
    /// sled fails on a full disk much as it does on damage, so the disk has to show that it has room.
    pub(super) fn move_sled_aside(&self) -> io::Result<PathBuf> {
        self.check_room(0)?;
        let aside = self.0.join("damaged");
        ignoring_absence(fs::remove_dir_all(&aside))?;
        fs::rename(self.sled(), &aside)?;
        Ok(aside)
    }

    /// sled can hang for good once a write has failed for want of space, so it is never let get that far.
    pub(super) fn check_room(&self, to_write: usize) -> io::Result<()> {
        match fs4::available_space(&self.0)? >= WORKING_ROOM + 4 * to_write as u64 {
            true => Ok(()),
            false => Err(io::Error::new(ErrorKind::StorageFull, "its disk is full")),
        }
    }

    fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        ignoring_absence(fs::read(self.0.join(name)))
    }

    /// Readers take no lock, so they must never see half a file.
    fn replace(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let draft = self.0.join(name).with_extension("tmp");
        fs::write(&draft, bytes)?;
        fs::rename(draft, self.0.join(name))
    }
}

pub(super) fn ignoring_absence<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Whether the lock was had.
pub(super) fn acquired(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
