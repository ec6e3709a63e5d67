//! Setting a [`Locus`] up.

mod limits;
mod store;
mod trust;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use agent_locus_cache::{CachePolicy, CacheRuntime, ReplicaOrder, RuntimeSettings};
use agent_locus_core::{Allowance, Clock, Digest, Source, SystemClock, without_secrets};
pub use agent_locus_net::DnsServer;
use agent_locus_net::{Credential, NetworkSettings, Prefix, Proxy, SetupError, Transport};
use agent_locus_search::ConfiguredAgent;

use self::limits::Limits;
use self::store::StoreChoice;
use crate::process::Process;
use crate::router::LoopMarker;
use crate::search::SearchSettings;
use crate::settings::Provenance;
use crate::{Error, Locus, Scope};

/// Sets a [`Locus`] up. The defaults are memory only, the system's DNS, and public HTTPS alone.
///
/// Methods apply in the order in which they are called: a later value replaces an earlier one, and
/// lists grow.
#[must_use]
pub struct Builder {
    scope: Scope,
    view_name: String,
    host_name: String,
    store: StoreChoice,
    store_provenance: Option<Provenance>,
    network: NetworkSettings,
    sources: Vec<Arc<dyn Source>>,
    has_default_sources: bool,
    sends_hints: bool,
    clock: Arc<dyn Clock>,
    pub(crate) limits: Limits,
    pub(crate) search: SearchSettings,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            scope: Scope::unnamed(),
            view_name: String::new(),
            host_name: gethostname::gethostname().to_string_lossy().into_owned(),
            store: StoreChoice::default(),
            store_provenance: None,
            network: NetworkSettings::default(),
            sources: Vec::new(),
            has_default_sources: true,
            sends_hints: false,
            clock: Arc::new(SystemClock),
            limits: Limits::default(),
            search: SearchSettings::default(),
        }
    }
}

impl Builder {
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

    /// Names this host, in place of the system's name for it. The name decides which of several equal
    /// replicas it calls. In a Redis [store](Self::store), processes under one name also share what
    /// their calls have shown about endpoints.
    pub fn host_name(self, name: impl Into<String>) -> Self {
        Self { host_name: name.into(), ..self }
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

    /// Sends HTTP requests through `proxy`, except to the hosts in `NO_PROXY`. `HTTPS_PROXY` and its
    /// like are read only for the [`Proxy`] that is written `env`.
    ///
    /// The proxy finds the hosts' addresses, so it is for the proxy to refuse a name that stands for
    /// a private one. Schemes, IP literals and `localhost` are still checked here, and a host that
    /// bypasses the proxy gets the whole check.
    pub fn proxy(mut self, proxy: Proxy) -> Self {
        self.network.proxy = Some(proxy);
        self
    }

    pub(crate) fn no_proxy(mut self) -> Self {
        self.network.proxy = None;
        self
    }

    /// Asks this DNS server in place of the system's. Several may be given, best first.
    pub fn dns(mut self, server: impl Into<DnsServer>) -> Self {
        self.network.dns_servers.push(server.into());
        self
    }

    /// Dials `port` wherever a URL means 443, so that tests need no root to run a server.
    pub fn https_port(mut self, port: u16) -> Self {
        self.network.https_port = Some(port);
        self
    }

    /// Marks every HTTP request, for a program that serves [routes](crate::router) to others. It can
    /// then refuse a request that [has the mark](LoopMarker::is_in), since that one is going in a circle.
    pub fn loop_marker(mut self, marker: LoopMarker) -> Self {
        self.network.loop_marker = Some(marker);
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
        self.default_sources(false)
    }

    pub(crate) fn default_sources(self, has_default_sources: bool) -> Self {
        Self { has_default_sources, ..self }
    }

    /// Judges every expiry on `clock`. With a [`ManualClock`](crate::ManualClock) and
    /// [`Locus::maintain`], a test covers days without sleeping.
    pub fn clock(self, clock: impl Clock) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Carries on from `previous`, for a program that reloads its settings. Keep that handle until this
    /// one is built, and shut it down once its calls have ended.
    ///
    /// Pins are always kept, and so are MCP sessions and A2A tasks if the scope has the same name. Skills
    /// are kept too, but for those that the new settings refuse or might have found differently.
    pub fn inherit_from(self, previous: &Locus) -> Self {
        Self { scope: self.scope.inherit_from(previous), ..self }
    }

    /// Builds the handle. This needs no runtime and no network, and reads no file but a seed.
    pub fn build(self) -> Result<Locus, Error> {
        self.limits.check().map_err(|invalid| Error::setting(invalid.key, invalid.reason))?;
        self.scope.check()?;
        let (store, seed) = self.open_store()?;
        let process = Process {
            runtime: CacheRuntime::new(RuntimeSettings {
                max_deferred_bytes: self.limits.memory.hot_bytes / 4,
                clock: Arc::clone(&self.clock),
                store,
                walk_budget: self.limits.walk_budget,
                view_name: self.view_name.clone(),
                policy: CachePolicy {
                    replica_order: ReplicaOrder::of_host(&self.host_name),
                    ..self.limits.cache_policy()
                },
            }),
            store_identity: self.store.identity(),
            transport: self.transport()?,
            network: self.network,
            view_name: self.view_name,
            sources: self.sources,
            has_default_sources: self.has_default_sources,
            sends_hints: self.sends_hints,
            retries: self.limits.retries,
            scope_memory: self.limits.scope_memory,
            max_scopes: self.limits.max_scopes,
            clock: self.clock,
            search: self.search,
            seed: seed.into(),
            tenants: Default::default(),
        };
        let tenant = process.open_first(self.scope, self.limits.memory);
        let mut ids = HashSet::new();
        if let Some(id) = tenant.cache.sources().find(|id| !ids.insert(*id)) {
            return Err(Error::setting("sources", format!("two are called \"{id}\"")));
        }
        Ok(Locus { tenant, process: Arc::new(process), is_root: true })
    }

    pub(crate) fn transport(&self) -> Result<Transport, SetupError> {
        Ok(Transport::new(self.network.clone())?.with_clock(Arc::clone(&self.clock)))
    }
}

/// The settings in effect, without their secrets. Certificates and keys appear as digests.
impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let servers = self.network.dns_servers.iter();
        let dns: Vec<_> = servers.map(|server| without_secrets(&server.to_string())).collect();
        let roots: Vec<_> =
            self.network.root_certificates.iter().map(|it| Digest::of([it])).collect();
        f.debug_struct("Builder")
            .field("scope", &self.scope)
            .field("view", &self.view_name)
            .field("host_name", &self.host_name)
            .field("store", &self.store)
            .field("dns", &dns)
            .field("proxy", &self.network.proxy)
            .field("https_port", &self.network.https_port)
            .field("root_certificates", &roots)
            .field("trust", &self.network.trust.identity())
            .field("default_sources", &self.has_default_sources)
            .field("send_hints", &self.sends_hints)
            .field("search", &self.search)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}

impl From<SetupError> for Error {
    fn from(error: SetupError) -> Self {
        Self::setting("setup", error)
    }
}
