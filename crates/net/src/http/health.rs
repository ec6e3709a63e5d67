//! Asking whether a server is up and how long its certificate lasts, for a publisher's own checks.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Problem, Timestamp};
use http::header::CONTENT_TYPE;
use http::{Method, StatusCode};
use reqwest::redirect::Policy;
use rustls::client::Resumption;
use rustls::pki_types::UnixTime;
use rustls::time_provider::TimeProvider;
use rustls::{CertificateError, ClientConfig};
use url::Url;

use super::tls_advice::tls_error;
use super::{explain, root_cause};
use crate::{NamedBy, Network, internal};

const TIMEOUT: Duration = Duration::from_secs(5);

impl Network {
    /// The status with which `url` answers `method`. A POST has an empty JSON object for its body.
    /// No credential's header is sent, and no redirect is followed.
    pub async fn status_of(&self, method: Method, url: &Url) -> Result<StatusCode, Problem> {
        let client = self.one_off_client(url, self.tenant.transport.tls.config().await?)?;
        let mut request = client.request(method.clone(), url.clone());
        if method == Method::POST {
            request = request.header(CONTENT_TYPE, "application/json").body("{}");
        }
        let response = request.send().await;
        Ok(response.map_err(|error| explain("there is no answer", &error.without_url()))?.status())
    }

    /// When the certificate chain of `url` expires, if that is between now and `by`.
    ///
    /// A handshake is made with the clock set to `by`, so the verifier that clients use is the judge.
    pub async fn certificate_expiry(&self, url: &Url, by: Timestamp) -> Option<Timestamp> {
        let mut config = ClientConfig::clone(self.tenant.transport.tls.config().await.ok()?);
        config.time_provider = Arc::new(FixedTime(by));
        // A resumed session has no certificate.
        config.resumption = Resumption::disabled();
        let client = self.one_off_client(url, &config).ok()?;
        let error = client.head(url.clone()).send().await.err()?;
        match tls_error(root_cause(&error))? {
            rustls::Error::InvalidCertificate(CertificateError::ExpiredContext {
                not_after,
                ..
            }) => Some(Timestamp::default() + Duration::from_secs(not_after.as_secs())),
            _ => None,
        }
        .filter(|expiry| *expiry > self.tenant.now())
    }

    fn one_off_client(&self, url: &Url, tls: &ClientConfig) -> Result<reqwest::Client, Problem> {
        let tenant = &self.tenant;
        tenant.policy(NamedBy::Operator).check_url(url)?;
        let credentials = tenant.keyring.select(url);
        let builder = tenant.resolving_client_builder(NamedBy::Operator, url, &credentials, tls)?;
        builder.redirect(Policy::none()).timeout(TIMEOUT).build().map_err(internal)
    }
}

#[derive(Debug)]
struct FixedTime(Timestamp);

impl TimeProvider for FixedTime {
    fn current_time(&self) -> Option<UnixTime> {
        Some(UnixTime::since_unix_epoch(self.0.since(Timestamp::default())))
    }
}
