//! Calling an MCP tool.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_locus_core::Delivery;
use rmcp::model::CallToolRequestParams;
use serde_json::{Map, Value, json};

use super::result::text_block;
use super::{Call, ToolResult};
use crate::Error;
use crate::mcp::{CallError, Destination, Handshake, McpClient, McpSession};

pub(super) async fn call(
    call: &Call<'_>,
    arguments: Map<String, Value>,
) -> Result<ToolResult, Error> {
    let params =
        &CallToolRequestParams::new(call.plan.tool.name.to_string()).with_arguments(arguments);
    let has_session = &AtomicBool::new(false);
    let request = |session: Arc<McpSession>| async move {
        has_session.store(true, Ordering::Relaxed);
        session.call_tool(params.clone()).await
    };
    let destination = match &call.plan.given_url {
        Some(url) => Destination::Url(url.clone()),
        None => Destination::Route(Arc::clone(&call.plan.route)),
    };
    let calling = McpClient(call.router).request(&destination, Handshake::Reused, &request);
    let called = call.in_time(calling).await;
    if called.is_err() && !has_session.load(Ordering::Relaxed) {
        return Err(call.not_reached());
    }
    let reply = match called?.map_err(|failed| failed.error) {
        Ok(reply) => reply,
        Err(CallError::Refused(why)) => return Ok(ToolResult::error(why)),
        Err(CallError::NotSent(why)) => return Err(call.failure(Delivery::NotSent, why)),
        Err(CallError::MaybeSent(why)) => return Err(call.failure(Delivery::Maybe, why)),
    };
    let mut content: Vec<_> = reply.content.iter().map(|block| json!(block)).collect();
    if content.is_empty() {
        content.extend(reply.structured_content.as_ref().map(|it| text_block(it.to_string())));
    }
    Ok(ToolResult {
        is_error: reply.is_error == Some(true),
        content,
        structured_content: reply.structured_content,
        status: None,
    })
}
