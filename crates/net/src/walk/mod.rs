//! One source's look at one target: the only way that a source reaches the network.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use agent_locus_core::{Agent, Answer, Document, Echo, Endpoint, Finding, Problem, ProblemKind};
use agent_locus_core::{Request, SecretQueries, Target, Timestamp, printable, without_secrets};
use bytes::Bytes;
use futures_util::FutureExt as _;
use hickory_resolver::proto::rr::rdata::svcb::SVCB;
use hickory_resolver::proto::rr::{RData, RecordType};
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use reqwest::{Client, RequestBuilder};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};
use url::Url;

use crate::Network;
use crate::dns::{Lookup, Records, Reply, Txt, ValidationContext, Validity, WireHint};
use crate::fetch::{self, CheckedRequest, FetchOptions, Fetched, Get, SharedFetch, SharedFetches};
use crate::http::body::{self, ByteBudget};
use crate::http::{Failure, Pause, SendError, about_url, explain};
use crate::network::NamedBy;
use crate::parse::offload::ParserQueues;
use crate::task::{SingleFlight, with_background};

mod keys;

pub use keys::Keys;

/// Fewer than a tenant's sockets, so that one large and silent domain holds up no other.
const MAX_QUESTIONS: usize = 128;
const MAX_BYTES_HELD: usize = 32 << 20;
/// Keeps the deadline within what an `Instant` can hold.
const MAX_BUDGET: Duration = Duration::from_secs(3600);
const MAX_TIME_TO_SPARE: Duration = Duration::from_secs(1);

/// One source's access to the network while it looks up one target.
///
/// Every operation ends by the request's deadline, so a source need not watch the time: whatever is
/// unfinished by then comes back to it as a timeout.
pub struct Walk<'a> {
    pub request: Cow<'a, Request>,
    network: Network,
    named_by: NamedBy,
    questions: Semaphore,
    wants_dnssec: bool,
    /// Whether it validates where the resolver lets it, although it need not.
    prefers_dnssec: bool,
    validation: OnceLock<ValidationContext>,
    deadline: Instant,
    /// When a forced walk began. It trusts no address from before then.
    forced_at: Option<Instant>,
    hint: Result<Option<WireHint>, Problem>,
    echo: Mutex<Option<Echo>>,
    pages: SingleFlight<(Url, FetchOptions), Result<Fetched, Failure>>,
    /// Held to the end, so that other sources' walks can share them until then.
    flights: Mutex<Vec<Arc<SharedFetch>>>,
    /// Until it has read a record or a document, a walk can only be guessing at URLs.
    has_named_urls: AtomicBool,
    /// Whether a request that is not among `flights` has carried a credential.
    is_private: AtomicBool,
    bytes: ByteBudget,
    keys: keys::KeyState,
    secrets: SecretQueries,
    /// The query string of a target or a configured URL is secret; a published one is not.
    hides_queries: bool,
}

impl<'a> Walk<'a> {
    pub fn begin(network: &Network, request: &'a Request) -> Self {
        Self::named_by(network, request, NamedBy::Publisher)
    }

    pub fn named_by(network: &Network, request: &'a Request, named_by: NamedBy) -> Self {
        Self::new(network, Cow::Borrowed(request), named_by)
    }

    /// A walk for a user's own source. It borrows nothing, and takes no URL for a guess. Its
    /// documents keep their query strings, which the caller has to remove.
    pub fn owned(network: &Network, request: Request) -> Self {
        let walk = Self::new(network, Cow::Owned(request), NamedBy::Publisher);
        Self { has_named_urls: AtomicBool::new(true), hides_queries: false, ..walk }
    }

