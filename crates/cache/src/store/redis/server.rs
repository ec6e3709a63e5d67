//! Where the server is, and opening a connection to it.
//!
//! The Redis client would build its TLS on rustls's process-wide provider, and panics if the program
//! links two and has chosen neither. So the stream is opened here, with a provider that is named.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, ConnectionAddr, IntoConnectionInfo as _, RedisConnectionInfo,
    RedisResult,
};
use rustls::pki_types::pem::PemObject as _;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

const REPLY_LIMIT: Duration = Duration::from_millis(1500);
/// It quotes nothing: in a URL that is mistyped, any part may be the password.
const BAD_URL: &str = "the URL is not like redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], with any of @ : / # ? % in the password percent-encoded";

/// A connection, and the task that drives it.
pub(super) type Connected = (MultiplexedConnection, AbortOnDropHandle<()>);

pub(super) struct Server {
    /// Its address, without a password.
    pub(super) display_name: String,
    address: ConnectionAddr,
    settings: RedisConnectionInfo,
    /// `None` for the system's.
    roots: Option<RootCertStore>,
    tls: OnceCell<TlsConnector>,
}

impl Server {
    pub(super) fn new(url: &str, roots: Option<&[u8]>) -> Result<Self, String> {
        let url = redis::parse_redis_url(url).ok_or(BAD_URL)?;
        // A / # or ? in a password ends the authority early, and its start is then read as a port.
        let has_late_at = [Some(url.path()), url.query(), url.fragment()]
            .into_iter()
            .flatten()
            .any(|part| part.contains('@'));
        if url.has_host() && has_late_at {
            return Err(BAD_URL.into());
        }
        let scheme = url.scheme().to_owned();
        let info = url.into_connection_info().map_err(|_| BAD_URL)?;
        let address = info.addr().clone();
        let roots = match address {
            ConnectionAddr::TcpTls { insecure: true, .. } => {
                return Err("#insecure is not supported; give the server's root certificate".into());
            }
            ConnectionAddr::TcpTls { .. } => roots.map(roots_in).transpose()?,
            _ => None,
        };
        Ok(Self {
            display_name: format!("{scheme}://{address}"),
            address,
            // The server's ACL then need not allow CLIENT SETINFO.
            settings: info.redis_settings().clone().set_skip_set_lib_name(),
            roots,
            tls: OnceCell::new(),
        })
    }

    pub(super) async fn connect(&self) -> RedisResult<Connected> {
        match &self.address {
            ConnectionAddr::Tcp(host, port) => self.log_in(dial(host, *port).await?).await,
            ConnectionAddr::TcpTls { host, port, .. } => {
                let name = ServerName::try_from(host.clone()).map_err(io::Error::other)?;
                let tls = self.tls.get_or_try_init(|| self.tls_connector()).await?;
                self.log_in(tls.connect(name, dial(host, *port).await?).await?).await
            }
            #[cfg(unix)]
            ConnectionAddr::Unix(path) => {
                self.log_in(tokio::net::UnixStream::connect(path).await?).await
            }
            _ => Err(io::Error::from(io::ErrorKind::Unsupported).into()),
        }
    }

    async fn log_in(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> RedisResult<Connected> {
        let config = AsyncConnectionConfig::new().set_response_timeout(Some(REPLY_LIMIT));
        let (connection, driver) =
            MultiplexedConnection::new_with_config(&self.settings, stream, config).await?;
        Ok((connection, AbortOnDropHandle::new(tokio::spawn(driver))))
    }

    async fn tls_connector(&self) -> io::Result<TlsConnector> {
        let roots = match &self.roots {
            Some(roots) => roots.clone(),
            None => {
                let system = tokio::task::spawn_blocking(rustls_native_certs::load_native_certs);
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(system.await?.certs);
                roots
            }
        };
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        // The first use of aws-lc's generator in a process takes 40 ms.
        let random = provider.secure_random;
        _ = tokio::task::spawn_blocking(move || random.fill(&mut [0])).await?;
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Arc::new(config).into())
    }
}

/// Connects to whichever of the host's addresses answers first.
async fn dial(host: &str, port: u16) -> io::Result<TcpStream> {
    let addresses = tokio::net::lookup_host((host, port)).await?;
    let attempts: Vec<_> = addresses.map(|address| Box::pin(TcpStream::connect(address))).collect();
    if attempts.is_empty() {
        return Err(io::Error::new(io::ErrorKind::NotFound, "its name has no address"));
    }
    let (stream, _) = futures_util::future::select_ok(attempts).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

fn roots_in(pem: &[u8]) -> Result<RootCertStore, String> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten());
    if roots.is_empty() {
        return Err("its root certificates hold no usable PEM certificate".into());
    }
    Ok(roots)
}
