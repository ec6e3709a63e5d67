//! The handle.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_cache::{Cache, Discovery, Events, Scopes, Skill, Stats, View};
use agent_locus_core::{
    Domain, Endpoint, Outcome, Query, QueryExt as _, SecretQueries, Target, printable,
    without_secrets,
};
use agent_locus_net::{HintProbe, Network};

use crate::http::HttpClient;
use crate::process::{Process, Tenant};
use crate::{Builder, Error, Proxy, Scope};

/// Finds agents and remembers them. It is cheap to clone, and clones share everything.
///
/// End with [`shutdown`](Self::shutdown). Dropping the last handle also writes what has been learned,
/// but has to block its thread for that, and cannot say if it failed.
#[derive(Clone)]
pub struct Locus {
    pub(crate) tenant: Arc<Tenant>,
    pub(crate) process: Arc<Process>,
    /// Whether the builder made it. One from `scoped` may share its tenant.
    pub(crate) is_root: bool,
}

impl Locus {
    /// The default settings, to change and [`build`](Builder::build).
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The target that `written` stands for: the configured agent of that name, or else a domain or URL.
    ///
    /// A server in an `mcp.json` may have a name such as `My Server`, which only this method can read.
    pub fn target(&self, written: &str) -> Result<Target, crate::InvalidTarget> {
        let parsed = written.parse::<Target>();
        let name = parsed.clone().unwrap_or_else(|_| crate::Domain::id_for(written).into());
        match self.scope().agents.iter().find(|agent| agent.is_called(&name)) {
            Some(agent) => Ok(agent.id().clone().into()),
            None => parsed,
        }
    }

    /// Every agent that matches, once every source has answered or the query's deadline has come.
    ///
    /// Concurrent callers share one walk. An empty list means that there is no match: if a failure
    /// could be hiding one, the result is [`Error::Inconclusive`].
    ///
    /// ```no_run
    /// # async fn example(locus: agent_locus::Locus) -> Result<(), agent_locus::Error> {
    /// let found = locus.discover(&agent_locus::Query::new("example.com")?).await?;
    /// for agent in &found.agents {
    ///     println!("{:?} speaks {} and offers {:?}", agent.name, agent.protocol, agent.capabilities);
    /// }
    /// for problem in &found.problems {
    ///     eprintln!("{problem}");
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub async fn discover(&self, query: &Query) -> Result<Discovery, Error> {
        if *query.target() == Target::Anywhere {
            return Err(Error::NoTarget);
        }
        let discovery = self.tenant.searcher.discover(self.cache_for(query)?, query).await;
        if discovery.agents.is_empty() && !discovery.conclusive {
            Err(Error::Inconclusive(discovery.into()))
        } else {
            Ok(discovery)
        }
    }

    /// The best match, learned as a skill. From then on it is answered from memory or the store, and
    /// checked in the background.
    ///
    /// It answers as soon as no stronger source can change the choice, and asks the web only if DNS has
    /// no match. A suspect skill is looked up again first, once for all callers.
    ///
    /// A query for [`anywhere`](Query::anywhere) goes to search, and the best hit that its owner confirms is learned.
    ///
    /// ```no_run
    /// use agent_locus::{Error, Query};
    ///
    /// # async fn example(locus: agent_locus::Locus) -> Result<(), Error> {
    /// match locus.resolve(&Query::new("example.com")?.capability("draft")).await {
    ///     Ok(skill) => println!("call {}", skill.url()),
    ///     Err(Error::NoMatch(_)) => println!("no agent there drafts"),
    ///     // Such as `Inconclusive`: a failure may be hiding one.
    ///     Err(error) => return Err(error),
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub async fn resolve(&self, query: &Query) -> Result<Skill, Error> {
        if query.may_go_to_search() {
            return Box::pin(self.resolve_by_search(query)).await;
        }
        self.tenant.searcher.resolve(self.cache_for(query)?, query).await
    }

    /// The query's skill, if it is in memory, healthy and within its limits of age.
    ///
    /// It never waits or allocates, and works outside a runtime. On `None`, call [`resolve`](Self::resolve).
    ///
    /// ```no_run
    /// # async fn example(locus: agent_locus::Locus) -> Result<(), agent_locus::Error> {
    /// // Build it once, and keep it.
    /// let query = agent_locus::Query::new("example.com")?.capability("draft");
    /// let skill = match locus.hot(&query) {
    ///     Some(skill) => skill,
    ///     None => locus.resolve(&query).await?,
    /// };
    /// # Ok(())
    /// # }
    /// ```
    #[inline]
    pub fn hot(&self, query: &Query) -> Option<Skill> {
        let own = self.tenant.cache.hot(query, query.metering());
        if own.is_none() && query.may_go_to_search() { self.hot_by_search(query) } else { own }
    }