    fn new(network: &Network, request: Cow<'a, Request>, named_by: NamedBy) -> Self {
        let now = Instant::now();
        let mut secrets = SecretQueries::default();
        if let Target::Url(_) = request.target
            && let Some(url) = request.target.url()
        {
            secrets.add(&url);
        }
        let is_published =
            matches!(request.target, Target::Domain(_)) && named_by == NamedBy::Publisher;
        let memory = network.tenant.transport.document_memory.clone();
        Self {
            network: network.clone(),
            named_by,
            questions: Semaphore::new(MAX_QUESTIONS),
            wants_dnssec: request.wants_dnssec || network.tenant.transport.validates_dnssec,
            prefers_dnssec: false,
            validation: OnceLock::new(),
            deadline: now + request.budget.min(MAX_BUDGET),
            forced_at: request.forced.then_some(now),
            hint: request.hint.as_ref().map(WireHint::new).transpose(),
            echo: Mutex::default(),
            pages: SingleFlight::unbounded(),
            flights: Mutex::default(),
            has_named_urls: AtomicBool::new(named_by == NamedBy::Operator),
            is_private: AtomicBool::new(false),
            bytes: ByteBudget::new(MAX_BYTES_HELD, Some(memory)),
            keys: keys::KeyState::default(),
            secrets,
            hides_queries: !is_published,
            request,
        }
    }

    /// Validates its DNS answers if `is_wanted`, although the request does not ask for that.
    pub fn with_dnssec(mut self, is_wanted: bool) -> Self {
        self.wants_dnssec |= is_wanted;
        self
    }

    /// Treats the query string of `url` as secret, like that of its target.
    pub fn keep_secret(&mut self, url: &Url) {
        self.secrets.add(url);
    }

    /// Keeps any key in the path of `url` out of its log.
    pub fn hide_path_keys(&mut self, url: &Url) {
        self.secrets.add_path_keys(url);
    }

    /// `url` as it may be logged.
    pub fn loggable(&self, url: &Url) -> String {
        self.secrets.redact(&without_secrets(url.as_str()))
    }

    /// Validates its DNS answers if `is_preferred`, unless the resolver cannot carry DNSSEC.
    pub fn preferring_dnssec(mut self, is_preferred: bool) -> Self {
        self.prefers_dnssec = is_preferred;
        self
    }

    /// Completes `answer` with what the walk itself has learned.
    pub fn finish(&self, mut answer: Answer) -> Answer {
        if let Some(forced_at) = self.forced_at {
            let agents = answer.items.iter().flat_map(|item| callable(&item.finding));
            for url in agents.flat_map(|agent| &agent.endpoints).filter_map(|it| it.parsed()) {
                self.network.tenant.addresses.forget_before(&url, forced_at);
                // The host may have moved while its old server goes on answering.
                self.network.close_connections(&url);
            }
        }
        answer.is_private |= self.is_private();
        answer.notes.extend(self.hint.as_ref().err().cloned());
        answer.echo = self.echo.lock().take().or(answer.echo);
        self.secrets.clone().protect(&mut answer);
        answer
    }

    /// Whether it has sent a credential whose replies may not be stored.
    pub fn is_private(&self) -> bool {
        self.is_private.load(Ordering::Relaxed)
            || self.flights.lock().iter().any(|it| it.info.is_private.load(Ordering::Relaxed))
    }

    /// Starts loading what a fetch needs, so that it is there when DNS has answered.
    pub fn expect_fetches(&self) {
        self.network.tenant.transport.preload();
    }

    /// Each TXT record at `name` as one text, and how long that holds.
    pub async fn joined_txt(&self, name: &str) -> Result<(Vec<Vec<u8>>, Validity), Problem> {
        let (records, validity) = self.txt(name).await?.into_parts();
        Ok((records.iter().map(Txt::joined).collect(), validity))
    }

    /// The TXT records at `name`.
    pub async fn txt(&self, name: &str) -> Result<Lookup<Txt>, Problem> {
        let reply = self.query(name, RecordType::TXT).await?;
        Ok(reply.lookup.select(|data| match data {
            RData::TXT(txt) => Some(Txt::from(txt)),
            _ => None,
        }))
    }

    /// The SVCB records at `name`; or its HTTPS records, if it exists and has none.
    ///
    /// Addresses that come with them are kept for targets within `domain`.
    pub async fn svcb(&self, name: &str, domain: &str) -> Result<Lookup<SVCB>, Problem> {
        // Boxed only if it is needed, so that it adds little to the size of every agent's future.
        let https = async { Box::pin(self.query(name, RecordType::HTTPS)).await };
        self.service_bindings(name, domain, https).await
    }

