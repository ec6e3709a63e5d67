//! The `mcp.json` of Claude Desktop, Claude Code, Cursor, VS Code or Windsurf, as configured agents.

mod mcp_remote;
mod server;
mod variables;

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use agent_locus_core::{Domain, printable};
use agent_locus_search::ConfiguredAgent;
use serde::Deserialize;
use serde_json::{Map, Value};

use self::server::{Remote, Server};
use self::variables::Variables;
use super::value::shown;

/// The top-level keys that mark a file as a client's.
const KEYS: [&str; 6] = ["mcpServers", "servers", "inputs", "mcp", "mcp.servers", "projects"];
/// Clients keep other things in these, so they may have none of those keys.
const FILE_NAMES: [&str; 2] = ["claude_desktop_config.json", ".claude.json"];

/// Each entry is read by itself, so that a bad one spoils no other.
type Entries = Map<String, Value>;

/// A client's file. Its variables are expanded when it is loaded.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct McpJson {
    #[serde(skip)]
    path: PathBuf,
    mcp_servers: Option<Entries>,
    /// VS Code's `mcp.json`.
    servers: Option<Entries>,
    /// VS Code's `settings.json`, which may also join the two keys with a dot.
    mcp: Option<Section>,
    #[serde(rename = "mcp.servers")]
    dotted_servers: Option<Entries>,
    /// Claude Code's `~/.claude.json`.
    projects: BTreeMap<PathBuf, Project>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(expecting = "an object with `servers`")]
struct Section {
    servers: Option<Entries>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a project")]
struct Project {
    mcp_servers: Option<Entries>,
    disabled_mcp_servers: Option<Vec<String>>,
}

impl McpJson {
    /// Whether the JSON file at `path`, with these top-level keys, is a client's.
    pub(super) fn is_one<'a>(path: &Path, mut keys: impl Iterator<Item = &'a String>) -> bool {
        keys.any(|key| KEYS.contains(&key.as_str()))
            || FILE_NAMES.iter().any(|name| path.ends_with(name))
    }

    pub(super) fn parse(path: &Path, json: &str) -> serde_json::Result<Self> {
        Ok(Self { path: path.into(), ..serde_json::from_str(json)? })
    }

    /// An agent for each entry. One that cannot be called is there to say why.
    pub(super) fn load(&self) -> Vec<ConfiguredAgent> {
        let file = shown(&self.path);
        let mut servers = self.read_servers(&Variables::for_file(&self.path));
        reject_conflicts(&mut servers);

        let mut agents = Vec::new();
        let mut local_names = Vec::new();
        let mut hidden = Vec::new();
        for (name, server) in servers {
            let agent = ConfiguredAgent::mcp_server(name);
            let about = |reason: &str| self.why_unusable(name, reason);
            match server {
                Ok(Server::Remote(remote)) => agents.push(remote.agent),
                Ok(Server::Local) => {
                    local_names.push(format!("\"{name}\""));
                    hidden.push(agent.unusable(about("it is a local program, and is never run")));
                }
                Ok(Server::Inactive(reason)) => hidden.push(agent.unusable(about(&reason))),
                Err(reason) => {
                    tracing::warn!("{}", printable(&about(&reason)));
                    agents.push(agent.unusable(about(&reason)));
                }
            }
        }
        if !local_names.is_empty() {
            let names = local_names.join(", ");
            let note =
                format!("{file}: these servers are local programs, and are not run: {names}");
            tracing::warn!("{}", printable(&note));
        } else if agents.is_empty() {
            tracing::warn!("{} lists no remote MCP server that is enabled", printable(&file));
        }
        // Of unusable agents with one id the last is kept, and a remote server's reason matters most.
        hidden.extend(agents);
        hidden
    }

    /// Why each faulty entry cannot be used.
    pub(super) fn faults(&self) -> Vec<String> {
        let mut servers = self.read_servers(&Variables::for_file(&self.path));
        reject_conflicts(&mut servers);
        let faulty = servers.into_iter().filter_map(|(name, server)| Some((name, server.err()?)));
        faulty.map(|(name, reason)| self.why_unusable(name, &reason)).collect()
    }

    fn why_unusable(&self, name: &str, reason: &str) -> String {
        format!("\"{name}\" in {} cannot be used: {reason}", shown(&self.path))
    }

    /// The files that its entries name. Their paths may hold variables, so only reading shows them.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        let variables = Variables::for_file(&self.path);
        self.read_servers(&variables);
        variables.files_read()
    }

    fn read_servers(&self, variables: &Variables) -> Vec<(&str, Result<Server, String>)> {
        let project = self.current_project();
        let mut servers = BTreeMap::new();
        for (folder, other) in &self.projects {
            for name in other.mcp_servers.iter().flat_map(Map::keys) {
                let reason = format!("it belongs to the project in {}", folder.display());
                servers.insert(name.as_str(), Ok(Server::Inactive(reason)));
            }
        }
        // A later list outranks an earlier one.
        let lists = [
            self.dotted_servers.as_ref(),
            self.mcp.as_ref().and_then(|section| section.servers.as_ref()),
            self.servers.as_ref(),
            self.mcp_servers.as_ref(),
            project.and_then(|project| project.mcp_servers.as_ref()),
        ];
        let disabled =
            project.and_then(|it| it.disabled_mcp_servers.as_deref()).unwrap_or_default();
        for (name, entry) in lists.into_iter().flatten().flatten() {
            let server = if entry["disabled"] == true || disabled.contains(name) {
                Ok(Server::Inactive("it is disabled".into()))
            } else {
                Server::read(name, entry, variables)
            };
            servers.insert(name.as_str(), server);
        }
        servers.into_iter().collect()
    }

    /// That of the working directory, or else of the Git repository around it.
    fn current_project(&self) -> Option<&Project> {
        let folder = env::current_dir().ok()?;
        self.projects
            .get(&folder)
            .or_else(|| self.projects.get(folder.ancestors().find(|it| it.join(".git").exists())?))
    }
}

/// Rejects the remote servers whose calls could go to another server, or with another's headers.
fn reject_conflicts(servers: &mut [(&str, Result<Server, String>)]) {
    let mut conflicts = Vec::new();
    let mut names_by_id = BTreeMap::<_, Vec<_>>::new();
    let mut earlier: Vec<(&str, &Remote)> = Vec::new();
    for (index, (name, server)) in servers.iter().enumerate() {
        if let Ok(Server::Remote(_)) | Err(_) = server {
            names_by_id.entry(Domain::id_for(name)).or_default().push((index, *name));
        }
        let Ok(Server::Remote(remote)) = server else { continue };
        match earlier.iter().find(|(_, other)| remote.would_mix_headers_with(other)) {
            Some((other, _)) => {
                let reason = format!(
                    "it has the address of \"{other}\" and other headers, \
                     but an address has only one set; disable one of the two"
                );
                conflicts.push((index, reason));
            }
            None => earlier.push((name, remote)),
        }
    }
    for (id, namesakes) in names_by_id.into_iter().filter(|(_, names)| names.len() > 1) {
        let names: Vec<_> = namesakes.iter().map(|(_, name)| format!("\"{name}\"")).collect();
        let reason = format!("{} have the same id, \"{id}\"; rename one", names.join(" and "));
        conflicts.extend(namesakes.iter().map(|(index, _)| (*index, reason.clone())));
    }
    for (index, reason) in conflicts {
        servers[index].1 = Err(reason);
    }
}
