//! Each client's file, and its way of writing a remote server.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Value, json};
use url::Url;

/// Unlike `Authorization`, its value has no space, which some clients fail to quote in an argument.
const TOKEN_HEADER: &str = "Locus-Token";

/// What to add to one client's file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ClientConfig {
    /// The file. VS Code's is relative to a workspace.
    pub config_path: String,
    /// An object with a key for each server's name.
    pub entry: Value,
    /// The key of the object that the entry belongs in.
    pub merge_at: &'static str,
}

/// One server, as any client needs it.
pub(super) struct Entry {
    pub(super) name: String,
    /// It has nothing in it that a client would expand.
    pub(super) url: Url,
    pub(super) is_sse: bool,
    /// The variable that holds the token of `locus serve`.
    pub(super) token_variable: Option<String>,
}

impl Entry {
    /// For Claude Desktop, whose file takes no URL. The bridge expands the variable itself.
    fn bridged(&self) -> Value {
        let mut arguments = vec!["-y".to_owned(), "mcp-remote".into(), self.url.to_string()];
        if self.url.scheme() == "http" {
            arguments.push("--allow-http".into());
        }
        if self.is_sse {
            arguments.extend(["--transport".into(), "sse-only".into()]);
        }
        if let Some(variable) = &self.token_variable {
            arguments.extend(["--header".into(), format!("{TOKEN_HEADER}:${{{variable}}}")]);
        }
        json!({"command": "npx", "args": arguments})
    }

    fn with_token(&self, mut entry: Value) -> Value {
        if let Some(variable) = &self.token_variable {
            entry["headers"] = json!({TOKEN_HEADER: format!("${{env:{variable}}}")});
        }
        entry
    }
}

/// `entries`, by client.
pub(super) fn configs(entries: &[Entry]) -> BTreeMap<&'static str, ClientConfig> {
    let config = |path: PathBuf, merge_at, write: fn(&Entry) -> Value| ClientConfig {
        config_path: path.display().to_string(),
        entry: entries.iter().map(|entry| (entry.name.as_str(), write(entry))).collect(),
        merge_at,
    };
    let claude =
        config(claude_folder().join("claude_desktop_config.json"), "mcpServers", Entry::bridged);
    let vscode = config(".vscode/mcp.json".into(), "servers", |it| {
        it.with_token(json!({"type": if it.is_sse { "sse" } else { "http" }, "url": it.url}))
    });
    let cursor = config(home(&[".cursor", "mcp.json"]), "mcpServers", |it| {
        it.with_token(json!({"url": it.url}))
    });
    let windsurf = config(home(&[".codeium", "windsurf", "mcp_config.json"]), "mcpServers", |it| {
        it.with_token(json!({"serverUrl": it.url}))
    });
    [("claude_desktop", claude), ("vscode", vscode), ("cursor", cursor), ("windsurf", windsurf)]
        .into()
}

/// Its name in Node.js.
pub(super) fn platform() -> &'static str {
    match env::consts::OS {
        "windows" => "win32",
        "macos" => "darwin",
        _ => "linux",
    }
}

fn claude_folder() -> PathBuf {
    match env::consts::OS {
        "windows" => {
            let data =
                env::var_os("APPDATA").map_or_else(|| home(&["AppData", "Roaming"]), Into::into);
            data.join("Claude")
        }
        "macos" => home(&["Library", "Application Support", "Claude"]),
        _ => home(&[".config", "Claude"]),
    }
}

fn home(beneath: &[&str]) -> PathBuf {
    let mut path = env::home_dir().unwrap_or_else(|| "~".into());
    path.extend(beneath);
    path
}
