//! Egress proxies, and the hosts that bypass them.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use agent_locus_core::without_secrets;
use hyper_util::client::proxy::matcher::Matcher;
use url::{Position, Url};

use crate::SetupError;

// In curl's order. It does not read HTTP_PROXY, which a request's header can set under CGI.
const HTTPS_VARIABLES: &[&str] = &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];
const HTTP_VARIABLES: &[&str] = &["http_proxy", "all_proxy", "ALL_PROXY"];
const BYPASS_VARIABLES: &[&str] = &["no_proxy", "NO_PROXY"];
/// What curl assumes for an `http` proxy without a port.
const CURL_PORT: u16 = 1080;

/// The HTTP proxy to use. A password in it is never shown.
///
/// | Written as | Means |
/// |---|---|
/// | `http://[user:password@]host:port`, or the same with `https` | That proxy |
/// | `env` | What curl would use: `https_proxy`, `HTTPS_PROXY`, `http_proxy` or `ALL_PROXY`. If none is set, no proxy |
///
/// In both cases, hosts that `no_proxy` or `NO_PROXY` lists are reached directly. The process's
/// variables are read when the text is parsed.
#[derive(Clone)]
pub struct Proxy(Arc<Routes>);

struct Routes {
    https: Option<Server>,
    http: Option<Server>,
    /// The entries of `NO_PROXY`, joined by commas.
    bypass: String,
    /// Intercepts the hosts that `bypass` does not list.
    matcher: Matcher,
}

#[derive(Clone)]
struct Server {
    url: Url,
    route: reqwest::Proxy,
}

impl Proxy {
    /// Its part of a view, or `None` if it sends nothing through a proxy.
    pub fn identity(&self) -> Option<String> {
        (self.0.https.is_some() || self.0.http.is_some()).then(|| self.to_string())
    }

    /// Whether its URL has a user or a password.
    pub fn has_login(&self) -> bool {
        let mut urls = self.0.https.iter().chain(&self.0.http).map(|server| &server.url);
        urls.any(|url| !url.username().is_empty() || url.password().is_some())
    }

    /// The proxy for `url`, or `None` if its host is dialled directly.
    pub(crate) fn route_to(&self, url: &Url) -> Option<&reqwest::Proxy> {
        let is_plain = matches!(url.scheme(), "http" | "ws");
        let server = if is_plain { self.0.http.as_ref()? } else { self.0.https.as_ref()? };
        let host = format!("https://{}/", url.host_str().unwrap_or_default()).parse();
        let is_bypassed = host.is_ok_and(|host| self.0.matcher.intercept(&host).is_none());
        (!is_bypassed).then_some(&server.route)
    }

    fn read(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, SetupError> {
        let first_set = |names: &[&'static str]| {
            let set = |name| Some((name, variable(name).filter(|it| !it.trim().is_empty())?));
            names.iter().copied().find_map(set)
        };
        let from_variables = |names| match first_set(names) {
            Some((name, value)) => match Server::from_variable(value.trim()) {
                Some(server) => Ok(Some(server)),
                None => Err(SetupError::ProxyVariable(name)),
            },
            None => Ok(None),
        };
        let (https, http) = if text == "env" {
            (from_variables(HTTPS_VARIABLES)?, from_variables(HTTP_VARIABLES)?)
        } else {
            let server = Url::parse(text).ok().and_then(Server::new).ok_or(SetupError::Proxy)?;
            (Some(server.clone()), Some(server))
        };

        let list = first_set(BYPASS_VARIABLES).map(|(_, list)| list).unwrap_or_default();
        let bypass = list.replace(',', " ").split_whitespace().collect::<Vec<_>>().join(",");
        let matcher = Matcher::builder().all("http://proxy.invalid").no(&bypass).build_lossy();
        Ok(Self(Arc::new(Routes { https, http, bypass, matcher })))
    }
}

impl Server {
    fn new(url: Url) -> Option<Self> {
        if !matches!(url.scheme(), "http" | "https") || &url[Position::BeforePath..] != "/" {
            return None;
        }
        Some(Self { route: reqwest::Proxy::all(url.clone()).ok()?, url })
    }

    /// As for curl, the scheme and the port may be left out, and a path is ignored.
    fn from_variable(value: &str) -> Option<Self> {
        let (scheme, rest) = value.split_once("://").unwrap_or(("http", value));
        let mut url = Url::parse(&format!("{scheme}://{rest}")).ok()?;
        // A URL forgets a port that is its scheme's default, so look for one under another scheme.
        let has_port = Url::parse(&format!("proxy://{rest}")).ok()?.port().is_some();
        if !has_port && url.scheme() == "http" {
            url.set_port(Some(CURL_PORT)).ok()?;
        }
        url.set_path("/");
        Self::new(url)
    }
}

impl FromStr for Proxy {
    type Err = SetupError;

