//! Pins as lines of text beside sled, which can lose records without a word.
//!
//! A line is a key in hex, a space and a record. They are spread over 256 files by the key's first byte,
//! so that a look-up reads little. A key's last line counts.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use agent_locus_core::Digest;
use agent_locus_core::store::PinSwap;
use bytes::Bytes;

use super::folder::{Folder, acquired, ignoring_absence};
use super::fork::Pass;

const MAX_FILE_BYTES: usize = 16 << 20;
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct PinFiles<'a>(pub(super) &'a Folder);

impl PinFiles<'_> {
    pub(super) fn get(&self, key: Digest) -> io::Result<Option<Bytes>> {
        let key = key.to_string();
        let mut text = read(self.file_of(&key))?;
        // A last line without its end may still be on its way.
        if !is_whole(&text)
            && let Ok(_lock) = self.lock()
        {
            text = read(self.file_of(&key))?;
        }
        Ok(record_in(&text, &key).map(Bytes::copy_from_slice))
    }

    pub(super) fn all(&self) -> io::Result<Vec<Bytes>> {
        let mut all = Vec::new();
        for byte in u8::MIN..=u8::MAX {
            let text = read(self.file_of(&format!("{byte:02x}")))?;
            all.extend(
                lines(&text).collect::<HashMap<_, _>>().into_values().map(Bytes::copy_from_slice),
            );
        }
        Ok(all)
    }

    pub(super) fn swap(&self, PinSwap { key, from, to, is_vital }: PinSwap) -> io::Result<bool> {
        let (key, _lock) = (key.to_string(), self.lock()?);
        let path = self.file_of(&key);
        let text = read(path.clone())?;
        if record_in(&text, &key) != from.as_deref() {
            return Ok(false);
        }
        if from.is_none() && text.len() + to.len() > MAX_FILE_BYTES {
            return Err(io::Error::new(io::ErrorKind::StorageFull, "it has no room for more pins"));
        }
        let line = |(key, record): (&[u8], &[u8])| [key, b" ", record, b"\n"].concat();
        let own = line((key.as_bytes(), &to));
        if from.is_none() && is_whole(&text) {
            let mut file = File::options().create(true).append(true).open(&path)?;
            file.write_all(&own)?;
            if is_vital {
                file.sync_data()?;
            }
        } else {
            let others = lines(&text).filter(|(other, _)| *other != key.as_bytes());
            let draft = path.with_extension("tmp");
            let mut file = File::create(&draft)?;
            file.write_all(&others.map(line).chain([own]).collect::<Vec<_>>().concat())?;
            file.sync_data()?;
            fs::rename(draft, &path)?;
        }
        // A new name lasts only once its folder has been written too.
        #[cfg(unix)]
        if is_vital && (text.is_empty() || from.is_some()) {
            File::open(self.0.pins())?.sync_all()?;
        }
        Ok(true)
    }

    fn file_of(&self, key: &str) -> PathBuf {
        self.0.pins().join(&key[..2])
    }

    /// Readers seldom need it. A stopped process must not hold a thread here for ever.
    fn lock(&self) -> io::Result<Lock> {
        let pass = loop {
            match Pass::take() {
                Some(pass) => break pass,
                None => std::thread::sleep(Duration::from_millis(1)),
            }
        };
        let (file, begun) = (self.0.pin_lock()?, Instant::now());
        while !acquired(file.try_lock())? {
            if begun.elapsed() > LOCK_PATIENCE {
                return Err(io::Error::new(
                    io::ErrorKind::TimedOut,
                    "another process holds its pins",
                ));
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(Lock { file, _pass: pass })
    }
}

struct Lock {
    file: File,
    _pass: Pass,
}

/// Closing would not do: a child that is being spawned holds a copy of the descriptor.
impl Drop for Lock {
    fn drop(&mut self) {
        _ = self.file.unlock();
    }
}

fn read(file: PathBuf) -> io::Result<Vec<u8>> {
    Ok(ignoring_absence(fs::read(file))?.unwrap_or_default())
}

fn is_whole(text: &[u8]) -> bool {
    text.last().is_none_or(|last| *last == b'\n')
}

fn record_in<'a>(text: &'a [u8], key: &str) -> Option<&'a [u8]> {
    lines(text).filter(|(own, _)| *own == key.as_bytes()).last().map(|(_, record)| record)
}

/// Each line's key and record. A line that was cut short still has its key, so its loss is noticed.
fn lines(text: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    text.split(|byte| *byte == b'\n').filter_map(|line| {
        let (key, record) = line.trim_ascii().split_at_checked(2 * Digest::LEN)?;
        Some((key, record.trim_ascii_start()))
    })
}
