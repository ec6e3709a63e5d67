//! What a server says of itself in the handshake and its lists.

use std::sync::Arc;

use agent_locus::Outcome;
use agent_locus::mcp::{McpList, McpSession};
use rmcp::ServiceError;
use rmcp::model::{ErrorCode, Implementation, Prompt, ProtocolVersion, Resource, Tool};
use serde::Serialize;

use crate::Error;
use crate::remote::{HANDSHAKE_TIME, Remotes};
use crate::reply::{cut_list, cut_text};

const MAX_INSTRUCTIONS_BYTES: usize = 8 << 10;
const MAX_SERVER_INFO_BYTES: usize = 8 << 10;
const MAX_NAME_BYTES: usize = 256;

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
}

impl Manifest {
    pub(super) async fn of(remotes: &Remotes, url: &str) -> Result<Self, Error> {
        remotes.call(url, HANDSHAKE_TIME, Self::read, |_| Outcome::Ok).await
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
        let (tools, prompts, resources) = session.lists().await;
        manifest.tools = manifest.items("tools", tools)?;
        manifest.resources = manifest.items("resources", resources)?;
        manifest.prompts = manifest.items("prompts", prompts)?;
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

    fn items<T: Serialize>(
        &mut self,
        part: &'static str,
        list: McpList<T>,
    ) -> Result<Vec<T>, ServiceError> {
        let mut items = match list {
            Some(Ok(list)) => list.items,
            None => Vec::new(),
            // Some servers claim a capability that they do not implement.
            Some(Err(ServiceError::McpError(it))) if it.code == ErrorCode::METHOD_NOT_FOUND => {
                Vec::new()
            }
            Some(Err(error)) => return Err(error),
        };
        self.truncated.extend(cut_list(&mut items).then_some(part));
        Ok(items)
    }
}
