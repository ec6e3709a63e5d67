//! Following a DNS record to the document that it names.

use agent_locus_core::{Agent, Finding, Freshness, Problem, ProblemKind, Protocol};
use url::Url;

use super::content::Wanted;
use super::locate::{self, Located};
use super::{Format, further};
use crate::sources::{a2a, mcp_card, names_a_document, not_there};
use crate::walk::Walk;

/// The agents behind a record's `url`. `declared` is what the record itself says, and stands if the
/// URL turns out to be an endpoint.
pub(in crate::sources) async fn follow(
    walk: &Walk<'_>,
    url: &Url,
    declared: Agent,
    freshness: Freshness,
    notes: &mut Vec<Problem>,
) -> Finding {
    // Boxed, or every record that names no document would carry their kilobytes too.
    let located = match declared.protocol {
        // Normally a card, but some give a base URL or the endpoint itself.
        Protocol::A2a => {
            let paths = locate::beneath(url, a2a::PATHS);
            let beneath = Box::pin(locate::first_of(walk, &paths, Format::A2a));
            Box::pin(further::at_or_else(walk, url, Wanted::exactly(Format::A2a), beneath)).await
        }
        Protocol::Mcp if mcp_card::is_card_address(url) => {
            Box::pin(locate::at(walk, url, Wanted::exactly(Format::Mcp))).await
        }
        Protocol::OpenApi => {
            Box::pin(locate::at(walk, url, Wanted::exactly(Format::OpenApi))).await
        }
        _ => return Finding::Found(vec![declared], freshness),
    };
    let may_be_endpoint = !names_a_document(url) && declared.protocol != Protocol::Mcp;
    match located {
        Located::Agents(mut found, of_document) => {
            notes.append(&mut found.problems);
            for agent in &mut found.agents {
                (agent.dialect, agent.priority) = (declared.dialect.clone(), declared.priority);
                if agent.trust.signed {
                    continue;
                }
                agent.description = agent.description.take().or(declared.description.clone());
                if agent.auth.is_empty() {
                    agent.auth = declared.auth.clone();
                }
            }
            found.into_finding(freshness.and(of_document)).0
        }
        Located::Failed(failure) => failure.problem.into(),
        Located::Other(problem) if problem.kind != ProblemKind::NotAnAgent => problem.into(),
        Located::Nothing(_) | Located::Other(_) if may_be_endpoint => {
            Finding::Found(vec![declared], freshness)
        }
        Located::Other(problem) => problem.into(),
        Located::Nothing(ttl)
        | Located::Sibling(ttl)
        | Located::Catalog(_, Freshness { ttl, .. }) => {
            notes.push(not_there(url));
            Finding::Absent(ttl.min(freshness.ttl))
        }
    }
}
