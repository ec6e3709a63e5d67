//! From an entry to its agents.

use agent_locus_core::{Agent, Finding, Freshness, Item, Problem, ProblemKind};
use url::Url;

use super::manifest::{Entry, Subject};
use crate::sources::dns_aid::Survey;
use crate::sources::documents::content::Wanted;
use crate::sources::documents::locate::{self, Located};
use crate::sources::not_there;
use crate::walk::Walk;

pub(super) struct Follower<'a> {
    walk: &'a Walk<'a>,
    /// The target's host: an index cannot send us to look up names in another domain.
    domain: Option<String>,
}

impl<'a> Follower<'a> {
    pub(super) fn new(walk: &'a Walk<'a>) -> Self {
        let domain = walk.request.target.url().and_then(|url| url.domain().map(Into::into));
        Self { walk, domain: domain.filter(|domain: &String| domain.contains('.')) }
    }

    /// `listed` is the freshness of the catalog that has the entry.
    pub(super) async fn item(&self, entry: &Entry, listed: Freshness) -> Item {
        let (mut finding, mut notes) = match &entry.subject {
            Subject::Inline(found) => found.clone().into_finding(listed),
            Subject::Broken(problem) => (problem.clone().about(&entry.key).into(), Vec::new()),
            Subject::Indexed(claims) => self.indexed(entry, &claims.agents, listed).await,
            Subject::Linked(url, announced) => {
                self.linked(url, Wanted { only: None, announced: *announced }, listed).await
            }
        };
        if let Some((agents, _)) = finding.served_mut() {
            *agents = entry.describe(std::mem::take(agents));
        }
        let mut item = Item::new(entry.key.clone(), finding);
        item.notes.append(&mut notes);
        item
    }

    async fn linked(&self, url: &Url, wanted: Wanted, listed: Freshness) -> Outcome {
        match locate::at(self.walk, url, wanted).await {
            Located::Agents(found, freshness) => found.into_finding(freshness.and(listed)),
            Located::Nothing(ttl) | Located::Sibling(ttl) => {
                (Finding::Absent(ttl.min(listed.ttl)), vec![not_there(url)])
            }
            Located::Catalog(..) => (Finding::Absent(listed.ttl), vec![not_there(url)]),
            Located::Other(problem) => (problem.into(), Vec::new()),
            Located::Failed(failure) => (failure.problem.into(), Vec::new()),
        }
    }

    /// DNS has the last word. The index stands alone only for a name that DNS definitely lacks.
    async fn indexed(&self, entry: &Entry, claims: &[Agent], listed: Freshness) -> Outcome {
        let (Some(name), Some(domain)) = (&entry.name, &self.domain) else {
            return (Finding::Found(claims.to_vec(), listed), Vec::new());
        };
        let (Item { finding, mut notes, .. }, is_withdrawn) =
            Survey::new(self.walk, domain).confirm(name).await;
        let finding = match finding {
            Finding::Found(mut agents, freshness) => {
                agents.iter_mut().for_each(|agent| add_path(agent, claims));
                Finding::Found(agents, freshness.and(listed))
            }
            absent @ Finding::Absent(_) if is_withdrawn => absent,
            Finding::Absent(ttl) if claims.is_empty() => {
                let message = "it has no DNS record, and no endpoint and protocol of its own";
                notes.push(Problem::new(ProblemKind::Missing, message).about(&entry.key));
                Finding::Absent(ttl.min(listed.ttl))
            }
            Finding::Absent(ttl) => {
                Finding::Found(claims.to_vec(), listed.and(Freshness::ttl(ttl)))
            }
            Finding::Failed { problem, .. } => problem.into(),
            refused @ Finding::Refused { .. } => refused,
        };
        (finding, notes)
    }
}

/// A finding, and the notes that go with it.
type Outcome = (Finding, Vec<Problem>);

/// The index may add a path to a bare origin from DNS, but cannot change the host or port.
fn add_path(agent: &mut Agent, claims: &[Agent]) {
    // What the index adds is covered by no pin or signature.
    agent.forget_trust();
    let Some(claimed) = claims.iter().find_map(|claim| claim.endpoints.first()?.parsed()) else {
        return;
    };
    for endpoint in &mut agent.endpoints {
        if endpoint.parsed().is_some_and(|it| it.origin() == claimed.origin() && it.path() == "/") {
            endpoint.url = claimed.to_string();
        }
    }
}
