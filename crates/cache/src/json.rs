//! The JSON forms of results, which are what `locus --json` prints.
//!
//! Targets and queries are written as text, which hides a URL's query string. These forms are for
//! reading only: the store has its own.

use std::borrow::Cow;

use agent_locus_core::{Agent, Echo, Endpoint, Outcome, Problem, json, serialize_as};
use serde::{Serialize, Serializer};
use serde_json::json;
use smol_str::SmolStr;

use crate::{
    Discovery, EndpointHealth, Imported, Pin, Removed, Skill, SkillInfo, Standing, Tier, Tried,
};

serialize_as!(Discovery, DiscoveryJson);
serialize_as!(Skill, SkillJson);
serialize_as!(SkillInfo, SkillInfoJson);

/// Every agent that matches a query, and everything that stood in the way.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
struct DiscoveryJson<'a> {
    target: String,
    tier: Tier,
    /// Whether any match is past its TTL.
    stale: bool,
    /// The seconds since the oldest match was checked.
    age_s: u64,
    /// The matches, best first.
    agents: Vec<Cow<'a, Agent>>,
    problems: &'a [Problem],
    /// False if a failure may be hiding a match.
    conclusive: bool,
    removed: &'a [Removed],
    /// Where each source looked, if nothing matches.
    tried: &'a [Tried],
    #[serde(skip_serializing_if = "Option::is_none")]
    echo: Option<EchoJson>,
}

impl<'a> From<&'a Discovery> for DiscoveryJson<'a> {
    fn from(found: &'a Discovery) -> Self {
        Self {
            target: found.target.to_string(),
            tier: found.tier,
            stale: found.stale,
            age_s: found.age.as_secs(),
            agents: json::agents(&found.agents),
            problems: &found.problems,
            conclusive: found.conclusive,
            removed: &found.removed,
            tried: &found.tried,
            echo: found.echo.as_ref().map(EchoJson::from),
        }
    }
}

impl Skill {
    /// Its homograph warnings, the problems met when it was chosen, and why its latest check failed.
    pub fn problems(&self) -> Vec<Problem> {
        let when_chosen = &self.choice().problems;
        let mut problems = self.homographs();
        problems.retain(|warning| when_chosen.iter().all(|known| known.message != warning.message));
        problems.extend_from_slice(when_chosen);
        problems.extend(self.problem().filter(|latest| !when_chosen.contains(latest)).cloned());
        problems
    }
}

/// The agent that was chosen for a query, and the endpoint to call it at.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
struct SkillJson<'a> {
    target: String,
    tier: Tier,
    /// Whether it is past its TTL.
    stale: bool,
    /// The seconds since it was checked.
    age_s: u64,
    /// Where to call.
    endpoint: &'a Endpoint,
    standing: Standing,
    healthy: bool,
    /// The chosen agent, with that endpoint first.
    agents: [Cow<'a, Agent>; 1],
    problems: Vec<Problem>,
    /// False if a failure may have hidden a better match.
    conclusive: bool,
    removed: &'a [Removed],
    tried: &'a [Tried],
    #[serde(skip_serializing_if = "Option::is_none")]
    echo: Option<EchoJson>,
}

impl<'a> From<&'a Skill> for SkillJson<'a> {
    fn from(skill: &'a Skill) -> Self {
        Self {
            target: skill.query().target().to_string(),
            tier: skill.tier(),
            stale: skill.is_stale(),
            age_s: skill.age().as_secs(),
            endpoint: skill.endpoint(),
            standing: skill.standing(),
            healthy: skill.standing() == Standing::Healthy,
            agents: [with_chosen_endpoint_first(skill)],
            problems: skill.problems(),
            conclusive: skill.is_conclusive(),
            removed: &skill.choice().removed,
            tried: &[],
            echo: skill.choice().echo.as_deref().map(EchoJson::from),
        }
    }
}

