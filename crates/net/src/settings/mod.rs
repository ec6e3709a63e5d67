//! The settings of a process's network.

mod aid_policy;
mod trust;

pub use aid_policy::{AidPolicy, Requirement};
pub use trust::TrustSettings;

use crate::http::LoopMarker;
use crate::{DnsServer, Proxy};

/// Whom to ask and whom to trust. The default is the system's own choice of both.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NetworkSettings {
    /// The recursive DNS servers, in order of preference. Empty means the system's.
    pub dns_servers: Vec<DnsServer>,
    /// PEM files of roots to trust beside the system's, which `SSL_CERT_FILE` can name.
    pub root_certificates: Vec<Vec<u8>>,
    /// The port to dial wherever a URL means 443, for test servers.
    pub https_port: Option<u16>,
    /// The proxy that carries HTTP requests, and finds the addresses of their hosts.
    pub proxy: Option<Proxy>,
    /// What every HTTP request is marked with, if the process is itself a server.
    pub loop_marker: Option<LoopMarker>,
    /// What counts as verified.
    pub trust: TrustSettings,
}

/// Why a setting cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// An entry of [`NetworkSettings::root_certificates`] is not a PEM file of certificates.
    #[error("a root certificate cannot be used: {0}")]
    RootCertificate(String),
    /// The text is not a [`DnsServer`].
    #[error(
        "\"{0}\" is not an IP address, with or without a port, nor tls://ADDRESS[:PORT][#NAME] or https://HOST/PATH"
    )]
    DnsServer(String),
    /// The text, which may hold a password, is not a [`Proxy`].
    #[error("a proxy is written as http://[USER:PASSWORD@]HOST:PORT, the same with https, or env")]
    Proxy,
    /// This environment variable, which may hold a password, names no proxy that can be used.
    #[error("{0} is not an HTTP proxy, written as [http[s]://][USER:PASSWORD@]HOST[:PORT]")]
    ProxyVariable(&'static str),
    /// An entry of [`TrustSettings::trust_anchors`] is at fault.
    #[error("the trust anchor cannot be used: {0}")]
    TrustAnchor(String),
    /// An entry of [`TrustSettings::card_keys`] is at fault.
    #[error("the card keys cannot be used: {0}")]
    CardKeys(String),
    /// The text is no part of an [`AidPolicy`].
    #[error(
        "\"{0}\" is not an AID policy: write default, balanced or strict, then any of pka=if-present|require, dnssec=off|prefer|require, well-known=auto|disable, downgrade=off|warn|fail, domain-binding=off|prefer|require"
    )]
    AidPolicy(String),
    /// A credential, its secret or its prefix is at fault.
    #[error("{0}")]
    Credential(String),
    /// A configured agent is at fault.
    #[error("agent \"{id}\": {reason}")]
    Agent {
        /// Its id, as it was written.
        id: String,
        /// What is wrong with it.
        reason: String,
    },
}
