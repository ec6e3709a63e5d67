//! The TXT records: DNS-AID's index, AID and `_mcp`.

use std::fmt::{self, Write as _};

use agent_locus_core::{Agent, Domain};
use agent_locus_net::dns::Txt;
use agent_locus_search::support::dns_aid::index;
use agent_locus_search::support::{is_aid_like, is_mcp_record};
use url::Url;

use super::dns_aid_protocol;

const MAX_STRING_BYTES: usize = 255;
const MAX_AID_DESCRIPTION_BYTES: usize = 60;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TextKind {
    Index,
    Aid,
    Mcp,
}

impl TextKind {
    pub(crate) const ALL: [Self; 3] = [Self::Index, Self::Aid, Self::Mcp];

    pub(crate) fn owner(self, domain: &Domain) -> String {
        match self {
            Self::Index => format!("_index._agents.{domain}"),
            Self::Aid => format!("_agent.{domain}"),
            Self::Mcp => format!("_mcp.{domain}"),
        }
    }

    /// Whether `record` is of this kind. Others may be at the same name.
    pub(crate) fn has(self, record: &Txt) -> bool {
        match self {
            Self::Index => index::entries(record).is_some(),
            Self::Aid => is_aid_like(&record.joined()),
            Self::Mcp => is_mcp_record(&record.joined()),
        }
    }
}

pub(crate) fn index_of<'a>(agents: impl Iterator<Item = &'a Agent>) -> Txt {
    let entry = |agent: &Agent| format!("{}:{}", agent.name, dns_aid_protocol(&agent.protocol));
    index::write(&agents.map(entry).collect::<Vec<_>>())
}

/// `uri` is the endpoint of an MCP server, and the card of any other agent.
pub(crate) fn aid(agent: &Agent, uri: &str, key: Option<&str>) -> Txt {
    let auth = agent.auth.first().map(|kind| match kind.as_str() {
        "bearer" => "pat",
        "oauth2" => "oauth2_code",
        kind @ ("none" | "apikey" | "basic" | "mtls") => kind,
        _ => "custom",
    });
    let fits = |text: &&str| {
        text.len() <= MAX_AID_DESCRIPTION_BYTES
            && !text.contains(|c: char| c == ';' || c.is_control())
    };
    let mut text = format!("v=aid2;u={uri};p={}", agent.protocol);
    for (name, value) in [("a", auth), ("s", agent.description.as_deref().filter(fits)), ("k", key)]
    {
        if let Some(value) = value {
            _ = write!(text, ";{name}={value}");
        }
    }
    in_strings(&text)
}

pub(crate) fn mcp(agent: &Agent, endpoint: &Url) -> Txt {
    in_strings(&match agent.auth.first().map(|kind| kind.as_str()) {
        Some(auth @ ("none" | "apikey" | "oauth2")) => {
            format!("v=mcp1; src={endpoint}; auth={auth}")
        }
        _ => format!("v=mcp1; src={endpoint}"),
    })
}

/// No character is cut in two, since some clients decode each string by itself.
fn in_strings(mut text: &str) -> Txt {
    let mut strings = Vec::new();
    while !text.is_empty() {
        let (string, rest) = text.split_at(text.floor_char_boundary(MAX_STRING_BYTES));
        strings.push(string.into());
        text = rest;
    }
    Txt(strings)
}

/// A record's strings as a zone file has them.
pub(crate) struct Quoted<'a>(pub(crate) &'a Txt);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, string) in self.0.0.iter().enumerate() {
            f.write_str(if position == 0 { "\"" } else { " \"" })?;
            for &byte in string {
                match byte {
                    b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(byte.into())?,
                    _ => write!(f, "\\{byte:03}")?,
                }
            }
            f.write_char('"')?;
        }
        Ok(())
    }
}