    /// As [`Self::svcb`], for a name that is likely to exist: both types are asked for at once.
    pub async fn svcb_of_host(&self, name: &str) -> Result<Lookup<SVCB>, Problem> {
        let https = self.query(name, RecordType::HTTPS).boxed().shared();
        with_background(self.service_bindings(name, name, https.clone()), https).await
    }

    async fn service_bindings(
        &self,
        name: &str,
        domain: &str,
        https: impl Future<Output = Result<Reply, Problem>>,
    ) -> Result<Lookup<SVCB>, Problem> {
        let mut reply = self.query(name, RecordType::SVCB).await?;
        if let Lookup::Absent { name_exists: true, .. } = reply.lookup {
            let denial = reply.lookup.validity();
            reply = https.await?;
            let joint = denial.and(reply.lookup.validity()).proof;
            let (Lookup::Found(Records { proof, .. }) | Lookup::Absent { proof, .. }) =
                &mut reply.lookup;
            *proof = joint;
        }
        let lookup = reply.lookup.select(|data| match data {
            RData::SVCB(binding) => Some(binding),
            RData::HTTPS(binding) => Some(binding.0),
            _ => None,
        });
        if let Lookup::Found(records) = &lookup {
            for (host, addresses) in records.target_addresses(&reply.additionals, domain) {
                self.network.tenant.addresses.add_from_additionals(
                    &host,
                    addresses,
                    self.forced_at,
                );
            }
        }
        Ok(lookup)
    }

    async fn query(&self, name: &str, record_type: RecordType) -> Result<Reply, Problem> {
        let hint = self.hint.as_ref().ok().and_then(Option::as_ref);
        let _turn = self.questions.acquire().await;
        let new_context = || ValidationContext::new(&self.request, !self.wants_dnssec);
        let validates = self.wants_dnssec || self.prefers_dnssec;
        let validation = validates.then(|| self.validation.get_or_init(new_context));
        let resolver = &self.network.tenant.resolver;
        let ask = |hint| resolver.query(name, record_type, hint, validation, Some(self.deadline));
        let mut reply = ask(hint).await?;
        // A set that was narrowed to nothing is no evidence that the name has no such records.
        if reply.echo.is_some() && matches!(reply.lookup, Lookup::Absent { name_exists: true, .. })
        {
            reply = ask(None).await?;
        }
        self.has_named_urls.fetch_or(matches!(reply.lookup, Lookup::Found(_)), Ordering::Relaxed);
        if let Some(echo) = &reply.echo {
            // Of several echoes the widest is reported, whichever came first.
            let rank = |it: &Echo| (it.applied_selectors.len(), it.applied_selectors.clone());
            let mut widest = self.echo.lock();
            *widest = widest.take().into_iter().chain([echo.clone()]).max_by_key(rank);
        }
        Ok(reply)
    }

    /// The document at `url`, which is fetched once however often it is asked for.
    pub async fn fetch(&self, url: &Url, options: FetchOptions) -> Result<Fetched, Failure> {
        let get = self.get(url, options, Some(&self.network.tenant.shared_fetches));
        self.pages.once((url.clone(), options), Box::pin(get)).await
    }

    /// The document at `url` as its origin has it now: unconditionally, and past every cache.
    pub async fn fetch_uncached(
        &self,
        url: &Url,
        options: FetchOptions,
    ) -> Result<Fetched, Failure> {
        Box::pin(self.get(url, options, None)).await
    }

    /// What `url` served for the previous answer.
    pub fn previous(&self, url: &Url) -> Option<&Document> {
        self.request.previous.get(&self.document_url(url))
    }

    /// Records that `url` has served a catalog, a sitemap or a key set.
    pub fn record_served(&self, url: &Url) {
        self.network.tenant.history.record_served(url, self.request.now);
    }

    /// Whether agents that are known may have come from `url`, or by way of it.
    pub async fn had_document(&self, url: &Url) -> bool {
        // A first walk has nothing to lose, and should not wait for the store.
        if self.request.previous.is_empty() && !self.request.rechecks_not_found {
            return self.is_known_to_have_served(url);
        }
        self.previous(url).is_some()
            || self.network.tenant.history.has_served(url, self.request.now).await
    }

    fn is_known_to_have_served(&self, url: &Url) -> bool {
        self.previous(url).is_some()
            || self.network.tenant.history.is_known_to_have_served(url, self.request.now)
    }

