//! Setting a [`Locus`] up.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_cache::{Export, Hub, HubSettings, SledStore};
use agent_locus_core::store::Store;
use agent_locus_core::{Allowance, Clock, Source, SystemClock};
pub use agent_locus_search::DnsServer;
use agent_locus_search::{
    AidPolicy, ConfiguredAgent, Credential, NetworkSettings, Prefix, Proxy, SetupError, Transport,
};

use crate::process::{Memory, Process};
use crate::search::SearchSettings;
use crate::{Error, Locus, Scope};

const LONGEST_WALK_BUDGET: Duration = Duration::from_secs(60 * 60);

/// Sets a [`Locus`] up. The defaults are memory only, the system's DNS, and public HTTPS alone.
#[must_use]
pub struct Builder {
    scope: Scope,
    view_name: String,
    backing: Backing,
    store_bytes: Option<u64>,
    network: NetworkSettings,
    sources: Vec<Arc<dyn Source>>,
    has_default_sources: bool,
    sends_hints: bool,
    clock: Arc<dyn Clock>,
    walk_budget: Duration,
    memory: Memory,
    scope_memory: Memory,
    max_scopes: usize,
    pub(crate) search: SearchSettings,
}

enum Backing {
    None,
    Folder(PathBuf),
    Custom(Arc<dyn Store>),
    Seed(PathBuf),
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            scope: Scope::unnamed(),
            view_name: String::new(),
            backing: Backing::None,
            store_bytes: None,
            network: NetworkSettings::default(),
            sources: Vec::new(),
            has_default_sources: true,
            sends_hints: false,
            clock: Arc::new(SystemClock),
            walk_budget: Duration::from_secs(10),
            memory: Memory { warm_bytes: 64 << 20, hot_bytes: 256 << 20 },
            scope_memory: Memory { warm_bytes: 8 << 20, hot_bytes: 8 << 20 },
            max_scopes: 1024,
            search: SearchSettings::default(),
        }
    }
}

impl Builder {
    /// Keeps answers and skills in `folder`, which other processes may share. With the feature `redis`,
    /// it may be a `redis://` or `rediss://` URL, which other hosts may share too.
    ///
    /// If it cannot be used, that is a warning and a [`Problem`](crate::Problem), and discovery goes on.
    pub fn store(self, folder: impl Into<PathBuf>) -> Self {
        Self { backing: Backing::Folder(folder.into()), ..self }
    }

    /// Keeps answers and skills in a store of your own.
    pub fn store_with(self, store: impl Store) -> Self {
        Self { backing: Backing::Custom(Arc::new(store)), ..self }
    }

    /// Keeps everything in memory only.
    pub fn no_store(self) -> Self {
        Self { backing: Backing::None, ..self }
    }

    /// In place of a store, starts with the skills in an [`Export`] file and writes nothing.
    /// This is for a read-only file system.
    pub fn seed(self, export: impl Into<PathBuf>) -> Self {
        Self { backing: Backing::Seed(export.into()), ..self }
    }

    /// Limits the records in the [`store`](Self::store) folder. The default is 1 GiB.
    pub fn store_bytes(self, bytes: u64) -> Self {
        Self { store_bytes: Some(bytes), ..self }
    }

    /// Names the tenant that the handle is for. It then shares stored answers with [`Locus::scoped`]
    /// handles of the same name and allowances.
    pub fn scope(mut self, name: impl Into<String>) -> Self {
        self.scope.name = name.into();
        self
    }

    /// Names the network that this host sees. Hosts share answers and pins only under one name, so name
    /// each side of split-horizon DNS.
    pub fn view(self, name: impl Into<String>) -> Self {
        Self { view_name: name.into(), ..self }
    }

    /// Permits something that is not public HTTPS. Scoped handles do not inherit it.
    pub fn allow(self, allowance: Allowance) -> Self {
        Self { scope: self.scope.allow(allowance), ..self }
    }

