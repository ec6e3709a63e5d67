//! Tenants: what each has to itself, and what all in a process share.

use std::collections::HashMap;
use std::sync::Arc;

use agent_locus_cache::{Cache, CacheSettings, Export, Hub, View};
use agent_locus_core::{AddressPolicy, Allowance, Digest, Source};
use agent_locus_search::{Network, NetworkSettings, Transport, default_sources};
use parking_lot::Mutex;

use crate::Error;

/// A tenant, for [`Locus::scoped`](crate::Locus::scoped). A bare name converts to one with no allowances.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scope {
    pub(crate) name: String,
    allowances: Vec<Allowance>,
}

impl Scope {
    /// The tenant called `name`, which may reach public HTTPS alone.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), allowances: Vec::new() }
    }

    /// Permits this tenant something that is not public HTTPS.
    pub fn allow(mut self, allowance: Allowance) -> Self {
        self.allowances.push(allowance);
        self
    }

    /// The tenant's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn policy(&self) -> AddressPolicy {
        self.allowances.iter().cloned().collect()
    }
}

impl From<&str> for Scope {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Memory {
    pub(crate) warm_bytes: u64,
    pub(crate) hot_bytes: u64,
}

/// What one view has to itself.
pub(crate) struct Tenancy {
    pub(crate) cache: Cache,
    pub(crate) network: Network,
    pub(crate) scope: Scope,
}

#[derive(Default)]
pub(crate) struct Tenancies {
    /// The one that the builder made, which does not count against the limit.
    first: Option<Arc<Tenancy>>,
    /// Each with the number of the request that last asked for it.
    scoped: HashMap<View, (Arc<Tenancy>, u64)>,
    requests: u64,
}

/// What every handle from one builder shares.
pub(crate) struct Process {
    pub(crate) hub: Hub,
    pub(crate) transport: Transport,
    pub(crate) network: NetworkSettings,
    pub(crate) sources: Vec<Arc<dyn Source>>,
    pub(crate) has_default_sources: bool,
    pub(crate) sends_hints: bool,
    pub(crate) scope_memory: Memory,
    pub(crate) max_scopes: usize,
    /// Skills from a seed whose views have not been opened yet.
    pub(crate) seed: Mutex<Export>,
    pub(crate) tenancies: Mutex<Tenancies>,
}

impl Process {
    pub(crate) fn open_first(&self, scope: Scope, memory: Memory) -> Arc<Tenancy> {
        Arc::clone(self.tenancies.lock().first.insert(self.open(scope, memory)))
    }

    /// The same scope always gives the same tiers. At the limit, the one without a handle that was
    /// asked for longest ago leaves memory.
    pub(crate) fn tenancy(&self, scope: Scope) -> Result<Arc<Tenancy>, Error> {
        let view = self.view_of(&scope);
        let tenancies = &mut *self.tenancies.lock();
        if let Some(first) = tenancies.first.as_ref().filter(|first| *first.cache.view() == view) {
            return Ok(Arc::clone(first));
        }
        if tenancies.scoped.len() >= self.max_scopes && !tenancies.scoped.contains_key(&view) {
            let unheld =
                tenancies.scoped.iter().filter(|(_, (tenancy, _))| Arc::strong_count(tenancy) == 1);
            let (oldest, _) = unheld
                .min_by_key(|(_, (_, asked))| *asked)
                .ok_or(Error::TooManyScopes(self.max_scopes))?;
            tenancies.scoped.remove(&oldest.clone());
        }
        tenancies.requests += 1;
        let (tenancy, asked) = tenancies
            .scoped
            .entry(view)
            .or_insert_with(|| (self.open(scope, self.scope_memory), 0));
        *asked = tenancies.requests;
        Ok(Arc::clone(tenancy))
    }

    /// Only settings that differ from the defaults go in, so a setting or a built-in source that a
    /// later version adds leaves stored skills in their views.
    pub(crate) fn view_of(&self, scope: &Scope) -> View {
        let NetworkSettings { dns_servers, root_certificates, https_port } = &self.network;
        let (policy, mut settings) = (scope.policy(), Vec::new());
        let mut add =
            |name: &str, value: &[u8]| settings.push(Digest::of([name.as_bytes(), value]));
        if policy != AddressPolicy::default() {
            add("allow", policy.digest().as_ref());
        }
        if !self.has_default_sources {
            add("without-default-sources", &[]);
        }
        dns_servers.iter().for_each(|server| add("dns", server.to_string().as_bytes()));
        root_certificates.iter().for_each(|pem| add("root-certificates", pem));
        https_port.iter().for_each(|port| add("https-port", &port.to_be_bytes()));
        self.sources.iter().for_each(|source| add("source", source.id().as_str().as_bytes()));
        View { scope: scope.name.as_str().into(), settings: Digest::of(settings) }
    }

    fn open(&self, scope: Scope, memory: Memory) -> Arc<Tenancy> {
        let (view, policy) = (self.view_of(&scope), scope.policy());
        let network = Network::new(&self.transport, policy.clone(), self.hub.shelf(view.clone()));
        let mut sources =
            if self.has_default_sources { default_sources(&network) } else { Vec::new() };
        sources.extend(self.sources.iter().cloned());

        let (seed, Memory { warm_bytes, hot_bytes }) = (self.seed.lock().take_view(&view), memory);
        let cache = self.hub.open(CacheSettings {
            view,
            sources,
            operator_policy: policy.clone(),
            policy,
            sends_hints: self.sends_hints,
            warm_bytes,
            hot_bytes,
        });
        cache
            .seed(seed)
            .problems
            .iter()
            .for_each(|problem| tracing::warn!("in the seed: {}", problem.message));
        Arc::new(Tenancy { cache, network, scope })
    }
}
