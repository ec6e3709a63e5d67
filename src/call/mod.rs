//! Calling a tool by its name, in one way for MCP, A2A and OpenAPI.

mod a2a;
mod arguments;
mod mcp;
mod openapi;
mod plan;
mod result;

use std::time::Duration;

use agent_locus_core::{Delivery, Protocol, fit_to_print};
use bytes::Bytes;
use serde_json::{Map, Value};
use tokio::time::{Instant, timeout_at};

use self::plan::Plan;
pub(crate) use self::plan::Plans;
pub use self::result::ToolResult;
use crate::router::{Request, Response, Router, Timeouts};
use crate::{Error, Locus, ToolRef};

const DEFAULT_TIME: Duration = Duration::from_secs(300);
/// Keeps the deadline within what an `Instant` can hold.
const MAX_TIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const MAX_REPLY_BYTES: usize = 32 << 20;

impl Locus {
    /// Calls an MCP tool, an A2A skill or an OpenAPI operation through the [`router`](Self::router),
    /// and waits up to five minutes for its result.
    ///
    /// The arguments are checked against the tool's schema first. An A2A task is followed to its end.
    /// An error that the agent itself reports is a result with [`is_error`](ToolResult::is_error).
    ///
    /// ```no_run
    /// use agent_locus::{Locus, Query, ToolRef};
    /// use serde_json::json;
    ///
    /// # async fn example(locus: Locus) -> Result<(), agent_locus::Error> {
    /// let draft = ToolRef::new(Query::new("example.com")?, "draft");
    /// let result = locus.call(draft, json!({"topic": "rain"})).await?;
    /// println!("{:?}", result.text());
    /// # Ok(())
    /// # }
    /// ```
    pub async fn call(
        &self,
        tool: impl Into<ToolRef>,
        arguments: Value,
    ) -> Result<ToolResult, Error> {
        self.call_timeout(tool, arguments, DEFAULT_TIME).await
    }

    /// Like [`call`](Self::call), but waits no longer than `limit`.
    pub async fn call_timeout(
        &self,
        tool: impl Into<ToolRef>,
        arguments: Value,
        limit: Duration,
    ) -> Result<ToolResult, Error> {
        call_through(&self.router(), tool.into(), arguments, limit).await
    }
}

/// [`Locus::call_timeout`], through a router that may have an observer.
pub async fn call_through(
    router: &Router,
    tool: ToolRef,
    arguments: Value,
    limit: Duration,
) -> Result<ToolResult, Error> {
    let deadline = Instant::now() + limit.min(MAX_TIME);
    let arguments = match arguments {
        Value::Object(fields) => fields,
        Value::Null => Map::new(),
        _ => return Err(Error::invalid_arguments(&tool.name, "", "they are not a JSON object")),
    };
    let checking = Box::pin(plan::for_arguments(router.locus(), &tool, arguments));
    let (plan, arguments) = timeout_at(deadline, checking).await.map_err(|_| {
        Error::tool_call(&tool.name, Delivery::NotSent, "its agent was not found in time")
    })??;

    let call = Call { router, plan: &plan, deadline };
    match (&plan.tool.operation, &plan.protocol) {
        (Some(operation), _) => Box::pin(openapi::call(&call, operation, arguments)).await,
        (None, Protocol::A2a) => Box::pin(a2a::call(&call, arguments)).await,
        (None, _) => Box::pin(mcp::call(&call, arguments)).await,
    }
}

/// One call whose arguments have been checked.
struct Call<'a> {
    router: &'a Router,
    plan: &'a Plan,
    deadline: Instant,
}

impl Call<'_> {
    /// The agent's whole reply, whatever its status.
    async fn send(&self, mut request: Request<String>) -> Result<Response<Bytes>, Error> {
        // The router gives up first, since only it can tell that nothing was sent.
        let time_left = self.deadline.saturating_duration_since(Instant::now());
        let timeouts = Timeouts { connect: Some(time_left.mul_f32(0.9)), read: None };
        request.extensions_mut().insert(timeouts);
        let exchange = async {
            let (head, body) = self.router.send(request).await?.into_parts();
            Ok(Response::from_parts(head, body.bytes(MAX_REPLY_BYTES).await?))
        };
        let reply: Result<_, crate::router::Error> = self.in_time(exchange).await?;
        reply.map_err(|error| self.failure(error.kind().delivery(), error))
    }

    async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        let late = |_| self.failure(Delivery::Maybe, "there was no result in the time allowed");
        timeout_at(self.deadline, work).await.map_err(late)
    }

    fn not_reached(&self) -> Error {
        self.failure(Delivery::NotSent, "its agent was not reached in time")
    }

    fn failure(&self, delivery: Delivery, reason: impl ToString) -> Error {
        Error::tool_call(&self.plan.tool.name, delivery, reason)
    }
}

impl Error {
    fn tool_call(tool: &str, delivery: Delivery, reason: impl ToString) -> Self {
        Self::ToolCall {
            tool: fit_to_print(tool),
            delivery,
            reason: fit_to_print(&reason.to_string()),
        }
    }

    fn invalid_arguments(tool: &str, field: &str, reason: impl ToString) -> Self {
        let reason = fit_to_print(&reason.to_string());
        Self::InvalidArguments { tool: fit_to_print(tool), field: fit_to_print(field), reason }
    }
}
