//! The one file that says what a domain publishes.

mod entry;
mod file;

use std::collections::HashSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use agent_locus_core::Domain;
use agent_locus_net::Network;
use agent_locus_net::jose::{self, Algorithm, PrivateKey};
use agent_locus_search::support::dns_aid::index::MAX_ENTRIES;

pub(crate) use self::entry::Entry;
use self::file::{Source, Text};
use crate::{Error, probe};

const DEFAULT_TTL: u32 = 300;
const TTLS: RangeInclusive<u32> = 1..=24 * 3600;
/// With a label of 63 bytes before it, it is still a name.
const MAX_DOMAIN_BYTES: usize = 189;
const ED25519_KEY_BYTES: usize = 32;

/// A domain's agents and keys, read and checked.
pub struct Manifest {
    pub(crate) source: Source,
    pub(crate) domain: Domain,
    pub(crate) ttl: u32,
    pub(crate) key: Option<KeyFile>,
    pub(crate) next_key: Option<KeyFile>,
    pub(crate) aid_key: Option<String>,
    /// At least one. The first stands for the domain where a convention has room for only one.
    pub(crate) entries: Vec<Entry>,
}

pub(crate) struct KeyFile {
    pub(crate) path: PathBuf,
    pub(crate) key: PrivateKey,
}

impl Manifest {
    /// Reads the manifest at `path`, and the keys and cards that it names.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let source = Source::read(path.as_ref())?;
        let written = source.parse()?;

        let is_usable =
            |it: &Domain| is_host_name(it.as_str()) && it.as_str().len() <= MAX_DOMAIN_BYTES;
        let domain =
            written.domain.get_ref().trim().parse().ok().filter(is_usable).ok_or_else(|| {
                source.mistake(&written.domain, "domain must be a name such as example.com")
            })?;
        if let Some(ttl) = written.ttl.as_ref().filter(|ttl| !TTLS.contains(ttl.get_ref())) {
            return Err(source.mistake(ttl, "ttl must be from 1 to 86400 seconds"));
        }
        let is_aid_key = |key: &Text| {
            let bytes = jose::decode(key.get_ref()).filter(|it| it.len() == ED25519_KEY_BYTES);
            bytes.is_some_and(|bytes| jose::encode(bytes) == *key.get_ref())
        };
        if let Some(key) = written.aid_key.as_ref().filter(|key| !is_aid_key(key)) {
            let reason = "aid_key must be an Ed25519 public key: 32 bytes in unpadded base64url";
            return Err(source.mistake(key, reason));
        }
        if let (None, Some(next_key)) = (&written.key, &written.next_key) {
            return Err(source.mistake(next_key, "next_key needs a key to take over from"));
        }
        if let Some(surplus) = written.agents.get(MAX_ENTRIES) {
            let reason = format!("clients read only {MAX_ENTRIES} agents of a domain");
            return Err(source.mistake(&surplus.name, reason));
        }
        if written.agents.is_empty() {
            return Err(source.mistake_at(0, "it needs at least one [[agents]] table"));
        }

        let mut names = HashSet::new();
        let mut entries = Vec::new();
        for agent in &written.agents {
            let entry = Entry::read(agent, &source)?;
            if !names.insert(entry.agent.name.clone()) {
                return Err(source.mistake(&agent.name, "an earlier agent has the same name"));
            }
            entries.push(entry);
        }
        Ok(Self {
            domain,
            ttl: written.ttl.map_or(DEFAULT_TTL, toml::Spanned::into_inner),
            key: written.key.map(|it| KeyFile::read(&it, &source)).transpose()?,
            next_key: written.next_key.map(|it| KeyFile::read(&it, &source)).transpose()?,
            aid_key: written.aid_key.map(Text::into_inner),
            entries,
            source,
        })
    }

    /// Asks the running server of each agent that has no capabilities what it offers.
    ///
    /// A server that cannot tell is an error, so that an outage never publishes an empty list.
    pub async fn probe(&mut self, network: &Network) -> Result<(), Error> {
        probe::fill_in(&mut self.entries, network)
            .await
            .map_err(|(offset, reason)| self.source.mistake_at(offset, reason))
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &KeyFile> {
        self.key.iter().chain(&self.next_key)
    }
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manifest").field("domain", &self.domain).finish_non_exhaustive()
    }
}

impl KeyFile {
    fn read(value: &Text, source: &Source) -> Result<Self, Error> {
        let (path, bytes) = source.file_named(value)?;
        let unusable = |why: &dyn fmt::Display| {
            source.mistake(value, format!("{} {why}; `locus keygen` makes one", path.display()))
        };
        let text = agent_locus_net::parse::decode(&bytes);
        let key = PrivateKey::from_pem(text.as_bytes()).map_err(|why| unusable(&why))?;
        if key.algorithm() != Algorithm::Es256 {
            return Err(unusable(&"is not a P-256 key, and DNS-AID allows no other"));
        }
        Ok(Self { path, key })
    }
}

/// Whether a public certificate can name it, and a zone file can hold it as it is.
fn is_host_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-".contains(&byte);
    name.contains('.') && name.bytes().all(is_plain) && name.parse::<Domain>().is_ok()
}
