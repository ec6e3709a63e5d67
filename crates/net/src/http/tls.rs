//! Whom HTTPS clients trust.

use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use agent_locus_core::Problem;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use super::key_exchange::{GROUPS, SystemRandom};
use crate::SetupError;
use crate::task::SingleFlight;
use crate::{internal, off_thread};

const USER_AGENT: &str = concat!("agent-locus/", env!("CARGO_PKG_VERSION"));

pub(crate) struct Tls {
    extra_roots: RootCertStore,
    loading: SingleFlight<(), Arc<ClientConfig>>,
    config: OnceLock<Arc<ClientConfig>>,
}

impl Tls {
    pub(crate) fn new(pem_files: &[Vec<u8>]) -> Result<Self, SetupError> {
        let mut extra_roots = RootCertStore::empty();
        for pem in pem_files {
            extra_roots.roots.extend(roots_in(pem)?.roots);
        }
        Ok(Self { extra_roots, loading: SingleFlight::while_in_use(1), config: OnceLock::new() })
    }

    pub(crate) async fn config(&self) -> Result<&Arc<ClientConfig>, Problem> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let load_once = || {
            let extra_roots = self.extra_roots.clone();
            off_thread(|| load(extra_roots).map(Arc::new))
        };
        let loading = self.loading.join((), |_| true, || ());
        let config = loading.try_run(load_once).await?;
        Ok(self.config.get_or_init(|| Arc::clone(config)))
    }
}

/// What all our clients have in common. reqwest may not pick a proxy from the environment by
/// itself, since a proxy resolves names out of the policy's sight.
pub(crate) fn client_builder(
    config: ClientConfig,
    proxy: Option<&reqwest::Proxy>,
) -> reqwest::ClientBuilder {
    let builder =
        reqwest::Client::builder().tls_backend_preconfigured(config).user_agent(USER_AGENT);
    match proxy {
        Some(proxy) => builder.proxy(proxy.clone()),
        None => builder.no_proxy(),
    }
}

/// For clients. It leaves aws-lc's generator alone, unless a client certificate has to sign.
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider {
        kx_groups: GROUPS.into(),
        secure_random: &SystemRandom,
        ..rustls::crypto::aws_lc_rs::default_provider()
    })
}

/// The certificates in `pem`: at least one.
pub(crate) fn roots_in(pem: &[u8]) -> Result<RootCertStore, SetupError> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(pem) {
        roots.add(certificate.map_err(unusable)?).map_err(unusable)?;
    }
    if roots.is_empty() { Err(unusable("it holds no PEM certificate")) } else { Ok(roots) }
}

/// A system with no roots can still use DNS and plain HTTP, so that is no error.
fn load(mut roots: RootCertStore) -> Result<ClientConfig, Problem> {
    let system = rustls_native_certs::load_native_certs();
    roots.add_parsable_certificates(system.certs);
    if roots.is_empty() {
        tracing::warn!(errors = ?system.errors, "no root certificates: HTTPS will not be trusted");
    }
    let mut config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(internal)?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config)
}

fn unusable(cause: impl Display) -> SetupError {
    SetupError::RootCertificate(cause.to_string())
}
