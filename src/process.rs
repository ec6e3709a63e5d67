//! What all handles in a process share, and what each tenant has to itself.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use agent_locus_cache::{Cache, CacheRuntime, CacheSettings, Export, View};
use agent_locus_core::{AddressPolicy, Allowance, Clock, Digest, Source};
use agent_locus_net::{Access, Network, NetworkSettings, Proxy, Transport};
use agent_locus_search::{
    configured_probe, configured_source, custom_source, default_sources, vetted_source,
};
use parking_lot::Mutex;

use crate::failover::RetryBudget;
use crate::keyed_urls::ConfiguredKeys;
use crate::lru::SharedLru;
use crate::router::Routing;
use crate::search::{SearchSettings, Searcher};
use crate::{Error, Scope};

/// How many endpoints a tenant keeps figures about.
pub(crate) const MAX_CALLED_ENDPOINTS: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub(crate) struct MemoryLimits {
    pub(crate) warm_bytes: u64,
    pub(crate) hot_bytes: u64,
}

/// What one view has to itself.
pub(crate) struct Tenant {
    pub(crate) cache: Cache,
    pub(crate) network: Network,
    pub(crate) scope: Scope,
    pub(crate) searcher: Searcher,
    /// By endpoint.
    pub(crate) retry_budgets: SharedLru<String, Arc<RetryBudget>>,
    pub(crate) routing: Routing,
    pub(crate) configured_keys: OnceLock<ConfiguredKeys>,
    #[cfg(feature = "probe")]
    pub(crate) mcp_sessions: crate::mcp::Sessions<crate::mcp::McpSession>,
    #[cfg(feature = "call")]
    pub(crate) plans: crate::call::Plans,
}

/// The tenants that are in memory.
#[derive(Default)]
pub(crate) struct Tenants {
    /// The one that the builder made, which does not count against the limit.
    first: Option<Arc<Tenant>>,
    /// By their view and the digest of their configured agents.
    scoped: HashMap<(View, Digest), ScopedTenant>,
    /// How many times a scoped tenant has been asked for.
    requests: u64,
}

struct ScopedTenant {
    tenant: Arc<Tenant>,
    last_request: u64,
}

impl Tenants {
    #[cfg(feature = "probe")]
    pub(crate) fn scoped(&self) -> impl Iterator<Item = Arc<Tenant>> {
        self.scoped.values().map(|scoped| Arc::clone(&scoped.tenant))
    }

    /// Evicts the least recently used tenant that has no handle, and says whether there was one.
    fn evict_idle(&mut self) -> bool {
        let idle = self.scoped.iter().filter(|(_, it)| Arc::strong_count(&it.tenant) == 1);
        let oldest = idle.min_by_key(|(_, it)| it.last_request).map(|(key, _)| key.clone());
        oldest.is_some_and(|key| self.scoped.remove(&key).is_some())
    }
}

/// What every handle from one builder shares.
pub(crate) struct Process {
    pub(crate) runtime: CacheRuntime,
    pub(crate) store_identity: Option<Digest>,
    pub(crate) transport: Transport,
    pub(crate) network: NetworkSettings,
    pub(crate) view_name: String,
    pub(crate) sources: Vec<Arc<dyn Source>>,
    pub(crate) has_default_sources: bool,
    pub(crate) sends_hints: bool,
    pub(crate) retries: Option<u32>,
    pub(crate) scope_memory: MemoryLimits,
    pub(crate) max_scopes: usize,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) search: SearchSettings,
    /// Skills from a seed whose views have not been opened yet.
    pub(crate) seed: Mutex<Export>,
    pub(crate) tenants: Mutex<Tenants>,
}

impl Process {
    pub(crate) fn open_first(&self, mut scope: Scope, memory: MemoryLimits) -> Arc<Tenant> {
        scope.issuers = scope.keyring.issuer_urls().filter_map(Allowance::origin_of).collect();
        let operator_policy = scope.operator_policy();
        let tenant = self.open(scope, operator_policy, memory);
        self.tenants.lock().first = Some(Arc::clone(&tenant));
        tenant
    }

    /// The same scope always gives the same tenant, for as long as that stays in memory.
    pub(crate) fn tenant(&self, scope: Scope) -> Result<Arc<Tenant>, Error> {
        scope.check()?;
        let key = (self.view_of(&scope), scope.agents_digest());
        let tenants = &mut *self.tenants.lock();
        if let Some(first) = &tenants.first
            && *first.cache.view() == key.0
            && first.scope.agents_digest() == key.1
            && !first.cache.is_closed()
        {
            return Ok(Arc::clone(first));
        }
        if tenants.scoped.get(&key).is_some_and(|scoped| scoped.tenant.cache.is_closed()) {
            tenants.scoped.remove(&key);
        }
        let needs_room =
            tenants.scoped.len() >= self.max_scopes && !tenants.scoped.contains_key(&key);
        if needs_room && !tenants.evict_idle() {
            return Err(Error::TooManyScopes(self.max_scopes));
        }
        tenants.requests += 1;
        let scoped = tenants.scoped.entry(key).or_insert_with(|| {
            let policy = scope.policy().widened(scope.issuers.clone());
            ScopedTenant { tenant: self.open(scope, policy, self.scope_memory), last_request: 0 }
        });
        scoped.last_request = tenants.requests;
        Ok(Arc::clone(&scoped.tenant))
    }