    /// Adds an agent that needs no discovery. The origins that it names are allowed for it, and not
    /// for what publishers name. Scoped handles do not inherit it.
    pub fn agent(self, agent: ConfiguredAgent) -> Self {
        Self { scope: self.scope.agent(agent), ..self }
    }

    /// Uses `credential` for every request under `prefix`. Scoped handles do not inherit it.
    pub fn credential(self, prefix: Prefix, credential: Credential) -> Self {
        Self { scope: self.scope.credential(prefix, credential), ..self }
    }

    /// Sends every HTTP request through `proxy`. `HTTP_PROXY` and its like are never read.
    ///
    /// The proxy finds the hosts' addresses, so it is for the proxy to refuse a name that stands for
    /// a private one. Schemes, IP literals and `localhost` are still checked here.
    pub fn proxy(mut self, proxy: Proxy) -> Self {
        self.network.proxy = Some(proxy);
        self
    }

    /// Asks this DNS server in place of the system's. Several may be given, best first.
    pub fn dns(mut self, server: impl Into<DnsServer>) -> Self {
        self.network.dns_servers.push(server.into());
        self
    }

    /// Trusts the certificates in `pem` as well as the system's.
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.network.root_certificates.push(pem.into());
        self
    }

    /// Validates every DNS answer, and refuses bogus ones. Otherwise only a query whose
    /// [`min_trust`](crate::Query::min_trust) asks for DNSSEC is validated.
    pub fn dnssec(mut self, validates: bool) -> Self {
        self.network.trust.validates_dnssec = validates;
        self
    }

    /// Validates DNSSEC from the DNSKEY or DS records in `zone_file`, in place of the root's keys.
    pub fn trust_anchor(mut self, zone_file: impl Into<Vec<u8>>) -> Self {
        self.network.trust.trust_anchors.push(zone_file.into());
        self
    }

    /// Takes the resolver's AD bit in place of validating DNSSEC here. Whoever can forge that
    /// resolver's replies can forge the bit, so it should be on this host, or asked over TLS.
    pub fn trust_resolver(mut self, trusts: bool) -> Self {
        self.network.trust.trusts_resolver = trusts;
        self
    }

    /// Sets what is demanded of AID records.
    pub fn aid_policy(mut self, policy: AidPolicy) -> Self {
        self.network.trust.aid = policy;
        self
    }

    /// Trusts the keys in `jwks` to sign any A2A card, as well as a publisher's own.
    pub fn card_keys(mut self, jwks: impl Into<Vec<u8>>) -> Self {
        self.network.trust.card_keys.push(jwks.into());
        self
    }

    /// Dials `port` wherever a URL means 443, so that tests need no root to run a server.
    pub fn https_port(mut self, port: u16) -> Self {
        self.network.https_port = Some(port);
        self
    }

    /// Sends each query's hint with its DNS questions. Every hop can read it, so it is off by default.
    pub fn send_hints(self, sends_hints: bool) -> Self {
        Self { sends_hints, ..self }
    }

    /// Adds a source. Within its stage, it ranks after the built-in ones and those added before it.
    pub fn source(mut self, source: impl Source) -> Self {
        self.sources.push(Arc::new(source));
        self
    }

    /// Leaves out the built-in sources.
    pub fn without_default_sources(self) -> Self {
        Self { has_default_sources: false, ..self }
    }

    /// Judges every expiry on `clock`. With a [`ManualClock`](crate::ManualClock) and
    /// [`Locus::maintain`], a test covers days without sleeping.
    pub fn clock(self, clock: impl Clock) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Limits the time that one source may take over one target. The default is 10 seconds.
    pub fn walk_budget(self, walk_budget: Duration) -> Self {
        Self { walk_budget, ..self }
    }

    /// Limits the memory for warm answers. The default is 64 MiB.
    pub fn warm_bytes(mut self, bytes: u64) -> Self {
        self.memory.warm_bytes = bytes;
        self
    }

    /// Limits the memory for skills. The default is 256 MiB.
    pub fn hot_bytes(mut self, bytes: u64) -> Self {
        self.memory.hot_bytes = bytes;
        self
    }

    /// Limits the memory of each [`Locus::scoped`] tenant, half for each tier. The default is 16 MiB.
    pub fn scope_bytes(self, bytes: u64) -> Self {
        Self { scope_memory: Memory { warm_bytes: bytes / 2, hot_bytes: bytes / 2 }, ..self }
    }

    /// Limits how many [`Locus::scoped`] tenants are in memory at once. The default is 1,024.
    pub fn max_scopes(self, max_scopes: usize) -> Self {
        Self { max_scopes, ..self }
    }

    /// Builds the handle. This needs no runtime and no network, and reads no file but a seed.
    pub fn build(self) -> Result<Locus, Error> {
        if self.walk_budget.is_zero() || self.walk_budget > LONGEST_WALK_BUDGET {
            return Err(Error::setting(
                "walk budget",
                "it must be more than zero and at most an hour",
            ));
        }
        self.scope.check()?;
        let (store, seed) = self.backing.open(self.store_bytes, &self.network)?;
        let process = Process {
            hub: Hub::new(HubSettings {
                clock: Arc::clone(&self.clock),
                store,
                walk_budget: self.walk_budget,
                view_name: self.view_name.clone(),
            }),
            transport: Transport::new(self.network.clone())?,
            network: self.network,
            view_name: self.view_name,
            sources: self.sources,
            has_default_sources: self.has_default_sources,
            sends_hints: self.sends_hints,
            scope_memory: self.scope_memory,
            max_scopes: self.max_scopes,
            clock: self.clock,
            search: self.search,
            seed: seed.into(),
            tenancies: Default::default(),
        };
        let tenancy = process.open_first(self.scope, self.memory);
        let mut ids = HashSet::new();
        if let Some(id) = tenancy.cache.sources().find(|id| !ids.insert(*id)) {
            return Err(Error::setting("sources", format!("two are called \"{id}\"")));
        }
        Ok(Locus { tenancy, process: Arc::new(process) })
    }
}

