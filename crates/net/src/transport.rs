//! What a process shares among its tenants.

use std::fmt;
use std::sync::{Arc, Once};

use agent_locus_core::{Clock, Problem, ProblemKind, SystemClock};

use crate::dns::{DnsConfig, Dnssec};
use crate::fetch::FetchClients;
use crate::http::body::DocumentMemory;
use crate::http::{LoopMarker, Tls};
use crate::jose::KeySet;
use crate::parse::offload::ParserQueues;
use crate::task::Quota;
use crate::{AidPolicy, NetworkSettings, Proxy, SetupError};

// With the few idle origins, these keep a process within 1,024 file descriptors.
const MAX_DNS_SOCKETS: usize = 256;
/// Each has one connection, or is making it.
const MAX_BUSY_ORIGINS: usize = 272;
/// Busy origins that speak HTTP/1.1, and so may have three more connections.
const MAX_HTTP1_ORIGINS: usize = 96;
/// Attempts to connect that run beside another, to a further address of the same host.
const MAX_EXTRA_ATTEMPTS: usize = 64;
const MAX_IDLE_ORIGINS: usize = 32;
const MAX_HTTP_REQUESTS: usize = 256;

/// The DNS client, TLS configuration and limits of a process. Clones are the same transport.
#[derive(Clone)]
pub struct Transport {
    pub(crate) dns: Arc<DnsConfig>,
    pub(crate) dnssec: Arc<Dnssec>,
    pub(crate) tls: Arc<Tls>,
    pub(crate) card_keys: Arc<KeySet>,
    pub(crate) fetch_clients: Arc<FetchClients>,
    preloading: Arc<Once>,
    pub(crate) dns_sockets: Quota,
    pub(crate) busy_origins: Quota,
    pub(crate) http1_origins: Quota,
    pub(crate) extra_attempts: Quota,
    pub(crate) http_requests: Quota,
    pub(crate) document_memory: DocumentMemory,
    pub(crate) parser_queues: ParserQueues,
    pub(crate) https_port: Option<u16>,
    pub(crate) proxy: Option<Proxy>,
    pub(crate) loop_marker: Option<LoopMarker>,
    pub(crate) aid_policy: AidPolicy,
    pub(crate) validates_dnssec: bool,
    pub(crate) clock: Arc<dyn Clock>,
}

impl Transport {
    /// Checks the settings. It needs no runtime and reads nothing: the system's DNS settings and
    /// roots are loaded when they are first wanted.
    pub fn new(settings: NetworkSettings) -> Result<Self, SetupError> {
        let tls = Arc::new(Tls::new(&settings.root_certificates)?);
        Ok(Self {
            dns: Arc::new(DnsConfig::new(&settings.dns_servers, &tls, settings.proxy.as_ref())),
            dnssec: Arc::new(Dnssec::new(&settings.trust)?),
            tls,
            card_keys: Arc::new(KeySet::configured(&settings.trust.card_keys)?),
            fetch_clients: Arc::new(FetchClients::new(MAX_IDLE_ORIGINS)),
            preloading: Arc::new(Once::new()),
            dns_sockets: Quota::new(MAX_DNS_SOCKETS),
            busy_origins: Quota::new(MAX_BUSY_ORIGINS),
            http1_origins: Quota::new(MAX_HTTP1_ORIGINS),
            extra_attempts: Quota::new(MAX_EXTRA_ATTEMPTS),
            http_requests: Quota::new(MAX_HTTP_REQUESTS),
            document_memory: DocumentMemory::new(),
            parser_queues: ParserQueues::new(),
            https_port: settings.https_port,
            proxy: settings.proxy,
            loop_marker: settings.loop_marker,
            aid_policy: settings.trust.aid,
            validates_dnssec: settings.trust.validates_dnssec,
            clock: Arc::new(SystemClock),
        })
    }

    /// Judges the expiry of OAuth tokens on `clock`.
    #[must_use]
    pub fn with_clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// Starts reading the system's roots and hosts file, without waiting for them.
    pub(crate) fn preload(&self) {
        self.preloading.call_once(|| {
            let tls = self.tls.clone();
            let dns = self.dns.clone();
            tokio::spawn(async move {
                // A failure is met again by whoever needs the result.
                _ = tls.config().await;
                dns.preload().await;
            });
        });
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transport").finish_non_exhaustive()
    }
}

/// A fault that no publisher or setting should be able to cause.
pub fn internal(cause: impl fmt::Display) -> Problem {
    Problem::new(ProblemKind::Internal, cause.to_string())
}
