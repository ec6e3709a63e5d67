//! A row of the MCP Registry, as a change to the mirror.

use agent_locus_core::{Agent, Endpoint, Problem, Protocol, SourceId, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::SmolStr;

use crate::json::{items, label, required, text};
use crate::listed::{Listed, owner_of_endpoint};

#[derive(Serialize, Deserialize)]
pub(crate) enum Change {
    Put(Listed),
    /// Evicts the server, or only this version of it.
    Delete {
        name: SmolStr,
        version: Option<SmolStr>,
    },
}

/// `None` for a version that has been superseded.
pub(crate) fn read(registry: &SourceId, row: &Value) -> Result<Option<Change>, Problem> {
    let (server, meta) = (&row["server"], official(row));
    let name = required(server, "name")?;
    let version = label(&server["version"]);
    let is_superseded = meta["isLatest"] == false;
    if meta["status"] == "deleted" {
        return Ok(Some(Change::Delete {
            name: name.into(),
            version: version.filter(|_| is_superseded),
        }));
    }
    if is_superseded {
        return Ok(None);
    }
    let remotes = || items(&server["remotes"]);
    let mut agent = Agent::new(name, Protocol::Mcp, remotes().filter_map(endpoint));
    agent.version = version;
    agent.description = match (text(&server["title"]), text(&server["description"])) {
        (Some(title), Some(description)) => Some(format!("{title}: {description}").into()),
        (title, description) => title.or(description).map(Into::into),
    };
    agent.tags.extend((meta["status"] == "deprecated").then(|| "deprecated".into()));
    let owner = owner_of_endpoint(&agent);
    Ok(Some(Change::Put(Listed::claim(registry, agent, owner))))
}

pub(crate) fn updated_at(row: &Value) -> Option<Timestamp> {
    let time: jiff::Timestamp = text(&official(row)["updatedAt"])?.parse().ok()?;
    time.as_millisecond().try_into().ok().map(Timestamp::from_millis)
}

fn official(row: &Value) -> &Value {
    &row["_meta"]["io.modelcontextprotocol.registry/official"]
}

/// A URL with a `{variable}` in it is no address until its user fills that in.
fn endpoint(remote: &Value) -> Option<Endpoint> {
    let mut endpoint = Endpoint::new(text(&remote["url"]).filter(|url| !url.contains('{'))?);
    endpoint.binding = text(&remote["type"]).map(Into::into);
    Some(endpoint)
}