impl From<SetupError> for Error {
    fn from(error: SetupError) -> Self {
        Self::setting("setup", error)
    }
}

impl Backing {
    fn open(
        self,
        store_bytes: Option<u64>,
        network: &NetworkSettings,
    ) -> Result<(Option<Arc<dyn Store>>, Export), Error> {
        let store: Arc<dyn Store> = match self {
            Self::None => return Ok((None, Export::default())),
            Self::Seed(file) => {
                let unusable = |cause: &dyn std::fmt::Display| {
                    Error::setting("seed", format!("{}: {cause}", file.display()))
                };
                let bytes = std::fs::read(&file).map_err(|error| unusable(&error))?;
                return Ok((None, Export::parse(&bytes).map_err(|error| unusable(&error))?));
            }
            Self::Folder(url) if url.to_string_lossy().contains("://") => {
                server(&url.to_string_lossy(), network)?
            }
            Self::Folder(folder) if folder.as_os_str().is_empty() => {
                return Err(Error::setting("store", "it must be the path of a folder"));
            }
            Self::Folder(folder) => {
                Arc::new(store_bytes.into_iter().fold(SledStore::new(folder), SledStore::capacity))
            }
            Self::Custom(store) => store,
        };
        Ok((Some(store), Export::default()))
    }
}

#[cfg(feature = "redis")]
fn server(url: &str, network: &NetworkSettings) -> Result<Arc<dyn Store>, Error> {
    let roots = network.root_certificates.join(&b'\n');
    let store = crate::store::RedisStore::new(url, Some(&roots[..]).filter(|pem| !pem.is_empty()));
    Ok(Arc::new(store.map_err(|error| Error::setting("store", error))?))
}

#[cfg(not(feature = "redis"))]
fn server(_: &str, _: &NetworkSettings) -> Result<Arc<dyn Store>, Error> {
    Err(Error::setting("store", "it must be the path of a folder; a URL needs the feature `redis`"))
}