    fn document_url(&self, url: &Url) -> String {
        if self.hides_queries { without_secrets(url.as_str()) } else { url.to_string() }
    }

    /// With no `flights` to join, it is made afresh.
    async fn get(
        &self,
        url: &Url,
        options: FetchOptions,
        flights: Option<&SharedFetches>,
    ) -> Result<Fetched, Failure> {
        let bypasses_caches = self.request.forced || flights.is_none();
        let is_named = self.has_named_urls.load(Ordering::Relaxed) || self.previous(url).is_some();
        let get = Get {
            url,
            document_url: self.document_url(url),
            options,
            previous: flights.and(self.previous(url)),
            had_document: self.is_known_to_have_served(url),
            bypasses_caches,
            is_guess: !bypasses_caches && !is_named && !self.request.rechecks_not_found,
            forced_at: self.forced_at,
            now: self.request.now,
            named_by: self.named_by,
            bytes: &self.bytes,
        };
        let flight =
            flights.map_or_else(|| SharedFetches::alone(&get), |flights| flights.join(&get));
        self.flights.lock().push(Arc::clone(&flight));
        let fetch = || fetch::get(&self.network.tenant, &get, &flight.info.is_private);

        let started = Instant::now();
        let shown = without_secrets(url.as_str());
        let fetched = timeout_at(self.deadline, flight.run(fetch)).await.cloned();
        let fetched = fetched.unwrap_or_else(|_| Err(timed_out().about(&shown).into()));
        let may_name_urls = matches!(fetched, Ok(Fetched::Found(_))) && url.path() != "/robots.txt";
        self.has_named_urls.fetch_or(may_name_urls, Ordering::Relaxed);
        let elapsed_ms = started.elapsed().as_millis();
        match &fetched {
            Ok(fetched) => tracing::debug!(
                elapsed_ms,
                "GET {}: {fetched}",
                printable(&self.secrets.redact(&shown))
            ),
            Err(failure) => {
                tracing::debug!(elapsed_ms, "GET {}", self.secrets.redact(&failure.problem.message))
            }
        }
        fetched
    }

