//! Calling an OpenAPI operation.

use agent_locus_core::HttpOperation;
use agent_locus_search::support::operation_request;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use encoding_rs::{Encoding, UTF_8};
use http::header::CONTENT_TYPE;
use serde_json::{Map, Value};

use super::result::{file_block, text_block};
use super::{Call, ToolResult};
use crate::Error;

pub(super) async fn call(
    call: &Call<'_>,
    operation: &HttpOperation,
    arguments: Map<String, Value>,
) -> Result<ToolResult, Error> {
    let request = operation_request(operation, &call.plan.route.url(), arguments)
        .map_err(|it| Error::invalid_arguments(&call.plan.tool.name, &it.name, it.reason))?;
    let (head, body) = call.send(request).await?.into_parts();

    let mut result = ToolResult {
        is_error: !head.status.is_success(),
        status: Some(head.status.as_u16()),
        ..ToolResult::default()
    };
    if result.is_error || body.is_empty() {
        result.content.push(text_block(format!("HTTP {}", head.status)));
    }
    if body.is_empty() {
        return Ok(result);
    }
    let media_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let media_type = media_type.and_then(|it| it.parse::<mime::Mime>().ok());
    let charset = media_type.as_ref().and_then(|it| it.get_param(mime::CHARSET));
    let encoding = charset.and_then(|it| Encoding::for_label(it.as_str().as_bytes()));
    let (text, _, is_binary) = encoding.unwrap_or(UTF_8).decode(&body);
    if is_binary {
        let essence = media_type.as_ref().map(mime::Mime::essence_str);
        result.content.push(file_block(essence, &BASE64_STANDARD.encode(&body)));
    } else {
        if media_type
            .is_some_and(|it| it.subtype() == mime::JSON || it.suffix() == Some(mime::JSON))
        {
            result.structured_content = serde_json::from_str(&text).ok();
        }
        result.content.push(text_block(text));
    }
    Ok(result)
}
