//! Sending a message to an A2A agent, and following its task to the end.

mod dialect;
mod reply;

use std::time::Duration;

use agent_locus_core::{Delivery, Endpoint};
use http::{Request, StatusCode};
use serde_json::{Map, Value};
use tokio::time::sleep;

use self::dialect::Dialect;
pub(super) use self::dialect::can_speak_to;
use self::reply::Reply;
use super::{Call, ToolResult};
use crate::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// JSON-RPC's "method not found", and A2A's "version not supported". The agent has not acted on either.
const OTHER_VERSION: [i64; 2] = [-32601, -32009];

/// The agent's own refusal of a request.
struct Refusal {
    code: Option<i64>,
    result: ToolResult,
}

pub(super) async fn call(
    call: &Call<'_>,
    arguments: Map<String, Value>,
) -> Result<ToolResult, Error> {
    let route = &call.plan.route;
    let resolved = call.in_time(call.router.locus().resolve(route.query())).await;
    let skill = resolved.map_err(|_| call.not_reached())??;
    let endpoint: &Endpoint = skill.endpoint();
    let mut dialect = Dialect::of(endpoint, route.url());
    let mut sent = exchange(call, &dialect, dialect.send_message(&arguments)).await?;
    // A DNS record states no version.
    if endpoint.protocol_version.is_none()
        && let Err(Refusal { code: Some(code), .. }) = &sent
        && OTHER_VERSION.contains(code)
    {
        dialect.is_version_1 = true;
        sent = exchange(call, &dialect, dialect.send_message(&arguments)).await?;
    }
    let mut reply = match sent {
        Ok(reply) => reply,
        // A gateway has given up, which says nothing of the agent behind it.
        Err(Refusal { result, .. }) if matches!(result.status, Some(502 | 504)) => {
            return Err(call.failure(Delivery::Maybe, result.text()));
        }
        Err(refusal) => return Ok(refusal.result),
    };

    let mut pause = FIRST_PAUSE;
    while let Some(task) = reply.unfinished_task().map(str::to_owned) {
        let lost = |why: &str| {
            call.failure(Delivery::Maybe, format!("its task {task} was not seen to end: {why}"))
        };
        call.in_time(sleep(pause)).await.map_err(|_| lost("the time allowed is up"))?;
        pause = LONGEST_PAUSE.min(pause * 3 / 2);
        reply = match exchange(call, &dialect, dialect.get_task(&task)).await {
            Ok(Ok(reply)) => reply,
            Ok(Err(refusal)) if refusal.result.status.is_some_and(is_passing) => continue,
            Ok(Err(refusal)) => return Err(lost(&refusal.result.text())),
            Err(Error::ToolCall { reason, .. }) => return Err(lost(&reason)),
            Err(error) => return Err(error),
        };
    }
    Ok(reply.into_result())
}

/// Whether a later look at the task may well work.
fn is_passing(status: u16) -> bool {
    matches!(status, 429 | 502..=504)
}

async fn exchange(
    call: &Call<'_>,
    dialect: &Dialect,
    request: http::Result<Request<String>>,
) -> Result<Result<Reply, Refusal>, Error> {
    let request = request.map_err(|error| call.failure(Delivery::NotSent, error))?;
    let (head, body) = call.send(request).await?.into_parts();
    let mut json: Value = serde_json::from_slice(&body).unwrap_or_default();
    let error = &json["error"];
    if !head.status.is_success() || !error.is_null() {
        let message = error["message"].as_str().or(json["message"].as_str());
        let mut result = ToolResult::error(
            message.map_or_else(|| format!("HTTP {}", head.status), str::to_owned),
        );
        result.status = (head.status != StatusCode::OK).then_some(head.status.as_u16());
        let code = error["code"].as_i64();
        result.structured_content = json.get_mut("error").map(Value::take);
        return Ok(Err(Refusal { code, result }));
    }
    if !dialect.is_rest {
        json = json.get_mut("result").map(Value::take).unwrap_or_default();
    }
    let unreadable = || call.failure(Delivery::Maybe, "the reply is neither a task nor a message");
    Reply::read(json).map(Ok).ok_or_else(unreadable)
}