    /// Says how a call to the skill's endpoint went, for callers that do not use [`invoke`](Self::invoke).
    ///
    /// A thousand reports of one failure cause one rediscovery, and a late report about an address
    /// that the agent has left changes nothing.
    ///
    /// ```no_run
    /// use agent_locus::{Outcome, http};
    ///
    /// # async fn example(locus: agent_locus::Locus, query: agent_locus::Query) -> Result<(), agent_locus::Error> {
    /// let (client, skill) = (locus.http_client().await?, locus.resolve(&query).await?);
    /// match http::call(client.post(skill.url()).body("{}")).await {
    ///     Ok(_) => locus.report(&skill, Outcome::Ok),
    ///     Err(failure) => locus.report(&skill, failure.outcome),
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub fn report(&self, skill: &Skill, outcome: Outcome) {
        self.tenant.cache.report(skill, outcome);
    }

    /// A client for calling agents. It dials only addresses that the policy permits, and falls back on
    /// the last good ones while DNS is down.
    pub async fn http_client(&self) -> Result<HttpClient, Error> {
        self.process.runtime.wake();
        self.tenant.network.http_client().await.map(HttpClient).map_err(Error::Dial)
    }

    /// The addresses that [`http_client`](Self::http_client) would dial for `endpoint`, for a client of your own.
    pub async fn checked_addrs(&self, endpoint: &Endpoint) -> Result<Vec<SocketAddr>, Error> {
        self.process.runtime.wake();
        self.tenant.network.checked_addrs(endpoint).await.map_err(Error::Dial)
    }

    /// Asks each DNS server, and each of `domain`'s own name servers, a question that has a hint.
    /// It does so even if hints are not [sent](Builder::send_hints) otherwise.
    pub async fn probe_hint(&self, domain: &Domain) -> Result<HintProbe, Error> {
        HintProbe::of(&self.tenant.network, domain).await.map_err(Error::Dial)
    }

    /// For the crates that publish and that serve DNS, so that they follow this handle's settings.
    #[doc(hidden)]
    pub fn network(&self) -> &Network {
        &self.tenant.network
    }

    /// A handle for one tenant, with answers, skills, health and memory of its own. It inherits the
    /// sources and the store, and no allowance.
    ///
    /// ```
    /// use agent_locus::{Locus, Scope};
    ///
    /// let locus = Locus::builder().build()?;
    /// let acme = locus.scoped(Scope::new("acme").allow("10.20.0.0/16".parse()?))?;
    /// let guest = locus.scoped("guest")?;
    /// assert_ne!(acme.view(), guest.view());
    /// # Ok::<(), agent_locus::Error>(())
    /// ```
    pub fn scoped(&self, scope: impl Into<Scope>) -> Result<Self, Error> {
        let tenant = self.process.tenant(scope.into())?;
        Ok(Self { tenant, process: Arc::clone(&self.process), is_root: false })
    }

    /// This handle's tenant and allowances.
    pub fn scope(&self) -> &Scope {
        &self.tenant.scope
    }

    /// Whose answers this handle gives. Handles and processes share answers only within one view.
    pub fn view(&self) -> &View {
        self.tenant.cache.view()
    }

    /// Whether what it learns, forgets or is told outlives the process.
    pub fn has_store(&self) -> bool {
        self.process.runtime.has_store()
    }

    /// Whether whoever uses this handle acts with a secret from its configuration: a credential, a
    /// proxy's login, or what may be a key in the URL of an agent, a registry or the allow-list.
    #[doc(hidden)]
    pub fn has_credentials(&self) -> bool {
        self.scope().keyring.has_secrets()
            || !self.keyed_urls().is_empty()
            || self.process.network.proxy.as_ref().is_some_and(Proxy::has_login)
    }

