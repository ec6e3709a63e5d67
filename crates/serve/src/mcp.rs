//! `/mcp`: the tools of `locus mcp`, over streamable HTTP.

use agent_locus_mcp::HttpServer;
use http::Request;
use http_body_util::BodyExt as _;

use crate::config::Tenant;
use crate::response::{Refusal, RefusalKind, Response};
use crate::transport::RequestBody;

pub(crate) async fn serve(
    tenant: &Tenant,
    request: Request<RequestBody>,
) -> Result<Response, Refusal> {
    let server =
        tenant.mcp.get_or_init(|| HttpServer::new(tenant.locus.clone(), tenant.router.clone()));
    let response = server.handle(request).await.map_err(|error| {
        let detail = format!("the request's body could not be read: {error}");
        Refusal::new(RefusalKind::BadRequest, detail)
    })?;
    Ok(response.map(|body| body.map_err(Into::into).boxed_unsync()))
}
