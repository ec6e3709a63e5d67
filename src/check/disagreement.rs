//! Where two sources describe one agent differently.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use agent_locus_core::{Agent, Endpoint, Protocol, SourceId, printable};
use serde::{Serialize, Serializer};

const VALUES_SHOWN: usize = 8;

/// Two sources that describe one agent differently. Clients go by the first.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Disagreement {
    /// The first source's name for the agent.
    pub agent: String,
    /// What they differ on: `endpoints`, `protocol`, `capabilities`, `auth`, `version` or `realm`.
    pub about: &'static str,
    /// Each source, and the values that it alone gives.
    pub claims: [(SourceId, Vec<String>); 2],
}

impl fmt::Display for Disagreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} of {}", self.about, printable(&self.agent))?;
        for (source, values) in self.claims.iter().filter(|(_, values)| !values.is_empty()) {
            let shown = values[..values.len().min(VALUES_SHOWN)].join(", ");
            write!(
                f,
                "; only {source} gives {}{}",
                printable(&shown),
                if values.len() > VALUES_SHOWN { ", ..." } else { "" }
            )?;
        }
        Ok(())
    }
}

/// As its sentence.
impl Serialize for Disagreement {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A name or an address identifies an agent only if no other agent of its source has it.
pub(super) fn disagreements(by_source: &[&[Arc<Agent>]]) -> Vec<Disagreement> {
    let mut strongest = HashMap::<String, &Agent>::new();
    let mut found = Vec::new();
    for agents in by_source {
        let mut holders = BTreeMap::<String, Vec<&Agent>>::new();
        for agent in *agents {
            let name = format!("{} {}", agent.protocol, agent.name.to_lowercase());
            for mark in addresses(agent).into_iter().chain([name]) {
                holders.entry(mark).or_default().push(agent);
            }
        }
        let mut compared = BTreeSet::new();
        for (mark, holders) in holders {
            let [agent] = holders[..] else { continue };
            let first = *strongest.entry(mark).or_insert(agent);
            if first.id != agent.id && compared.insert((first.id, agent.id)) {
                found.extend(compare(first, agent));
            }
        }
    }
    found
}

/// A source that is silent on something does not disagree about it.
fn compare(first: &Agent, second: &Agent) -> Vec<Disagreement> {
    fn lowered<'a>(
        values: impl IntoIterator<Item = &'a (impl AsRef<str> + 'a)>,
    ) -> BTreeSet<String> {
        values.into_iter().map(|value| value.as_ref().to_lowercase()).collect()
    }
    let facts = |agent: &Agent| {
        [
            ("endpoints", addresses(agent)),
            ("protocol", [agent.protocol.to_string()].into()),
            ("capabilities", lowered(&agent.capabilities)),
            ("auth", lowered(&agent.auth)),
            ("version", lowered(&agent.version)),
            ("realm", agent.realm.iter().map(ToString::to_string).collect()),
        ]
    };
    let differences =
        facts(first).into_iter().zip(facts(second)).filter_map(|((about, ours), (_, theirs))| {
            // A DNS record has room for one address and one kind of authentication, where a card may list several.
            let overlap_will_do =
                matches!(about, "endpoints" | "auth") && !ours.is_disjoint(&theirs);
            let is_same =
                ours == theirs || (about == "protocol" && is_api(first) && is_api(second));
            if ours.is_empty() || theirs.is_empty() || is_same || overlap_will_do {
                return None;
            }
            let claim = |agent: &Agent, own: &BTreeSet<String>, other| {
                Some((agent.sources.first()?.clone(), own.difference(other).cloned().collect()))
            };
            Some(Disagreement {
                agent: first.name.to_string(),
                about,
                claims: [claim(first, &ours, &theirs)?, claim(second, &theirs, &ours)?],
            })
        });
    differences.collect()
}

fn addresses(agent: &Agent) -> BTreeSet<String> {
    agent.endpoints.iter().map(Endpoint::normalised).collect()
}

/// DNS-AID has no token for OpenAPI, and calls such an agent `https`.
fn is_api(agent: &Agent) -> bool {
    matches!(agent.protocol, Protocol::Https | Protocol::OpenApi)
}