    /// Whether the builder's handle has a clone, a scoped handle, a router or a call in flight that
    /// [`shutdown`](Self::shutdown) would affect. On a scoped handle, the builder's own counts too.
    ///
    /// It can be out of date at once, if another thread has a handle to clone or drop.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.process) > 1
    }

    /// Changes from now on: the default tenant's handle hears every tenant's, and any other its own.
    pub fn events(&self) -> Events {
        let scope = self.scope().name();
        self.process.runtime.events(&if scope.is_empty() {
            Scopes::All
        } else {
            Scopes::Only(scope.into())
        })
    }

    /// Counts and gauges over all tenants. It visits every skill in memory, so it suits a scrape, not each call.
    pub fn stats(&self) -> Stats {
        self.process.runtime.stats()
    }

    /// Does now what would soon be done in the background, and waits for it: hears other processes,
    /// checks the skills that are due, lets walks finish, and writes to the store.
    ///
    /// Nothing depends on it. It lets a test settle without sleeping.
    pub async fn maintain(&self) -> Result<(), Error> {
        self.tenant.searcher.maintain().await;
        Ok(self.process.runtime.maintain().await?)
    }

    /// Writes everything that has been learned so far to the store, and fails if that could not be done.
    /// It waits for no walk, and the handle goes on working.
    pub async fn flush(&self) -> Result<(), Error> {
        Ok(self.process.runtime.flush().await?)
    }

    /// Ends scheduled checks, lets the work in flight finish, and writes everything to the store. It
    /// fails if that could not be done. Look-ups then give [`Error::ShutDown`], and nothing is hot.
    ///
    /// The handle that the builder made shuts every tenant down. One from [`scoped`](Self::scoped)
    /// shuts down only its own, which `scoped` can open again.
    pub async fn shutdown(&self) -> Result<(), Error> {
        self.shutdown_timeout(Duration::MAX).await
    }

    /// Like [`shutdown`](Self::shutdown), but waits no longer than `limit` for the work in flight.
    /// What has been learned by then is still written in full.
    pub async fn shutdown_timeout(&self, limit: Duration) -> Result<(), Error> {
        #[cfg(feature = "probe")]
        self.close_mcp_sessions().await;
        if self.is_root {
            return Ok(self.process.runtime.shutdown(limit).await?);
        }
        self.tenant.cache.close(limit).await;
        self.flush().await
    }

    /// Those of every tenant that a shutdown ends.
    #[cfg(feature = "probe")]
    async fn close_mcp_sessions(&self) {
        let mut tenants = vec![Arc::clone(&self.tenant)];
        if self.is_root {
            tenants.extend(self.process.tenants.lock().scoped());
        }
        let closing = tenants.into_iter().map(async |tenant| {
            let router = Self { tenant, ..self.clone() }.router();
            crate::mcp::McpClient(&router).close().await;
        });
        futures_util::future::join_all(closing.collect::<Vec<_>>()).await;
    }

    /// The keys in URLs that an endpoint of `target` may echo.
    pub(crate) fn secrets_of(&self, target: &Target) -> SecretQueries {
        let agents = self.scope().agents.iter();
        let configured =
            agents.filter(|agent| *target == Target::Anywhere || agent.answers_for(target));
        let mut secrets = SecretQueries::default();
        for url in configured.flat_map(|agent| agent.urls()) {
            secrets.add(&url);
            secrets.add_path_keys(&url);
        }
        if let Some(url) = target.url() {
            secrets.add(&url);
            secrets.add_path_keys(&url);
        }
        secrets
    }

    /// The skill's address as it may be shown in a message.
    pub(crate) fn shown_endpoint(&self, skill: &Skill) -> String {
        shown_endpoint(skill, &self.secrets_of(skill.query().target()))
    }

    /// The cache, awake, if `query` can be put to it.
    pub(crate) fn cache_for(&self, query: &Query) -> Result<&Cache, Error> {
        let cache = &self.tenant.cache;
        if cache.is_closed() {
            return Err(Error::ShutDown);
        }
        if let Some(name) = query
            .wanted_sources()
            .iter()
            .chain(query.extra_sources())
            .find(|wanted| cache.sources().all(|source| source != *wanted))
        {
            return Err(Error::UnknownSource {
                name: name.clone(),
                known: cache.sources().cloned().collect(),
            });
        }
        if self.process.sends_hints {
            agent_locus_edns::encode_hint(&query.hint())?;
        }
        self.process.runtime.wake();
        Ok(cache)
    }
}

pub(crate) fn shown_endpoint(skill: &Skill, secrets: &SecretQueries) -> String {
    printable(&secrets.redact(&without_secrets(skill.url()))).into_owned()
}

impl fmt::Debug for Locus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Locus").field("scope", self.scope()).finish_non_exhaustive()
    }
}
