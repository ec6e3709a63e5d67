//! The zones whose keys are trusted without a word from their parents.

use std::collections::BTreeMap;

use hickory_resolver::proto::dnssec::TrustAnchors;
use hickory_resolver::proto::dnssec::rdata::{DNSKEY, DS};
use hickory_resolver::proto::rr::Name;

use super::anchor_file::{digest_of, parse};
use super::delegation::is_usable;
use super::shown;

pub(super) struct Anchors(BTreeMap<Name, Vec<DS>>);

impl Anchors {
    /// With no `files`, the root's keys as hickory knows them.
    pub(super) fn new(files: &[Vec<u8>]) -> Result<Self, String> {
        let mut zones = BTreeMap::<_, Vec<_>>::new();
        for file in files {
            for (zone, digest) in parse(file)? {
                zones.entry(zone).or_default().push(digest);
            }
        }
        if files.is_empty() {
            let (root, known) = (Name::root(), TrustAnchors::default());
            let keys = (0..).map_while(|index| known.get(index)).map(|it| DNSKEY::from_key(it));
            let digests = keys.map(|key| digest_of(&root, &key)).collect::<Result<_, _>>()?;
            zones.insert(root, digests);
        }
        match zones.iter().find(|(_, digests)| !digests.iter().any(is_usable)) {
            Some((zone, _)) => Err(format!("no algorithm given for {} is supported", shown(zone))),
            None => Ok(Self(zones)),
        }
    }

    /// The closest anchor at or above `name`.
    pub(super) fn above(&self, name: &Name) -> Option<(&Name, &[DS])> {
        // In DNS order a zone comes before those beneath it.
        let (zone, digests) = self.0.iter().rfind(|(zone, _)| zone.zone_of(name))?;
        Some((zone, digests))
    }
}
