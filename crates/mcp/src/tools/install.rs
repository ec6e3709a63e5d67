//! `install`

use agent_locus::{Endpoint, Locus, mcp};
use rmcp::model::CallToolResult;
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::json;

use super::Tool;
use crate::server::Server;
use crate::{Error, Installation, Staleness, homograph, keyed_urls, reply};

const HINT: &str = "No file has been changed. Merge the entry for the user's client to finish.";
const KEYED: &str = "its URL may hold a key, so no entry is shown; the user can copy that URL \
    from the configuration file, and give it to `locus install`";

#[derive(Deserialize, JsonSchema)]
pub(super) struct Install {
    /// The server's URL
    url: Option<String>,
    /// A domain whose server is wanted, if there is no `url`
    domain: Option<String>,
    /// What to call the entry; by default, it is named after the domain
    name: Option<String>,
}

impl Tool for Install {
    const NAME: &str = "install";
    const DESCRIPTION: &str = "Give the file and the entry that add an MCP server to Claude \
        Desktop, VS Code, Cursor or Windsurf. It changes no file itself.";

    async fn run(self, server: &Server) -> CallToolResult {
        let domain = self.domain.as_deref();
        let name = self.name.as_deref();
        let (target, result) = match (&self.url, domain) {
            (Some(url), _) => (json!({"url": url}), of_url(server, url, domain, name).await),
            (None, Some(domain)) => {
                (json!({"domain": domain}), of_domain(&server.locus, domain, name).await)
            }
            (None, None) => return reply::refusal("Give `url` or `domain`."),
        };
        match result {
            // A client could do nothing with the route that would stand in the entry.
            Ok(found) if keyed_urls::include(&server.locus, &found.server_url) => {
                reply::failure(None, target, KEYED)
            }
            Ok(found) => {
                let warning = found.homograph.as_ref().map(homograph::block);
                let origin = (domain.filter(|_| self.url.is_none()))
                    .map(|domain| format!("{domain} publishes the server {}", found.server_url));
                let notice = found.staleness.map(Staleness::notice);
                reply::answer([warning, notice, origin].into_iter().flatten(), &found, Some(HINT))
            }
            Err(error) => reply::failure(None, target, error),
        }
    }
}

/// The user's client will dial it, so a model's URL passes the same check as a publisher's.
async fn of_url(
    server: &Server,
    url: &str,
    domain: Option<&str>,
    name: Option<&str>,
) -> Result<Installation, Error> {
    let endpoint = Endpoint::new(url.trim());
    mcp::check(&server.locus, &endpoint).map_err(|problem| Error::new(problem.message))?;
    server.remotes.approve(url).await?;
    Installation::of_url(url, domain, name)
}

async fn of_domain(locus: &Locus, domain: &str, name: Option<&str>) -> Result<Installation, Error> {
    let found = Installation::of_domain(locus, domain, name).await?;
    found.ok_or_else(|| Error::new("it publishes no MCP server"))
}
