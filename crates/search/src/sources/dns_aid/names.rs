//! The names under which an agent's records can be.

use agent_locus_core::Protocol;

/// The protocols that DNS-AID names.
pub(super) const PROTOCOLS: [Protocol; 3] = [Protocol::Mcp, Protocol::A2a, Protocol::Https];
const MAX_PROTOCOL_BYTES: usize = 32;

/// The protocol that `token` names, if that is known to be one for agents.
pub(in crate::sources) fn protocol(token: &str) -> Option<Protocol> {
    any_protocol(token).filter(|protocol| !matches!(protocol, Protocol::Other { .. }))
}

/// The same for a place where any token is an agent's protocol, such as the index.
pub(super) fn any_protocol(token: &str) -> Option<Protocol> {
    let token = token.to_ascii_lowercase();
    (is_agent_name(&token) && token.len() <= MAX_PROTOCOL_BYTES).then(|| token.as_str().into())
}

/// What an agent is called whose records are at `domain` itself.
pub(super) fn own_name(domain: &str) -> &str {
    domain.split('.').next().unwrap_or(domain).trim_start_matches('_')
}

/// Whether `name` is one DNS label, in lower case.
pub fn is_agent_name(name: &str) -> bool {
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
    /// `_{protocol}._agents.{domain}`, for the domain's one agent with that protocol.
    EntryPoint(Protocol),
    /// `{domain}` itself.
    Own,
}

impl Form {
    pub(super) fn owner(&self, name: &str, domain: &str) -> String {
        match self {
            Self::Flat => format!("{name}.{domain}"),
            Self::Walkable => format!("{name}._agents.{domain}"),
            Self::Legacy(protocol) => format!("_{name}._{protocol}._agents.{domain}"),
            Self::EntryPoint(protocol) => format!("_{protocol}._agents.{domain}"),
            Self::Own => domain.to_owned(),
        }
    }

    pub(super) fn entry_points() -> [Self; 2] {
        [Self::EntryPoint(Protocol::Mcp), Self::EntryPoint(Protocol::A2a)]
    }

    pub(super) fn is_entry_point(&self) -> bool {
        matches!(self, Self::EntryPoint(_))
    }

    /// The name that a signature on the record has to give.
    pub(super) fn signed_name(&self, name: &str, domain: &str) -> String {
        match self {
            Self::Walkable | Self::Legacy(_) => Self::Flat.owner(name, domain),
            Self::Flat | Self::EntryPoint(_) | Self::Own => self.owner(name, domain),
        }
    }

    /// The form, name and domain of a walkable or legacy owner. A flat one looks like any domain.
    pub(in crate::sources) fn of(owner: &str) -> Option<(Self, &str, &str)> {
        let (labels, domain) = owner.split_once("._agents.")?;
        let (form, name) = match labels.split_once("._") {
            Some((name, token)) => (Self::Legacy(any_protocol(token)?), name.strip_prefix('_')?),
            None => (Self::Walkable, labels),
        };
        is_agent_name(name).then_some((form, name, domain))
    }
}
