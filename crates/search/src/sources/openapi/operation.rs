//! What it takes to call an operation, beyond the server that a skill gives.

use agent_locus_core::{Agent, Problem, printable};
use agent_locus_net::off_thread;
use agent_locus_net::parse::budget::Budget;
use http::Method;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use url::{Url, form_urlencoded};

use super::description;
use super::outline::Outline;
use crate::sources::common::json;
use crate::sources::malformed;

/// What would end a segment or be dropped from it, and `%` itself.
const NOT_IN_SEGMENTS: &AsciiSet =
    &CONTROLS.add(b' ').add(b'/').add(b'\\').add(b'?').add(b'#').add(b'%');

/// The method and path of an OpenAPI operation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Operation {
    /// Its HTTP method.
    pub method: Method,
    /// Its path beneath the server, with any `{parameter}` unfilled.
    pub path: String,
}

impl Operation {
    /// Reads the operation that is the capability `id` of `agent`. It may have to parse the
    /// description, so keep the result.
    ///
    /// The agent has to come from a discovery: a skill holds neither its tools nor its document's bytes.
    pub async fn find(agent: &Agent, id: &str) -> Result<Self, Problem> {
        // Case is ignored, as it is by a query.
        let lowered = id.to_lowercase();
        let alike = || agent.tools.iter().find(|tool| tool.name.to_lowercase() == lowered);
        let tool = agent.tools.named(id).or_else(alike);
        if let Some(known) = tool.and_then(|tool| tool.operation.as_deref())
            && let Ok(method) = known.method.parse()
        {
            return Ok(Self { method, path: known.path.to_string() });
        }

        // A stored answer may have no tools, and those of a huge description are cut short.
        let body = agent.document.as_ref().and_then(|document| document.body.clone());
        let body = body.ok_or_else(|| malformed("the agent came without its description"))?;
        let id = id.to_owned();
        off_thread(move || {
            let outline = Outline::parse(&json::decode(&body), None, &Budget::default())?;
            let routes = description::routes(&outline.api);
            let exact = routes.iter().find(|(known, ..)| *known == id);
            let alike = || routes.iter().find(|(known, ..)| known.to_lowercase() == lowered);
            let Some((_, method, path)) = exact.or_else(alike).cloned() else {
                return Err(malformed(format!("there is no operation \"{id}\"")));
            };
            let method =
                method.parse().map_err(|_| malformed("the operation's method is not valid"))?;
            Ok(Self { method, path })
        })
        .await
    }

    /// Its address on `server`. Each argument fills the path parameter of its name, or else joins the
    /// query string.
    pub fn url(&self, server: &str, arguments: &[(&str, &str)]) -> Result<Url, Problem> {
        let url = server.parse().ok().filter(|url: &Url| !url.cannot_be_a_base());
        let mut url = url.ok_or_else(|| malformed("the server's address is not a URL"))?;
        // Some descriptions tell the operations of one path apart with a fragment or a query string.
        let written = self.path.split('#').next().unwrap_or_default();
        let (template, fixed_query) = written.split_once('?').unwrap_or((written, ""));
        let base = url.path().strip_suffix('/').unwrap_or(url.path()).to_owned();
        let mut path = base.clone();
        for segment in template.split('/').skip(1) {
            path.extend(["/", &filled(segment, arguments)?]);
        }
        url.set_path(&path);
        let depth = |path: &str| path.matches('/').count().max(1);
        if !url.path().starts_with(&base)
            || depth(url.path()) != depth(&path)
            || path.contains('\\')
        {
            return Err(malformed("the operation's path leads out of its server"));
        }
        append_fixed_query(&mut url, fixed_query, arguments);
        for (name, value) in arguments {
            if !written.contains(&format!("{{{name}}}")) {
                url.query_pairs_mut().append_pair(name, value);
            }
        }
        Ok(url)
    }
}

/// Adds the pairs that an operation's path has after its `?`. An argument fills a `{parameter}`, and
/// takes the place of a pair with its own name.
fn append_fixed_query(url: &mut Url, query: &str, arguments: &[(&str, &str)]) {
    let given = |wanted: &str| arguments.iter().find(|(name, _)| *name == wanted);
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        if let Some(parameter) = value.strip_prefix('{').and_then(|it| it.strip_suffix('}')) {
            if let Some((_, value)) = given(parameter) {
                url.query_pairs_mut().append_pair(&name, value);
            }
        } else if given(&name).is_none() {
            if value.is_empty() {
                url.query_pairs_mut().append_key_only(&name);
            } else {
                url.query_pairs_mut().append_pair(&name, &value);
            }
        }
    }
}

fn filled(template: &str, arguments: &[(&str, &str)]) -> Result<String, Problem> {
    let mut segment = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('{')
        && let Some((name, after)) = after.split_once('}')
    {
        let (_, value) = (arguments.iter().find(|(given, _)| *given == name)).ok_or_else(|| {
            malformed(format!("the path parameter \"{}\" has no value", printable(name)))
        })?;
        segment.push_str(before);
        segment.extend(utf8_percent_encode(value, NOT_IN_SEGMENTS));
        rest = after;
    }
    segment.push_str(rest);
    // Each of these would lead to another operation.
    if matches!(segment.as_str(), "." | "..") || segment.is_empty() && !template.is_empty() {
        Err(malformed(format!("\"{segment}\" cannot be a segment of a path")))
    } else {
        Ok(segment)
    }
}
