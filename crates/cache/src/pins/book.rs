//! One tenant's pins for one target, and what an answer does to them. No I/O.

use std::collections::BTreeMap;

use agent_locus_core::{Digest, Problem, ProblemKind, Target, Timestamp};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::fingerprint::{Fingerprint, Loss, Showing, Verdict};

const FORMAT: u32 = 1;
/// As many as a DNS-AID index and a catalog can list together.
const MAX_SUBJECTS: usize = 8192;
const MAX_SUBJECT_BYTES: usize = 256;

/// What a publisher showed of itself before, and has to go on showing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pin {
    /// The tenant. The default tenant's name is empty.
    pub scope: SmolStr,
    /// Whose it is.
    pub target: Target,
    /// `aid`, or a source and its item, such as `dns-aid/billing`.
    pub subject: SmolStr,
    /// What is pinned.
    pub pinned: Fingerprint,
    /// Since when.
    pub since: Timestamp,
    /// The downgrade that was last seen in its place. Accepting pins exactly this.
    pub offered: Option<Fingerprint>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Book {
    format: u32,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub(super) view: SmolStr,
    scope: SmolStr,
    target: Target,
    /// By a digest of the subject, whose name may be private.
    entries: BTreeMap<Digest, Entry>,
    /// Its record could not be read, so anything may have been pinned.
    #[serde(skip)]
    is_lost: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Entry {
    subject: SmolStr,
    pinned: Fingerprint,
    since: Timestamp,
    /// When the subject was first pinned, and how often that has changed since.
    first_seen: Timestamp,
    revision: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    offered: Option<Fingerprint>,
}

impl Book {
    pub(super) fn open(view: &str, scope: &str, target: &Target, record: Option<&[u8]>) -> Self {
        record.and_then(Self::read).unwrap_or_else(|| Self {
            format: FORMAT,
            view: view.into(),
            scope: scope.into(),
            target: target.clone(),
            entries: BTreeMap::new(),
            is_lost: record.is_some(),
        })
    }

    /// A record is a checksum, a space, and JSON.
    pub(super) fn read(record: &[u8]) -> Option<Self> {
        let (checksum, json) = str::from_utf8(record).ok()?.split_once(' ')?;
        let is_intact = u32::from_str_radix(checksum, 16) == Ok(crc32fast::hash(json.as_bytes()));
        serde_json::from_str(json).ok().filter(|book: &Self| is_intact && book.format == FORMAT)
    }

    pub(super) fn record(&self) -> Option<Bytes> {
        let json = serde_json::to_string(self).ok()?;
        Some(format!("{:08x} {json}", crc32fast::hash(json.as_bytes())).into())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Adds what a store has missed in an outage, or lost. What was first seen during an outage never
    /// replaces what the store had.
    pub(super) fn join(&mut self, own: Self) {
        for (name, own) in own.entries.into_iter().filter(|_| !self.is_lost) {
            let is_current = |stored: &Entry| {
                stored.first_seen != own.first_seen || stored.revision >= own.revision
            };
            if !self.entries.get(&name).is_some_and(is_current) {
                self.entries.insert(name, own);
            }
        }
    }

    pub(super) fn has_keys(&self) -> bool {
        self.entries.values().any(|entry| !entry.pinned.keys.is_empty())
    }

    pub(super) fn judge(&mut self, showing: &Showing, now: Timestamp) -> Verdict {
        if self.is_lost {
            let what = "the target's pins are damaged, or in a newer format";
            return Verdict::Fails(showing.downgrade(what, &self.target));
        }
        let (name, offered) = (Digest::of([showing.subject.as_str()]), &showing.fingerprint);
        let Some(entry) = self.entries.get_mut(&name) else { return self.add(name, showing, now) };
        // The operator's own keys outrank whatever was pinned.
        if offered.is_by_operator() {
            return Verdict::Passes;
        }
        let Some(loss) = entry.pinned.loss_in(offered) else {
            if showing.is_whole {
                // A signer that is missing from a list for a while is no stranger when it returns.
                let keys = &entry.pinned.keys | &offered.keys;
                entry.pin(Fingerprint { keys, ..offered.clone() }, now);
            }
            return Verdict::Passes;
        };

        // TLS says no less about a record without a key than unsigned DNS did.
        if loss == Loss::Channel && entry.pinned.keys.is_empty() {
            return Verdict::Passes;
        }
        if showing.is_whole {
            entry.offered = Some(offered.clone());
        }
        let what = format!("{loss}: from {} to {offered}", entry.pinned);
        Verdict::Fails(showing.downgrade(what, &self.target))
    }

    fn add(&mut self, name: Digest, showing: &Showing, now: Timestamp) -> Verdict {
        let Showing { subject, fingerprint, .. } = showing;
        if !showing.is_whole || (fingerprint.keys.is_empty() && fingerprint.version <= 1) {
            return Verdict::Passes;
        }
        if self.entries.len() >= MAX_SUBJECTS {
            let message = format!("it is not pinned: the target has {MAX_SUBJECTS} pins already");
            return Verdict::Remarked(Problem::new(ProblemKind::TooLarge, message).about(subject));
        }
        let subject = if showing.is_public { subject.trim_end_matches('/') } else { "(private)" };
        let subject = subject[..subject.floor_char_boundary(MAX_SUBJECT_BYTES)].into();
        self.entries.insert(name, Entry::new(subject, fingerprint.clone(), now));
        Verdict::Passes
    }

    /// Returns the pins that have been replaced.
    pub(super) fn accept(&mut self, now: Timestamp) -> Vec<Pin> {
        if std::mem::take(&mut self.is_lost) {
            let lost = Entry::new("(unreadable)".into(), Fingerprint::default(), now);
            return vec![self.shown(&lost)];
        }
        let replaced = self.pins().filter(|pin| pin.offered.is_some()).collect();
        for entry in self.entries.values_mut() {
            entry.offered.take().into_iter().for_each(|offered| entry.pin(offered, now));
        }
        replaced
    }

    pub(super) fn pins(&self) -> impl Iterator<Item = Pin> {
        self.entries.values().map(|entry| self.shown(entry))
    }

    fn shown(&self, entry: &Entry) -> Pin {
        let Entry { subject, pinned, since, offered, .. } = entry.clone();
        Pin {
            scope: self.scope.clone(),
            target: self.target.clone(),
            subject,
            pinned,
            since,
            offered,
        }
    }
}

impl Entry {
    fn new(subject: SmolStr, pinned: Fingerprint, now: Timestamp) -> Self {
        Self { subject, pinned, since: now, first_seen: now, revision: 0, offered: None }
    }

    fn pin(&mut self, fingerprint: Fingerprint, now: Timestamp) {
        self.offered = None;
        if self.pinned != fingerprint {
            (self.pinned, self.since) = (fingerprint, now);
            self.revision = self.revision.saturating_add(1);
        }
    }
}
