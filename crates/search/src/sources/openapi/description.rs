//! An API as an agent: its operations are its capabilities.

use std::collections::HashSet;

use agent_locus_core::{Agent, Endpoint, Problem, ProblemKind, Protocol};
use agent_locus_net::parse::budget::Budget;
use serde_json::Value;
use smol_str::{SmolStr, format_smolstr};
use url::Url;

use super::servers::Servers;
use crate::sources::common::inspection::{MAX_CAPABILITIES, unique};
use crate::sources::common::json::{list, members, one_or_many, scalar, text};
use crate::sources::common::{auth, oauth};
use crate::sources::{Inspection, malformed};

pub(super) const VERSION_KEYS: [&str; 2] = ["openapi", "swagger"];
const METHODS: [&str; 9] =
    ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];
const MAX_ROUTE_BYTES: usize = 2048;
const MAX_NAME_BYTES: usize = 256;

/// The major and minor version. Cards use the same keys for links, which are no versions.
pub(in crate::sources) fn version(document: &Value) -> Option<SmolStr> {
    let written = VERSION_KEYS.iter().find_map(|key| scalar(&document[key]))?;
    let mut numbers = written.trim().split('.').map(str::parse::<u8>);
    let major = numbers.next()?.ok()?;
    let minor = numbers.next().unwrap_or(Ok(0)).ok()?;
    Some(format_smolstr!("{major}.{minor}"))
}

/// Adds the agent of the outline `api` to `found`, which has the problems met so far.
pub(super) fn read(
    api: &Value,
    description_bytes: usize,
    base: Option<&Url>,
    budget: &Budget,
    mut found: Inspection,
) -> Result<Inspection, Problem> {
    let version = version(api).filter(|it| it.starts_with("2.") || it.starts_with("3."));
    let version = version.ok_or_else(|| malformed("its OpenAPI version is not 2 or 3"))?;
    let info = &api["info"];
    let servers = Servers { version: &version, base, budget };
    let endpoints = servers.of_api(api, &mut found)?;
    let name = match scalar(&info["title"]).filter(|title| !title.trim().is_empty()) {
        Some(title) => SmolStr::from(title.trim()),
        None => {
            let untitled = malformed("the description has no info.title");
            found.note(untitled.clone());
            endpoints.iter().find_map(|it| Some(it.parsed()?.host_str()?.into())).ok_or(untitled)?
        }
    };

    let mut agent = Agent::new(name, Protocol::OpenApi, endpoints);
    let operations = operations(api, &mut found);
    for operation in &operations {
        agent.capabilities.push(operation.id.clone());
        if let Some(own) = operation.servers {
            let endpoints = servers.listed(own, &mut found)?;
            agent.capability_endpoints.push((operation.id.clone(), endpoints));
        }
    }
    agent.tools = super::tools::of(api, &operations, description_bytes, budget.spent());
    let tags = operations.iter().flat_map(|operation| one_or_many(&operation.details["tags"]));
    let tags = tags.filter_map(name_in);
    agent.tags = found.limited("tags", MAX_CAPABILITIES, tags);
    add_security(&mut agent, api, &operations);
    agent.description = text(info, &["summary", "description"]).map(Into::into);
    agent.version = scalar(&info["version"]).map(Into::into);
    agent.dialect = Some(format_smolstr!("openapi-{version}"));
    found.agents.push(agent);
    Ok(found)
}

/// The id, method and path of each operation.
pub(super) fn routes(api: &Value) -> Vec<(SmolStr, String, String)> {
    let route = |it: Operation<'_>| (it.id.clone(), it.method.to_uppercase(), it.absolute_path());
    operations(api, &mut Inspection::default()).into_iter().map(route).collect()
}

pub(super) struct Operation<'a> {
    /// Unique within the description.
    pub(super) id: SmolStr,
    pub(super) method: &'a str,
    pub(super) path: &'a str,
    pub(super) path_item: &'a Value,
    pub(super) details: &'a Value,
    /// Its own, or else its path's. `None` means the API's.
    servers: Option<&'a Value>,
}

impl Operation<'_> {
    pub(super) fn absolute_path(&self) -> String {
        format!("{}{}", missing_slash(self.path), self.path)
    }
}

/// In the document's order. Webhooks are not among them: it is the API that calls those.
fn operations<'a>(api: &'a Value, found: &mut Inspection) -> Vec<Operation<'a>> {
    let mut operations = Vec::new();
    let mut taken = HashSet::new();
    for (path, item) in members(&api["paths"]).filter(|(path, _)| !path.starts_with("x-")) {
        let usual = members(item).filter(|(key, _)| METHODS.contains(key));
        for (method, details) in usual.chain(members(&item["additionalOperations"])) {
            if operations.len() == MAX_CAPABILITIES {
                let message = format!("only the first {MAX_CAPABILITIES} operations are read");
                found.omit(Problem::new(ProblemKind::TooLarge, message));
                return operations;
            }
            let mut id = name_in(&details["operationId"]).unwrap_or_else(|| route(method, path));
            if path.len() + method.len() > MAX_ROUTE_BYTES {
                found.note(malformed(format!("{id} is skipped: its path is too long for a URL")));
                continue;
            }
            if taken.contains(&id) {
                let route = route(method, path);
                let is_free = !taken.contains(&route);
                let fate = if is_free { "goes by its method and path" } else { "is skipped" };
                found.note(malformed(format!("{route} {fate}: the id \"{id}\" is already taken")));
                if !is_free {
                    continue;
                }
                id = route;
            }
            taken.insert(id.clone());
            let servers = Servers::named_in(details).or_else(|| Servers::named_in(item));
            operations.push(Operation { id, method, path, path_item: item, details, servers });
        }
    }
    operations
}

/// The id of an operation that has no `operationId`, such as `GET /orders`.
fn route(method: &str, path: &str) -> SmolStr {
    let route = format!("{} {}{}", cut(method).to_uppercase(), missing_slash(path), cut(path));
    cut(&route).into()
}

fn missing_slash(path: &str) -> &'static str {
    if path.starts_with('/') { "" } else { "/" }
}

fn name_in(value: &Value) -> Option<SmolStr> {
    scalar(value).map(|name| SmolStr::from(cut(name.trim()))).filter(|name| !name.is_empty())
}

fn cut(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
}

/// Adds those schemes that the API or one of its operations asks for.
fn add_security(agent: &mut Agent, api: &Value, operations: &[Operation<'_>]) {
    let holders = [api].into_iter().chain(operations.iter().map(|it| it.details));
    let requirements: Vec<_> = holders.flat_map(|holder| list(holder, "security")).collect();
    let required: HashSet<_> =
        requirements.iter().copied().flat_map(members).map(|(name, _)| name).collect();
    let defined =
        members(&api["securityDefinitions"]).chain(members(&api["components"]["securitySchemes"]));
    let used: Vec<_> = defined.filter(|(name, _)| required.contains(name)).collect();
    agent.auth = unique(used.iter().filter_map(|(_, scheme)| auth::of_scheme(scheme)));
    let server = agent.endpoints.first().and_then(Endpoint::parsed);
    agent.oauth = oauth::of_schemes(used.into_iter(), &requirements, server.as_ref());
}
