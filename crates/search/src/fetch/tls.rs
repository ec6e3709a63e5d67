//! Whom HTTPS clients trust.

use std::fmt::Display;
use std::sync::{Arc, Once};

use agent_locus_core::Problem;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio::sync::OnceCell;

use crate::SetupError;
use crate::transport::{internal, off_thread};

const USER_AGENT: &str = concat!("agent-locus/", env!("CARGO_PKG_VERSION"));

pub(crate) struct Tls {
    extra_roots: RootCertStore,
    config: OnceCell<Arc<ClientConfig>>,
    preloading: Once,
}

impl Tls {
    pub(crate) fn new(pem_files: &[Vec<u8>]) -> Result<Self, SetupError> {
        let mut extra_roots = RootCertStore::empty();
        for pem in pem_files {
            let known = extra_roots.len();
            for certificate in CertificateDer::pem_slice_iter(pem) {
                extra_roots.add(certificate.map_err(unusable)?).map_err(unusable)?;
            }
            if extra_roots.len() == known {
                return Err(unusable("it holds no PEM certificate"));
            }
        }
        Ok(Self { extra_roots, config: OnceCell::new(), preloading: Once::new() })
    }

    /// Starts loading the system's roots, without waiting for them.
    pub(crate) fn preload(self: &Arc<Self>) {
        self.preloading.call_once(|| {
            let tls = self.clone();
            tokio::spawn(async move { tls.config().await.is_ok() });
        });
    }

    pub(crate) async fn config(&self) -> Result<&Arc<ClientConfig>, Problem> {
        let load_once = || {
            let extra_roots = self.extra_roots.clone();
            off_thread(|| load(extra_roots).map(Arc::new))
        };
        self.config.get_or_try_init(load_once).await
    }
}

/// What all our clients have in common. A proxy would resolve names out of the policy's sight.
pub(crate) fn client_builder(config: &ClientConfig) -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .tls_backend_preconfigured(config.clone())
        .no_proxy()
        .user_agent(USER_AGENT)
}

/// A system with no roots can still use DNS and plain HTTP, so that is no error.
fn load(mut roots: RootCertStore) -> Result<ClientConfig, Problem> {
    let system = rustls_native_certs::load_native_certs();
    roots.add_parsable_certificates(system.certs);
    if roots.is_empty() {
        tracing::warn!(errors = ?system.errors, "no root certificates: HTTPS will not be trusted");
    }
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut config = ClientConfig::builder_with_provider(provider)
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