    /// The keys that check signatures.
    pub fn keys(&self) -> Keys<'_> {
        Keys { walk: self }
    }

    /// The time on the request's clock, which has gone on since the walk began.
    pub fn now(&self) -> Timestamp {
        let left = self.deadline.saturating_duration_since(Instant::now());
        self.request.now + self.request.budget.min(MAX_BUDGET).saturating_sub(left)
    }

    /// When the request's budget runs out.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Leaves the origin of `url` alone for as long as its reply to a POST asks, if it does.
    pub fn obey_retry_after(&self, url: &Url, status: StatusCode, headers: &HeaderMap) {
        if let Some(pause) = Pause::asked_by(status, headers, self.request.now) {
            self.network.tenant.retry_after.pause_origin(url, pause, self.request.now);
        }
    }

    /// The status and headers with which `url` itself answers `headers`. No credential is sent.
    pub async fn get_anonymously(
        &self,
        url: &Url,
        headers: &HeaderMap,
    ) -> Result<(StatusCode, HeaderMap), Problem> {
        let exchange = async {
            let tenant = &self.network.tenant;
            tenant.policy(self.named_by).check_url(url)?;
            let Ok(request) =
                CheckedRequest::resolve(tenant, url, self.named_by, self.forced_at).await?
            else {
                return Err(Problem::new(ProblemKind::Unreachable, "its host has no address"));
            };
            Ok(request.get_anonymously(headers, self.request.now).await?)
        };
        let reply = self.by_deadline(Box::pin(exchange)).await.flatten();
        reply.map_err(|problem| about_url(problem, url))
    }

    /// Whether a request for `url` would say who is asking.
    pub fn authenticates(&self, url: &Url) -> bool {
        self.network.tenant.keyring.authenticates(&self.network.tenant.keyring.select(url))
    }

    /// Takes the credentials for `url` out of `problem`, in which its server may have quoted them.
    pub async fn redact_credentials(&self, url: &Url, problem: &mut Problem) {
        let tenant = &self.network.tenant;
        let credentials = tenant.keyring.select(url);
        let headers = tenant.keyring.headers(&credentials).await.unwrap_or_default();
        let token =
            tenant.authorizers.among(&credentials).and_then(|it| it.last_header(tenant, url));
        let mut with_keys = url.clone();
        for value in headers.values().chain(&token).filter_map(|value| value.to_str().ok()) {
            // A scheme such as `Bearer` is no secret.
            let key = value.split_once(' ').map_or(value, |(_, key)| key);
            with_keys.query_pairs_mut().append_pair("key", key);
        }
        let mut secrets = SecretQueries::default();
        secrets.add(&with_keys);
        secrets.redact_problem(problem);
    }

    /// Callers may dial a configured agent's origin wherever it is, so a publisher who names that
    /// origin has its addresses checked now instead.
    pub async fn check_unreserved(&self, endpoint: &Endpoint) -> Result<(), Problem> {
        let tenant = &self.network.tenant;
        let Some(url) = endpoint.parsed().filter(|url| tenant.is_reserved(url)) else {
            return Ok(());
        };
        // As callers will find them, which is with the search list.
        let policy = tenant.policy(NamedBy::Operator);
        let addresses = tenant.addresses.or_last_good(&url, policy, MAX_BUDGET);
        let addresses = self.by_deadline(addresses).await??;
        tenant.permitted(self.named_by, &url, &addresses).map(drop)
    }

    /// A client for `url` alone, under the walk's policy and with the credentials for that URL.
    pub async fn client_for(&self, url: &Url) -> Result<Client, Problem> {
        self.network.tenant.retry_after.check(url, self.request.now).map_err(|it| it.problem)?;
        self.is_private.fetch_or(self.network.has_private_credential_for(url), Ordering::Relaxed);
        self.by_deadline(self.network.client_for(self.named_by, url)).await?
    }

    /// The body of a successful reply to `request`, which is for `url`.
    pub async fn send(
        &self,
        url: &Url,
        request: RequestBuilder,
        options: FetchOptions,
    ) -> Result<Bytes, Failure> {
        let exchange = async {
            let mut reply =
                self.network.send(request).boxed().await.map_err(|error| match error {
                    SendError::Credential(problem) => problem,
                    SendError::Request(error) => {
                        explain("the request failed", &error.without_url())
                    }
                })?;
            self.obey_retry_after(url, reply.status(), reply.headers());
            match reply.status() {
                status if !status.is_success() => Err(Failure::status(status, "")),
                _ => Ok(body::read(&mut reply, options.max_bytes, &self.bytes).await?),
            }
        };
        let body = timeout_at(self.deadline.min(Instant::now() + options.timeout), exchange).await;
        body.unwrap_or(Err(timed_out().into())).map_err(|it: Failure| Failure {
            problem: it.problem.about(without_secrets(url.as_str())),
            ..it
        })
    }

    /// The network on which a client from [`client_for`](Self::client_for) sends.
    pub fn network(&self) -> &Network {
        &self.network
    }

    pub fn parser_queues(&self) -> &ParserQueues {
        &self.network.tenant.transport.parser_queues
    }

    /// Counts `bytes` that were built from a document among those that the walk holds.
    pub async fn hold(&self, bytes: usize) -> Result<(), Problem> {
        self.by_deadline(self.bytes.hold(bytes)).await?
    }

    /// The result of `work`, unless the deadline comes first.
    pub(crate) async fn by_deadline<T>(&self, work: impl Future<Output = T>) -> Result<T, Problem> {
        timeout_at(self.deadline, work).await.map_err(|_| timed_out())
    }

    /// As [`Self::by_deadline`], but it leaves a little time in which to make do without the result.
    pub async fn before_deadline<T>(&self, work: impl Future<Output = T>) -> Result<T, Problem> {
        let spare = (self.request.budget / 5).min(MAX_TIME_TO_SPARE);
        timeout_at(self.deadline - spare, work).await.map_err(|_| timed_out())
    }
}

pub fn timed_out() -> Problem {
    Problem::new(ProblemKind::Timeout, "no answer within the time allowed")
}

fn callable(finding: &Finding) -> &[Agent] {
    match finding {
        Finding::Found(agents, _) | Finding::Failed { partial: Some((agents, _)), .. } => agents,
        _ => &[],
    }
}
