//! The entries that add a remote server to MCP clients. Nothing is written.

mod clients;
mod literal;
mod via;

use std::collections::BTreeMap;

use agent_locus::{Endpoint, Locus, Protocol, Query, Target, mcp};
use serde::Serialize;
use url::Position;

pub use self::clients::ClientConfig;
use self::clients::Entry;
use self::literal::check_name;
pub(crate) use self::literal::literal_url;
pub use self::via::{Installations, Via};
use crate::published::{Records, callable};
use crate::remote::parse_url;
use crate::{Error, Staleness, homograph};

const INSTRUCTIONS: &str = "\
Open your client's config_path, or begin with {} if there is no such file, and put its entry inside \
the object at merge_at. Keep the entries that are there, and ask before replacing one of the same \
name. Claude Desktop's file takes no URL, so its entry runs the mcp-remote bridge, which needs \
Node.js; Settings > Connectors takes the URL itself.";
const ENCODED: &str = "\
The URL has characters that an editor or a shell would expand, so they are percent-encoded here. \
If they stood for a variable, it has not been filled in.";

/// How to add one server to each client.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Installation {
    /// What the entries call it.
    pub server_name: String,
    /// Where it is.
    pub server_url: String,
    /// `win32`, `darwin` or `linux`: whose paths these are.
    pub platform: &'static str,
    /// By client: `claude_desktop`, `cursor`, `vscode` and `windsurf`.
    pub configs: BTreeMap<&'static str, ClientConfig>,
    /// What to do with them.
    pub instructions: &'static str,
    /// Set if the server was found in an answer that is past its TTL.
    #[serde(flatten)]
    pub staleness: Option<Staleness>,
    /// Set if the URL has had to be percent-encoded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<&'static str>,
    /// Set if the domain or the server's host could pass for another.
    #[serde(skip)]
    pub homograph: Option<String>,
}

impl Installation {
    /// For the best server in the domain's `_mcp` records, or else from any other source.
    /// `None` if the domain definitely has none.
    pub async fn of_domain(
        locus: &Locus,
        domain: &str,
        name: Option<&str>,
    ) -> Result<Option<Self>, Error> {
        let Records { domain, servers, mut staleness, .. } = Records::of(locus, domain).await?;
        let mut server = servers.into_iter().next();
        let publisher = Target::from(domain.clone());
        if server.is_none() {
            let query = Query::from(publisher.clone()).transport(Protocol::Mcp);
            let found = locus.discover(&query).await.map_err(Error::new)?;
            server = found.agents.iter().find_map(|agent| callable(agent));
            staleness = Staleness::of(&found);
        }
        let Some(server) = server else { return Ok(None) };
        let installation = Self::new(&server, Some(domain.as_str()), name)?;
        let approval = mcp::approve(locus, &parse_url(&server.url)?, Some(&publisher)).await;
        approval.map_err(|problem| Error::new(problem.message))?;
        Ok(Some(Self { staleness, ..installation }))
    }

    /// For the server at `url`, which is not contacted. With no `name`, it is named after `domain`,
    /// or else its host.
    pub fn of_url(url: &str, domain: Option<&str>, name: Option<&str>) -> Result<Self, Error> {
        Self::new(&Endpoint::new(url), domain, name)
    }

    fn new(server: &Endpoint, domain: Option<&str>, name: Option<&str>) -> Result<Self, Error> {
        let published = parse_url(&server.url)?;
        let url = parse_url(&literal_url(&published)?)?;
        // It refuses other schemes, and a password, which would end up in a file.
        url.as_str().parse::<Target>().map_err(Error::new)?;
        let name = name.map(str::trim).filter(|name| !name.is_empty()).map_or_else(
            || default_name(domain.or(url.host_str()).unwrap_or_default()),
            Into::into,
        );
        check_name(&name)?;

        let is_sse = server.binding == Some("sse".into());
        let homograph = domain.into_iter().chain([url.as_str()]).find_map(homograph::of_target);
        let note = (url.as_str() != &published[..Position::AfterQuery]).then_some(ENCODED);
        let entry = Entry { name, url, is_sse, token_variable: None };
        Ok(Self { homograph, note, ..Self::of_entry(entry) })
    }

    fn of_entry(entry: Entry) -> Self {
        Self {
            server_name: entry.name.clone(),
            server_url: entry.url.to_string(),
            platform: clients::platform(),
            configs: clients::configs(&[entry]),
            instructions: INSTRUCTIONS,
            staleness: None,
            note: None,
            homograph: None,
        }
    }
}

fn default_name(host: &str) -> String {
    let host = host.trim().to_ascii_lowercase();
    let mut name = host.strip_prefix("mcp.").unwrap_or(&host).replace('.', "-");
    name.retain(|c| c.is_ascii_alphanumeric() || c == '-');
    if name.is_empty() { "server".into() } else { name }
}
