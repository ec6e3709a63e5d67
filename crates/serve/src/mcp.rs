//! `/mcp`: the tools of `locus mcp`, over streamable HTTP.

use http::Request;

use crate::config::Tenant;
use crate::response::{Refusal, RefusalKind, Response};
use crate::transport::RequestBody;

pub(crate) async fn serve(_: &Tenant, _: Request<RequestBody>) -> Result<Response, Refusal> {
    Err(Refusal::new(RefusalKind::NotFound, "there is nothing at this path"))
}