fn with_chosen_endpoint_first(skill: &Skill) -> Cow<'_, Agent> {
    let mut agent = json::agent(skill.agent());
    if agent.endpoints.first() != Some(skill.endpoint()) {
        agent.to_mut().endpoints.sort_by_key(|endpoint| endpoint != skill.endpoint());
    }
    agent
}

/// A DNS hop's reply to the hint.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schemars", schemars(rename = "Echo"))]
struct EchoJson {
    applied_selectors: Vec<u8>,
    selectors: Vec<String>,
}

impl From<&Echo> for EchoJson {
    fn from(echo: &Echo) -> Self {
        Self { applied_selectors: echo.applied_selectors.clone(), selectors: echo.selector_names() }
    }
}

/// All that is known about a skill. Times are in RFC 3339.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
struct SkillInfoJson<'a> {
    target: String,
    query: String,
    scope: &'a str,
    /// A digest of the settings that it was learned under.
    settings: String,
    endpoint: &'a Endpoint,
    standing: Standing,
    healthy: bool,
    stale: bool,
    age_s: u64,
    checked_at: String,
    fresh_until: String,
    usable_until: String,
    used_at: String,
    agent: Cow<'a, Agent>,
    choice: ChoiceJson<'a>,
    failing_endpoints: Vec<HealthJson<'a>>,
    /// Why its latest check failed, if it did.
    problems: Vec<&'a Problem>,
}

/// Why a skill has the agent that it has.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schemars", schemars(rename = "Choice"))]
struct ChoiceJson<'a> {
    at: String,
    matches: usize,
    runners_up: &'a [SmolStr],
    removed: &'a [Removed],
    problems: &'a [Problem],
    /// Whether a failure may have hidden a better match.
    provisional: bool,
}

impl<'a> From<&'a SkillInfo> for SkillInfoJson<'a> {
    fn from(skill: &'a SkillInfo) -> Self {
        let choice = skill.choice();
        Self {
            target: skill.query().target().to_string(),
            query: skill.query().to_string(),
            scope: &skill.view().scope,
            settings: skill.view().settings.to_string(),
            endpoint: skill.endpoint(),
            standing: skill.standing(),
            healthy: skill.standing() == Standing::Healthy,
            stale: skill.is_stale(),
            age_s: skill.age().as_secs(),
            checked_at: skill.checked_at().to_string(),
            fresh_until: skill.fresh_until().to_string(),
            usable_until: skill.usable_until().to_string(),
            used_at: skill.used_at().to_string(),
            agent: json::agent(skill.agent()),
            choice: ChoiceJson {
                at: choice.at.to_string(),
                matches: choice.matches,
                runners_up: &choice.runners_up,
                removed: &choice.removed,
                problems: &choice.problems,
                provisional: choice.provisional,
            },
            failing_endpoints: skill.failing_endpoints().iter().map(HealthJson::from).collect(),
            problems: skill.problem().into_iter().collect(),
        }
    }
}

/// The recent failures of one endpoint.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schemars", schemars(rename = "EndpointHealth"))]
struct HealthJson<'a> {
    url: &'a str,
    outcome: Outcome,
    failures: u32,
    at: String,
    set_aside_until: Option<String>,
}

impl<'a> From<&'a EndpointHealth> for HealthJson<'a> {
    fn from(health: &'a EndpointHealth) -> Self {
        let was_ejected = health.times_set_aside > 0;
        Self {
            url: &health.url,
            outcome: health.outcome,
            failures: health.failures,
            at: health.at.to_string(),
            set_aside_until: was_ejected.then(|| health.set_aside_until.to_string()),
        }
    }
}

impl Serialize for Pin {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({
            "target": self.target.to_string(),
            "scope": self.scope,
            "subject": self.subject,
            "pinned": self.pinned,
            "since": self.since.to_string(),
            "offered": self.offered,
        })
        .serialize(serializer)
    }
}

impl Serialize for Imported {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({
            "added": self.added,
            "already_known": self.already_known,
            "of_other_scopes": self.of_other_scopes,
            "problems": self.problems,
        })
        .serialize(serializer)
    }
}
