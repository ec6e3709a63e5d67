//! The conventions that take one record or one document: AID, `_mcp` and A2A cards.

use serde_json::{Value, json};
use url::Url;

use super::greeting;
use crate::{
    Error, Lab, Record, Response,
    dns::{DEFAULT_TTL, normalise},
};

/// Other conventions. Each gives its hosts an address and makes its endpoints answer calls.
impl Lab {
    /// Gives `host` an A record for the lab, unless it has an address or an alias.
    pub fn publish_host(&self, host: &str) -> Result<(), Error> {
        self.dns().ensure_address(host, DEFAULT_TTL)
    }

    /// Serves `response` at `url` and gives the host an address.
    pub fn publish_document(&self, url: &str, response: Response) -> Result<(), Error> {
        self.web().serve(url, response)?;
        parse(url)?.domain().map_or(Ok(()), |host| self.publish_host(host))
    }

    /// Sets the AID record at `_agent.{domain}`. The endpoint names itself after the domain.
    pub fn publish_aid(&self, domain: &str, protocol: &str, endpoint: &str) -> Result<(), Error> {
        self.publish_host(domain)?;
        self.open_endpoint(domain, endpoint)?;
        let record = Record::txt(format!("v=aid1;uri={endpoint};p={protocol}"));
        self.dns().set(&format!("_agent.{domain}"), [record])
    }

    /// Adds a record at `_mcp.{domain}` beside any others. `auth` is `none`, `apikey` or `oauth2`;
    /// the endpoint does not enforce it, and names itself after the domain.
    pub fn publish_mcp(&self, domain: &str, endpoint: &str, auth: &str) -> Result<(), Error> {
        self.publish_host(domain)?;
        self.open_endpoint(domain, endpoint)?;
        let record = Record::txt(format!("v=mcp1; src={endpoint}; auth={auth}"));
        self.dns().add(&format!("_mcp.{domain}"), record)
    }

    /// Serves an A2A 0.3 card with these skill ids at the well-known path of `host`, and returns
    /// the endpoint that it names: `https://{host}/a2a`.
    pub fn publish_a2a_card(
        &self,
        host: &str,
        name: &str,
        skills: &[&str],
    ) -> Result<String, Error> {
        let host = normalise(host)?;
        self.serve_a2a_card(&host, name, a2a_card(&host, name, skills))
    }

    pub(super) fn serve_a2a_card(
        &self,
        host: &str,
        name: &str,
        card: Value,
    ) -> Result<String, Error> {
        let endpoint = a2a_endpoint(host);
        self.open_endpoint(name, &endpoint)?;
        let card_url = format!("https://{host}/.well-known/agent-card.json");
        self.web().serve(&card_url, Response::json(card))?;
        Ok(endpoint)
    }

    fn open_endpoint(&self, agent: &str, endpoint: &str) -> Result<(), Error> {
        let url = parse(endpoint)?;
        self.publish_document(endpoint, greeting(agent, url.host_str().unwrap_or_default()))
    }
}

pub(crate) fn a2a_card(host: &str, name: &str, skills: &[&str]) -> Value {
    let skills: Vec<_> = skills
        .iter()
        .map(|id| json!({ "id": id, "name": id, "description": id, "tags": [] }))
        .collect();
    json!({
        "protocolVersion": "0.3.0",
        "name": name,
        "description": format!("{name} at {host}"),
        "version": "1.0.0",
        "url": a2a_endpoint(host),
        "preferredTransport": "JSONRPC",
        "capabilities": {},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": skills,
    })
}

pub(crate) fn a2a_endpoint(host: &str) -> String {
    format!("https://{host}/a2a")
}

fn parse(url: &str) -> Result<Url, Error> {
    Url::parse(url).map_err(|_| Error::InvalidUrl(url.to_owned()))
}
