//! Calling an OpenAPI operation.

use agent_locus_core::HttpOperation;
use agent_locus_search::support::operation_request;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use encoding_rs::{Encoding, UTF_8};
use http::StatusCode;
use http::header::{CONTENT_TYPE, LOCATION};
use serde_json::{Map, Value};

use super::result::{file_block, text_block};
use super::{Call, ToolResult};
use crate::Error;

pub(super) async fn call(
    call: &Call<'_>,
    operation: &HttpOperation,
    mut arguments: Map<String, Value>,
) -> Result<ToolResult, Error> {
    arguments.retain(|name, _| !call.plan.supplied.contains(name));
    let request = operation_request(operation, &call.plan.route.url(), arguments)
        .map_err(|it| Error::invalid_arguments(&call.plan.tool.name, &it.name, it.reason))?;
    let (head, body) = call.send(request).await?.into_parts();

    let mut result = ToolResult {
        // It is how some APIs answer a POST that has worked.
        is_error: !head.status.is_success() && head.status != StatusCode::SEE_OTHER,
        status: Some(head.status.as_u16()),
        ..ToolResult::default()
    };
    if !head.status.is_success() || body.is_empty() {
        let location = head.headers.get(LOCATION).and_then(|value| value.to_str().ok());
        // The router has put the route in place of the API's server.
        let route = call.plan.route.to_string();
        let location = location.map(|it| it.strip_prefix(&route).unwrap_or(it));
        let location = location.map(|it| format!("\nLocation: {it}")).unwrap_or_default();
        result.content.push(text_block(format!("HTTP {}{location}", head.status)));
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
