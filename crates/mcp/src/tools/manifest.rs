//! What a server says of itself in the handshake and its lists.

use std::sync::Arc;
use std::time::Duration;

use agent_locus::Outcome;
use agent_locus::mcp::{McpList, McpListResult, McpSession};
use rmcp::ServiceError;
use rmcp::model::{Implementation, Prompt, ProtocolVersion, Resource, Tool};
use serde::Serialize;

use crate::Error;
use crate::remote::{Handshake, Remotes, ServerName};
use crate::reply::{cut_list, cut_text};

const MAX_INSTRUCTIONS_BYTES: usize = 8 << 10;
const MAX_SERVER_INFO_BYTES: usize = 8 << 10;
const MAX_NAME_BYTES: usize = 256;
const MAX_PROBLEMS_PER_LIST: usize = 10;
const LIST_TIME: Duration = Duration::from_secs(15);

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Manifest {
    server_info: Option<Implementation>,
    protocol_version: Option<ProtocolVersion>,
    pub(super) instructions: Option<String>,
    tools: Vec<Tool>,
    resources: Vec<Resource>,
    prompts: Vec<Prompt>,
    /// The parts that were cut short.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    truncated: Vec<&'static str>,
    /// Why a list is incomplete, and the flaws of its items.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    problems: Vec<String>,
}

impl Manifest {
    pub(super) async fn of(remotes: &Remotes, server: ServerName<'_>) -> Result<Self, Error> {
        remotes
            .call(server, Handshake::Fresh, Self::read, |_| Outcome::Ok)
            .await
            .map_err(Error::new)
    }

    async fn read(session: Arc<McpSession>) -> Result<Self, ServiceError> {
        let mut manifest = Self::default();
        if let Some(info) = session.server().peer_info() {
            manifest.protocol_version = Some(info.protocol_version.clone());
            manifest.server_info = info.server_info.as_ref().map(|it| manifest.identity(it));
            manifest.instructions = info.instructions.as_deref().map(|whole| {
                let kept = cut_text(whole, MAX_INSTRUCTIONS_BYTES);
                manifest.truncated.extend((kept != whole).then_some("instructions"));
                kept.into()
            });
        }
        let (tools, prompts, resources) = session.lists(LIST_TIME).await;
        let tools = match tools {
            Some(Err(error)) if !has_items(&prompts) && !has_items(&resources) => {
                return Err(error);
            }
            tools => tools,
        };
        manifest.tools = manifest.items("tools", tools);
        manifest.resources = manifest.items("resources", resources);
        manifest.prompts = manifest.items("prompts", prompts);
        Ok(manifest)
    }

    /// Icons can make it large.
    fn identity(&mut self, info: &Implementation) -> Implementation {
        if serde_json::to_vec(info).is_ok_and(|json| json.len() <= MAX_SERVER_INFO_BYTES) {
            return info.clone();
        }
        self.truncated.push("serverInfo");
        Implementation::new(
            cut_text(&info.name, MAX_NAME_BYTES),
            cut_text(&info.version, MAX_NAME_BYTES),
        )
    }

    /// As much of a list as was read and fits. What is missing is recorded.
    fn items<T: Serialize>(&mut self, part: &'static str, list: McpListResult<T>) -> Vec<T> {
        match list {
            None => Vec::new(),
            Some(Ok(McpList { mut items, notes, cut_short, .. })) => {
                if cut_list(&mut items) || cut_short.is_some() {
                    self.truncated.push(part);
                }
                let problems = cut_short.into_iter().chain(notes).take(MAX_PROBLEMS_PER_LIST);
                self.problems.extend(problems.map(|problem| problem.message));
                items
            }
            Some(Err(error)) => {
                self.truncated.push(part);
                self.problems.push(format!("{part}/list: {}", McpSession::failure(&error).cause));
                Vec::new()
            }
        }
    }
}

fn has_items<T>(list: &McpListResult<T>) -> bool {
    matches!(list, Some(Ok(list)) if !list.items.is_empty())
}
