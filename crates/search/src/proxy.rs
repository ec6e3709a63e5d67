//! An egress proxy.

use std::fmt;
use std::str::FromStr;

use agent_locus_core::without_secrets;
use url::{Position, Url};

use crate::SetupError;

/// An HTTP proxy: `http://[user:password@]host:port`, or the same with `https`. Its password is
/// never shown.
#[derive(Clone)]
pub struct Proxy {
    url: Url,
    pub(crate) route: Box<reqwest::Proxy>,
}

impl FromStr for Proxy {
    type Err = SetupError;

    fn from_str(text: &str) -> Result<Self, SetupError> {
        let url = Url::parse(text).map_err(|_| SetupError::Proxy)?;
        if !matches!(url.scheme(), "http" | "https") || &url[Position::BeforePath..] != "/" {
            return Err(SetupError::Proxy);
        }
        let route = reqwest::Proxy::all(url.clone()).map_err(|_| SetupError::Proxy)?.into();
        Ok(Self { url, route })
    }
}

/// With its user, who may be let through to other places than the next, but not its password.
impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = without_secrets(self.url.as_str());
        match self.url.username() {
            "" => f.write_str(&address),
            user => write!(f, "{address} as {user}"),
        }
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Proxy").field(&without_secrets(self.url.as_str())).finish()
    }
}

impl PartialEq for Proxy {
    fn eq(&self, other: &Self) -> bool {
        self.url == other.url
    }
}

impl Eq for Proxy {}
