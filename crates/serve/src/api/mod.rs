//! The JSON API. One table of operations drives both the dispatch and `/openapi.json`.

mod ard;
mod call;
mod encoder;
mod events;
mod lookup;
mod openapi;
mod operation;
mod outside;
mod skills;

use http::Request;

use self::call::Call;
use self::operation::{Dialect, Operation};
use crate::config::Tenant;
use crate::response::{Refusal, RefusalKind, Response};
use crate::transport::RequestBody;

static OPERATIONS: &[Operation] = &[
    lookup::RESOLVE,
    lookup::DISCOVER,
    lookup::SEARCH,
    skills::LIST,
    skills::REPORT,
    events::EVENTS,
    ard::SEARCH,
    ard::LIST,
    ard::EXPLORE,
    openapi::DESCRIPTION,
    outside::ROUTE,
    outside::MCP,
    outside::HEALTH,
    outside::READINESS,
    outside::METRICS,
];

fn operation_at(path: &str) -> Option<&'static Operation> {
    OPERATIONS.iter().find(|operation| operation.path == path)
}

pub(crate) async fn serve(
    tenant: &Tenant,
    request: Request<RequestBody>,
) -> Result<Response, Refusal> {
    let path = request.uri().path();
    let Some((operation, handler)) = operation_at(path).and_then(|it| Some((it, it.handler?)))
    else {
        let detail = "there is nothing at this path; /openapi.json lists the paths";
        return Err(Refusal::new(RefusalKind::NotFound, detail));
    };
    handler(Call::read(tenant, operation, request).await?).await.map_err(|refusal| {
        Refusal::new(refusal.kind, tenant.locus.keyed_urls().hide(&refusal.detail, ""))
    })
}

/// Whether `path` belongs to ARD's API.
pub(crate) fn is_ard(path: &str) -> bool {
    operation_at(path).is_some_and(|operation| operation.dialect == Dialect::Ard)
}

/// How a refusal is written for the clients of `path`.
pub(crate) fn refusal_format(path: &str) -> fn(&Refusal) -> Response {
    if is_ard(path) { ard::error_response } else { Refusal::response }
}