    /// Only settings that differ from the defaults go in, so a setting or a built-in source that a
    /// later version adds leaves stored skills in their views.
    pub(crate) fn view_of(&self, scope: &Scope) -> View {
        let NetworkSettings {
            dns_servers,
            root_certificates,
            https_port,
            proxy,
            trust,
            loop_marker: _,
        } = &self.network;
        let policy = scope.policy();
        let mut settings = Vec::new();
        let mut add =
            |name: &str, value: &[u8]| settings.push(Digest::of([name.as_bytes(), value]));
        if policy != AddressPolicy::default() {
            add("allow", policy.digest().as_ref());
        }
        if !self.view_name.is_empty() {
            add("view", self.view_name.as_bytes());
        }
        if !self.has_default_sources {
            add("without-default-sources", &[]);
        }
        for server in dns_servers {
            add("dns", server.to_string().as_bytes());
        }
        for pem in root_certificates {
            add("root-certificates", pem);
        }
        if let Some(port) = https_port {
            add("https-port", &port.to_be_bytes());
        }
        if let Some(proxy) = proxy.as_ref().and_then(Proxy::identity) {
            add("proxy", proxy.as_bytes());
        }
        if let Some(trust) = trust.identity() {
            add("trust", trust.as_ref());
        }
        if let Some(credentials) = scope.keyring.identity() {
            add("credentials", credentials.as_ref());
        }
        if let Some(list) = self.search.identity() {
            add("allow-list", list.as_ref());
        }
        for source in &self.sources {
            add("source", source.id().as_str().as_bytes());
        }
        View { scope: scope.name.as_str().into(), settings: Digest::of(settings) }
    }

    fn open(
        &self,
        mut scope: Scope,
        operator_policy: AddressPolicy,
        memory: MemoryLimits,
    ) -> Arc<Tenant> {
        let view = self.view_of(&scope);
        let policy = scope.policy();
        let access = Access {
            policy: policy.clone(),
            operator_policy: operator_policy.clone(),
            keyring: scope.keyring.clone(),
        };
        let shelf = self.runtime.shelf(view.clone());
        let network = Network::with_access(&self.transport, access.clone(), Arc::clone(&shelf));
        let mut sources =
            if self.has_default_sources { default_sources(&network) } else { Vec::new() };
        if !scope.agents.is_empty() {
            sources.push(configured_source(&network, &shelf, scope.agents.clone()));
            sources.extend(configured_probe(&network, &shelf, &scope.agents));
        }
        sources
            .extend(self.sources.iter().map(|source| custom_source(&network, Arc::clone(source))));
        let mut sources: Vec<_> =
            sources.into_iter().map(|source| vetted_source(&network, source)).collect();
        let searcher = self.search.open(&self.transport, access, shelf, &self.clock, &mut sources);

        let seed = self.seed.lock().take_view(&view);
        let cache = self.runtime.open(CacheSettings {
            view,
            sources,
            operator_policy,
            policy,
            sends_hints: self.sends_hints,
            validates_dnssec: self.network.trust.validates_dnssec,
            is_strict: self.network.trust.is_strict(),
            warm_bytes: memory.warm_bytes,
            hot_bytes: memory.hot_bytes,
        });
        let searcher = searcher.guarding(&cache, &self.clock);
        if !seed.is_empty() {
            // A program may read these through `hot` alone, which starts nothing.
            self.runtime.wake();
            searcher.wake();
        }
        for problem in cache.seed(seed).problems {
            tracing::warn!("in the seed: {}", problem.message);
        }
        let retry_budgets = SharedLru::new(MAX_CALLED_ENDPOINTS);
        let predecessor = scope.predecessor.take();
        let routing =
            predecessor.as_ref().and_then(|it| it.routing_for(&scope)).unwrap_or_default();
        let tenant = Tenant {
            cache,
            network,
            scope,
            searcher,
            retry_budgets,
            routing,
            configured_keys: OnceLock::new(),
            #[cfg(feature = "probe")]
            mcp_sessions: crate::mcp::Sessions::new(),
            #[cfg(feature = "call")]
            plans: Default::default(),
        };
        if let Some(predecessor) = predecessor {
            predecessor.hand_over(&tenant, self);
        }
        Arc::new(tenant)
    }
}
