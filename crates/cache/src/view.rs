//! Whose answers these are.

use agent_locus_core::store::{Key, Kind, Region};
use agent_locus_core::{Digest, QueryKey};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// A tenant and the settings that change its answers. It is part of every key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct View {
    /// The tenant's name. The default tenant's is empty.
    pub scope: SmolStr,
    /// A digest of the DNS servers, allowances and whatever else makes one answer differ from another.
    pub settings: Digest,
}

impl View {
    pub(crate) fn scope_digest(scope: &str) -> Digest {
        Digest::of([scope])
    }

    pub(crate) fn region(&self, target: Digest) -> Region {
        Region { scope: Some(Self::scope_digest(&self.scope)), target: Some(target) }
    }

    pub(crate) fn skill_key(&self, query: &QueryKey) -> Key {
        self.key(Kind::Skill, query.target, &[query.filters.as_ref()])
    }

    pub(crate) fn health_key(&self, target: Digest) -> Key {
        self.key(Kind::Health, target, &[])
    }

    pub(crate) fn key(&self, kind: Kind, target: Digest, name: &[&[u8]]) -> Key {
        let name = Digest::of([self.settings.as_ref()].iter().chain(name));
        Key { kind, scope: Self::scope_digest(&self.scope), target, name }
    }
}
