//! An API as an agent: its operations are its capabilities.

use std::collections::HashSet;
use std::iter::successors;

use agent_locus_core::{Agent, Endpoint, Problem, ProblemKind, Protocol};
use serde_json::Value;
use smol_str::{SmolStr, format_smolstr};
use url::Url;

use super::servers::Servers;
use crate::sources::json::{labels, list, members, scalar, text};
use crate::sources::{Inspection, MAX_LIST_ITEMS, auth, distinct, distinct_up_to, malformed};

pub(super) const VERSION_KEYS: [&str; 2] = ["openapi", "swagger"];
const METHODS: [&str; 9] =
    ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];
const MAX_OPERATIONS: usize = 10_000;
// Any number of paths may refer to one item, so what is read of each has to be bounded.
const MAX_READ_PER_OPERATION: usize = 32;
const MAX_SERVERS_PER_OPERATION: usize = 8;
const MAX_NAME_BYTES: usize = 256;
const MAX_REFERENCE_HOPS: usize = 8;

/// The major and minor version. Cards use the same keys for links, which are no versions.
pub(in crate::sources) fn version(document: &Value) -> Option<SmolStr> {
    let written = VERSION_KEYS.iter().find_map(|key| scalar(&document[key]))?;
    let mut numbers = written.trim().split('.').map(str::parse::<u8>);
    let (major, minor) = (numbers.next()?.ok()?, numbers.next().unwrap_or(Ok(0)).ok()?);
    Some(format_smolstr!("{major}.{minor}"))
}

pub(in crate::sources) fn read(api: &Value, base: Option<&Url>) -> Result<Inspection, Problem> {
    let version = version(api).filter(|it| it.starts_with("2.") || it.starts_with("3."));
    let version = version.ok_or_else(|| malformed("its OpenAPI version is not 2 or 3"))?;
    let info = &api["info"];
    let mut servers = Servers { version: &version, base, problems: Vec::new() };
    let endpoints = servers.of_api(api);
    let mut problems = Vec::new();
    let untitled = malformed("the description has no info.title");
    let name = match scalar(&info["title"]).filter(|title| !title.trim().is_empty()) {
        Some(title) => SmolStr::from(title.trim()),
        None => {
            problems.push(untitled.clone());
            endpoints.iter().find_map(|it| Some(it.parsed()?.host_str()?.into())).ok_or(untitled)?
        }
    };

    let mut all = operations(api);
    let operations: Vec<_> = all.by_ref().take(MAX_OPERATIONS).collect();
    if all.next().is_some() {
        let message = format!("only the first {MAX_OPERATIONS} operations are read");
        problems.push(Problem::new(ProblemKind::TooLarge, message));
    }

    let mut agent = Agent::new(name, Protocol::OpenApi, endpoints);
    agent.capabilities = distinct_up_to(MAX_OPERATIONS, operations.iter().map(Operation::id));
    agent.capability_endpoints = served_elsewhere(&operations, &mut servers);
    agent.tags = distinct(operations.iter().flat_map(Operation::tags));
    agent.auth = required_auth(api, &operations);
    agent.description = text(info, &["summary", "description"]).map(Into::into);
    agent.version = scalar(&info["version"]).map(Into::into);
    agent.dialect = Some(format_smolstr!("openapi-{version}"));
    problems.append(&mut servers.problems);
    Ok(Inspection::new(vec![agent], problems))
}

/// Of the operation that is the capability `id`. Case is ignored, as it is by a query.
pub(super) fn method_and_path<'a>(api: &'a Value, id: &str) -> Option<(&'a str, &'a str)> {
    let (all, lowered) = (|| operations(api).take(MAX_OPERATIONS), id.to_lowercase());
    let exact = all().find(|operation| operation.id() == id);
    let found = exact.or_else(|| all().find(|it| it.id().to_lowercase() == lowered))?;
    Some((found.method, found.path))
}

struct Operation<'a> {
    method: &'a str,
    path: &'a str,
    details: &'a Value,
    /// Its own, or else its path's. Empty means the API's.
    servers: &'a [Value],
}

impl Operation<'_> {
    fn id(&self) -> SmolStr {
        let cut = |text: &str| SmolStr::from(&text[..text.floor_char_boundary(MAX_NAME_BYTES)]);
        match text(self.details, &["operationId"]) {
            Some(id) => cut(id),
            None => format_smolstr!("{} {}", cut(self.method).to_uppercase(), cut(self.path)),
        }
    }

    fn tags(&self) -> impl Iterator<Item = SmolStr> {
        let tags = list(self.details, "tags").iter().take(MAX_READ_PER_OPERATION);
        let short = tags.filter(|tag| tag.as_str().is_some_and(|it| it.len() <= MAX_NAME_BYTES));
        short.flat_map(|tag| labels(std::slice::from_ref(tag), &[]))
    }
}

/// In the document's order. Webhooks are not among them: it is the API that calls those.
fn operations(api: &Value) -> impl Iterator<Item = Operation<'_>> {
    let paths = members(&api["paths"]).filter(|(path, _)| path.starts_with('/'));
    paths.flat_map(move |(path, item)| {
        let items = successors(Some(item), move |item| referent(api, item));
        let methods = items.take(MAX_REFERENCE_HOPS).flat_map(|item| {
            let usual = members(item).filter(|(key, _)| METHODS.contains(key));
            usual
                .chain(members(&item["additionalOperations"]))
                .map(move |(method, details)| (method, details, item))
        });
        methods.map(move |(method, details, item)| {
            let own = Some(list(details, "servers")).filter(|servers| !servers.is_empty());
            Operation { method, path, details, servers: own.unwrap_or(list(item, "servers")) }
        })
    })
}

fn served_elsewhere(
    operations: &[Operation<'_>],
    servers: &mut Servers<'_>,
) -> Vec<(SmolStr, Vec<Endpoint>)> {
    let mut elsewhere = operations.iter().filter(|operation| !operation.servers.is_empty());
    let read =
        |it: &Operation<'_>| (it.id(), servers.listed(it.servers, MAX_SERVERS_PER_OPERATION));
    let endpoints = elsewhere.by_ref().take(MAX_LIST_ITEMS).map(read).collect();
    if elsewhere.next().is_some() {
        let message = format!("the own servers of only {MAX_LIST_ITEMS} operations are read");
        servers.problems.push(Problem::new(ProblemKind::TooLarge, message));
    }
    endpoints
}

/// Only references within the document are followed.
fn referent<'a>(api: &'a Value, item: &Value) -> Option<&'a Value> {
    let reference = item["$ref"].as_str().filter(|it| it.len() <= MAX_NAME_BYTES)?;
    api.pointer(&reference.strip_prefix('#')?.replace("%7B", "{").replace("%7D", "}"))
}

/// The kinds of those schemes that the API or one of its operations asks for.
fn required_auth(api: &Value, operations: &[Operation<'_>]) -> Vec<SmolStr> {
    let holders = [api].into_iter().chain(operations.iter().map(|it| it.details));
    let named = holders.flat_map(|holder| {
        list(holder, "security")
            .iter()
            .take(MAX_READ_PER_OPERATION)
            .flat_map(|requirement| members(requirement).take(MAX_READ_PER_OPERATION))
    });
    let required: HashSet<_> =
        named.map(|(name, _)| name).filter(|name| name.len() <= MAX_NAME_BYTES).collect();
    let defined =
        members(&api["securityDefinitions"]).chain(members(&api["components"]["securitySchemes"]));
    let used = defined.filter(|(name, _)| required.contains(name));
    distinct(used.filter_map(|(_, scheme)| auth::of_scheme(scheme)))
}
