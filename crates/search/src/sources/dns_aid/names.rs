//! The names under which an agent's records can be.

use agent_locus_core::Protocol;

/// The protocols that DNS-AID names.
pub(super) const PROTOCOLS: [Protocol; 3] = [Protocol::Mcp, Protocol::A2a, Protocol::Https];

pub(in crate::sources) fn protocol(token: &str) -> Option<Protocol> {
    PROTOCOLS.into_iter().find(|protocol| protocol.as_str().eq_ignore_ascii_case(token))
}

pub(in crate::sources) fn is_agent_name(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && !name.starts_with('-')
        && !name.ends_with('-')
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::sources) enum Form {
    /// `{name}.{domain}`
    Flat,
    /// `{name}._agents.{domain}`
    Walkable,
    /// `_{name}._{protocol}._agents.{domain}`
    Legacy(Protocol),
}

impl Form {
    pub(super) fn owner(&self, name: &str, domain: &str) -> String {
        match self {
            Self::Flat => format!("{name}.{domain}"),
            Self::Walkable => format!("{name}._agents.{domain}"),
            Self::Legacy(protocol) => format!("_{name}._{protocol}._agents.{domain}"),
        }
    }

    /// The form, name and domain of a walkable or legacy owner. A flat one looks like any domain.
    pub(in crate::sources) fn of(owner: &str) -> Option<(Self, &str, &str)> {
        let (labels, domain) = owner.split_once("._agents.")?;
        let (form, name) = match labels.split_once("._") {
            Some((name, token)) => (Self::Legacy(protocol(token)?), name.strip_prefix('_')?),
            None => (Self::Walkable, labels),
        };
        is_agent_name(name).then_some((form, name, domain))
    }
}
