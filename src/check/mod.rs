//! What is wrong with what a publisher publishes.

mod disagreement;
mod endpoints;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Agent, Problem, ProblemKind, Query, Request, Target, json};
use agent_locus_search::default_sources;
use agent_locus_search::support::{StrayRecords, is_unanswered_guess};
use futures_util::future::{join_all, join3};
use serde::ser::SerializeMap as _;
use serde::{Serialize, Serializer};

pub use self::disagreement::Disagreement;
use self::disagreement::disagreements;
use crate::{Error, Locus, Tier};

/// Under wildcard DNS these exist although nobody published them.
const GUESSED_HOSTS: &str = "aiagents";
const STRAY_RECORDS_BUDGET: Duration = Duration::from_secs(5);
const SIGNATURES_BUDGET: Duration = Duration::from_secs(10);

/// What every source says about a target at this moment, and what is wrong with it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checkup {
    /// Whose agents these are.
    pub target: Target,
    /// Each source's own claims, unmerged, strongest source first.
    pub agents: Vec<Arc<Agent>>,
    /// Everything that a client would stumble on, now or soon, dead endpoints included.
    pub problems: Vec<Problem>,
    /// Where two sources describe one agent differently.
    pub disagreements: Vec<Disagreement>,
}

impl Checkup {
    /// Two weeks. An expiry that is closer is a problem.
    pub const EXPIRY_MARGIN: Duration = Duration::from_secs(14 * 24 * 3600);

    /// Whether an agent is published, with no problem and no disagreement.
    pub fn is_clean(&self) -> bool {
        !self.agents.is_empty() && self.problems.is_empty() && self.disagreements.is_empty()
    }
}

/// What `locus check --json` prints.
impl Serialize for Checkup {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("target", &self.target.to_string())?;
        map.serialize_entry("tier", &Tier::Cold)?;
        map.serialize_entry("stale", &false)?;
        map.serialize_entry("age_s", &0)?;
        map.serialize_entry("agents", &json::agents(&self.agents))?;
        map.serialize_entry("problems", &self.problems)?;
        map.serialize_entry("conclusive", &true)?;
        map.serialize_entry("removed", &json::NONE)?;
        map.serialize_entry("tried", &json::NONE)?;
        if !self.disagreements.is_empty() {
            map.serialize_entry("disagreements", &self.disagreements)?;
        }
        map.end()
    }
}

impl Locus {
    /// For publishers: asks every source about `target`, past every cache. That includes the sitemap
    /// and the MCP handshake. It also sees that each endpoint answers, and that no signature or
    /// certificate expires within [`Checkup::EXPIRY_MARGIN`].
    pub async fn check(&self, target: &Target) -> Result<Checkup, Error> {
        self.check_with_margin(target, Checkup::EXPIRY_MARGIN).await
    }

    /// As [`check`](Self::check), for a publisher whose certificates are renewed closer to their end.
    pub async fn check_with_margin(
        &self,
        target: &Target,
        margin: Duration,
    ) -> Result<Checkup, Error> {
        let fresh = Query::from(target.clone()).max_age(Duration::ZERO);
        let cache = self.cache_for(&fresh)?;
        // Asked one by one, so that no claim is merged into another or held back by it.
        let asked = cache.sources().filter(|source| source.as_str() != GUESSED_HOSTS);
        let queries: Vec<_> = asked.map(|source| fresh.clone().source(source.clone())).collect();
        let found = join_all(queries.iter().map(|query| cache.discover(query))).await;

        let by_source: Vec<_> = found.iter().map(|found| &found.agents[..]).collect();
        let agents = by_source.concat();
        let disagreements = disagreements(&by_source);
        let mut problems: Vec<_> = found.into_iter().flat_map(|found| found.problems).collect();
        if !agents.is_empty() && is_catch_all(&problems) {
            problems.retain(|problem| !is_unanswered_guess(problem));
        }
        let stray = self.stray_records(target, &problems).await;
        problems.extend(stray.misplaced);
        // Beside agents they are no fault, since a wildcard puts an SPF record at every name.
        if agents.is_empty() {
            problems.extend(stray.unrelated);
        }
        let network = &self.tenant.network;
        let (dead, certificates, signatures) = join3(
            endpoints::faults(network, &agents, &problems),
            endpoints::expiring_certificates(network, &agents, self.process.clock.now() + margin),
            self.expiring_signatures(target, &agents, margin),
        )
        .await;
        problems.extend([dead, certificates, signatures].concat());

        let secrets = self.secrets_of(target);
        for problem in &mut problems {
            secrets.redact_problem(problem);
        }
        Ok(Checkup { target: target.clone(), agents, problems, disagreements })
    }

    /// DNS hears no configured agent's id, and no target that the allow-list has refused.
    async fn stray_records(&self, target: &Target, problems: &[Problem]) -> StrayRecords {
        let is_id = self.scope().agents.iter().any(|agent| agent.is_called(target));
        let is_refused = problems
            .iter()
            .any(|it| it.kind == ProblemKind::Forbidden && it.source.as_str() == "dns-aid");
        if is_id || is_refused || !self.process.has_default_sources {
            return StrayRecords::default();
        }
        let request = Request::new(target.clone(), self.process.clock.now(), STRAY_RECORDS_BUDGET);
        StrayRecords::find(&self.tenant.network, &request).await
    }

    /// The cache keeps no signature, so the sources that have signed agents are asked once more.
    async fn expiring_signatures(
        &self,
        target: &Target,
        agents: &[Arc<Agent>],
        margin: Duration,
    ) -> Vec<Problem> {
        let mut request = Request::new(target.clone(), self.process.clock.now(), SIGNATURES_BUDGET);
        request.expiry_margin = margin;
        let mut problems = Vec::new();
        for source in default_sources(&self.tenant.network) {
            if !agents.iter().any(|it| it.trust.signed && it.sources.contains(&source.id())) {
                continue;
            }
            let notes =
                source.look_up(&request).await.items.into_iter().flat_map(|item| item.notes);
            for mut problem in notes.filter(|note| note.kind == ProblemKind::Expiring) {
                problem.source = source.id();
                problems.push(problem);
            }
        }
        problems
    }
}

/// Whether the site answers every path with a page or a refusal, which is no fault in what it does publish.
fn is_catch_all(problems: &[Problem]) -> bool {
    let foreign = problems.iter().filter(|problem| is_unanswered_guess(problem));
    foreign.map(|problem| &problem.source).collect::<BTreeSet<_>>().len() >= 3
}
