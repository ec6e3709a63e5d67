//! `locus hint`

use agent_locus::hint::{self, Echo, Hint, Hop, Reaction};
use agent_locus::{Domain, Query};
use agent_locus_core::QueryExt as _;
use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::args::{self, HintFields, HintKind, Setup};
use crate::output::{Format, Table, json, terminal, words};
use crate::status::Status;

enum Decoded {
    Request(Hint),
    Echo(Echo),
}

pub(super) fn run(command: args::Hint, setup: &Setup, format: Format) -> Result<Status> {
    match command {
        args::Hint::Probe { domain } => return probe(&domain, setup, format),
        args::Hint::Encode(fields) => encode(&fields)?,
        args::Hint::Decode { hex, kind } => match decode(&hex.concat(), kind) {
            Ok(Decoded::Request(hint)) => print_request(&hint, format)?,
            Ok(Decoded::Echo(echo)) => format
                .print(&echo, format!("an echo: the hop applied {}", words::applied(&echo)))?,
            Err(error) => {
                if format == Format::Json {
                    json::print(&"error")?;
                }
                return Err(error);
            }
        },
    }
    Ok(Status::Success)
}

fn probe(domain: &Domain, setup: &Setup, format: Format) -> Result<Status> {
    let locus = setup.builder()?.no_store().build()?;
    super::block_on(async {
        let found = locus.probe_hint(domain).await?;
        let (status, summary) = match found.is_carried() {
            Some(true) => {
                (Status::Success, "The path carries the hint to a server that acts on it.")
            }
            Some(false) => (
                Status::matched(false),
                "No echo comes back through the resolver, so answers are not narrowed.",
            ),
            None => (Status::Failure, "No resolver answered."),
        };
        let mut table = Table::default();
        for (role, hops) in [("resolver", &found.resolvers), ("authority", &found.authorities)] {
            for Hop { server, reaction, .. } in hops {
                table.fact(role, format_args!("{server} {reaction}"));
            }
        }
        if let Some(problem) = &found.problem {
            table.fact("authority", format_args!("none was found: {}", problem.message));
        }
        let value = json!({
            "domain": domain,
            "carried": found.is_carried(),
            "resolvers": found.resolvers.iter().map(hop_json).collect::<Value>(),
            "authorities": found.authorities.iter().map(hop_json).collect::<Value>(),
            "problem": found.problem,
        });
        format.print(&value, format!("{summary}\n{}", table.render("  ")?))?;
        Ok(status)
    })
}

fn hop_json(Hop { server, reaction, .. }: &Hop) -> Value {
    let selectors = match reaction {
        Reaction::Echoes(echo) => echo.selector_names(),
        _ => Vec::new(),
    };
    json!({"server": server, "reaction": reaction.name(), "selectors": selectors, "message": reaction.to_string()})
}

fn encode(fields: &HintFields) -> Result<()> {
    let query = fields.params.apply(Query::anywhere());
    let mut hint = query.hint();
    if query.key() != Query::anywhere().with_selectors(hint.selectors.clone()).key() {
        terminal::note(
            "filters other than --realm, --transport, --policy-required, --min-trust and \
             --jurisdiction are never part of a hint",
        );
    }
    hint.metering.intent_class = fields.intent_class.as_deref().map(Into::into);
    hint.metering.parallelism = fields.parallelism;
    let option = hint::encode_hint(&hint)?;
    Ok(terminal::print(&hex::encode(option))?)
}

fn decode(written: &str, kind: Option<HintKind>) -> Result<Decoded> {
    // dig puts spaces between the bytes, and Wireshark colons.
    let digits = written.replace(|c: char| c.is_whitespace() || c == ':', "");
    let option = hex::decode(digits.trim_start_matches("0x")).context("that is not hex")?;
    Ok(match (kind, hint::decode_hint(&option)) {
        (Some(HintKind::Echo), _) | (None, Err(hint::Error::NotAHint)) => {
            Decoded::Echo(hint::decode_echo(&option)?)
        }
        (_, request) => Decoded::Request(request?),
    })
}

fn print_request(Hint { selectors, metering }: &Hint, format: Format) -> Result<()> {
    let mut fields = serde_json::Map::new();
    let mut table = Table::default();
    for axis in [serde_json::to_value(selectors)?, serde_json::to_value(metering)?] {
        fields.extend(axis.as_object().cloned().unwrap_or_default());
    }
    for (name, value) in &fields {
        match value {
            Value::String(text) => table.fact(name, text),
            other => table.fact(name, other),
        }
    }
    let text = if fields.is_empty() { "a hint with no fields".into() } else { table.render("")? };
    Ok(format.print(&fields, text)?)
}