    fn from_str(text: &str) -> Result<Self, SetupError> {
        Self::read(text, |name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |it: &Option<Server>| it.as_ref().map_or("none".into(), Server::to_string);
        let https = shown(&self.0.https);
        let http = shown(&self.0.http);
        f.write_str(&https)?;
        if http != https {
            write!(f, ", and {http} for plain HTTP")?;
        }
        if !self.0.bypass.is_empty() {
            write!(f, ", except for {}", self.0.bypass)?;
        }
        Ok(())
    }
}

/// With its user, who may be let through to other places than the next, but not its password.
impl fmt::Display for Server {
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
        let shown = |it: &Option<Server>| it.as_ref().map(|it| without_secrets(it.url.as_str()));
        f.debug_struct("Proxy")
            .field("https", &shown(&self.0.https))
            .field("http", &shown(&self.0.http))
            .field("bypass", &self.0.bypass)
            .finish()
    }
}

impl PartialEq for Proxy {
    fn eq(&self, other: &Self) -> bool {
        self.0.https == other.0.https
            && self.0.http == other.0.http
            && self.0.bypass == other.0.bypass
    }
}

impl Eq for Proxy {}

impl PartialEq for Server {
    fn eq(&self, other: &Self) -> bool {
        self.url == other.url
    }
}

#[cfg(test)]
mod tests {
    use agent_locus_core::{AddressPolicy, Endpoint, ProblemKind};
    use agent_locus_lab::Lab;

    use super::*;
    use crate::network::NoShelf;
    use crate::{Network, NetworkSettings, Transport};

    fn read(text: &str, variables: &[(&str, &str)]) -> Result<Proxy, SetupError> {
        Proxy::read(text, |name| Some(variables.iter().find(|it| it.0 == name)?.1.to_owned()))
    }

    #[test]
    fn env_reads_the_variables_that_curl_does() {
        let identity = |variables| read("env", variables).unwrap().identity();
        assert_eq!(identity(&[("HTTP_PROXY", "http://a:1"), ("NO_PROXY", "b")]), None);
        assert_eq!(
            identity(&[("https_proxy", "a:1"), ("HTTPS_PROXY", "b:2")]).unwrap(),
            "http://a:1/, and none for plain HTTP"
        );
        assert_eq!(
            identity(&[("https_proxy", ""), ("ALL_PROXY", "me:pw@a"), ("http_proxy", "b:80/x")])
                .unwrap(),
            "http://a:1080/ as me, and http://b/ for plain HTTP"
        );
        let socks = read("env", &[("HTTPS_PROXY", "socks5://me:hunter2@a:1")]);
        assert_eq!(socks, Err(SetupError::ProxyVariable("HTTPS_PROXY")));
    }

    #[test]
    fn a_named_proxy_ignores_every_variable_but_no_proxy() {
        let proxy = read("http://me:pw@a:1", &[("HTTPS_PROXY", "b:2")]).unwrap();
        assert_eq!(proxy.identity().unwrap(), "http://a:1/ as me");

        let proxy = read("http://a:1", &[("NO_PROXY", "Corp.test, .svc 10.0.0.0/8,::1")]).unwrap();
        let is_direct =
            |host| proxy.route_to(&format!("https://{host}/").parse().unwrap()).is_none();
        for host in ["corp.test", "a.corp.test.:8443", "a.svc", "10.1.2.3", "[::1]"] {
            assert!(is_direct(host), "{host}");
        }
        for host in ["notcorp.test", "corp.test.example", "11.1.2.3"] {
            assert!(!is_direct(host), "{host}");
        }
    }

    /// It is here because a test cannot set the process's variables.
    #[tokio::test]
    async fn a_call_that_bypasses_the_proxy_has_its_addresses_checked() {
        let lab = Lab::start().await.unwrap();
        lab.publish_host("inner.test").unwrap();
        let front = lab.open_proxy(None).unwrap();
        let proxy = read(&format!("http://{}", front.addr()), &[("NO_PROXY", "inner.test")]);
        let transport = Transport::new(NetworkSettings {
            dns_servers: vec![lab.dns_addr().into()],
            https_port: Some(lab.https_port()),
            proxy: Some(proxy.unwrap()),
            ..NetworkSettings::default()
        });
        let network =
            Network::new(&transport.unwrap(), AddressPolicy::default(), Arc::new(NoShelf));

        assert_eq!(network.check_endpoint(&Endpoint::new("https://outer.test/")).await, Ok(()));
        let refusal = network.check_endpoint(&Endpoint::new("https://inner.test/")).await;
        assert_eq!(refusal.unwrap_err().kind, ProblemKind::Forbidden);
        let client = network.http_client().await.unwrap();
        assert!(client.get("https://inner.test/").send().await.unwrap_err().is_connect());
        assert_eq!((front.connection_count(), lab.web().connection_count()), (0, 0));
    }
}
