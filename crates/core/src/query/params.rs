//! A query's parameters as a user gives them, in one type that every front end reads.

use std::fmt;
use std::time::Duration;

#[cfg(feature = "clap")]
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::{MinTrust, Query, SourceId};

/// Everything in a query but its target.
///
/// Each field is a flag of the command, a Python keyword and an argument of the MCP tools. Its doc
/// comment is the flag's help and the description that a model reads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Query"))]
// Some models' APIs refuse a schema with `additionalProperties`.
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(!deny_unknown_fields))]
pub struct QueryParams {
    /// Only the agent with this name, even if no index lists it
    #[cfg_attr(feature = "clap", arg(long))]
    pub name: Option<String>,

    /// Only this protocol: mcp, a2a, openapi, https, ...
    #[cfg_attr(feature = "clap", arg(long, value_name = "PROTOCOL"))]
    pub transport: Option<String>,

    /// Only endpoints with this binding: streamable-http, JSONRPC, GRPC, HTTP+JSON, ...
    #[cfg_attr(feature = "clap", arg(long))]
    pub binding: Option<String>,

    /// Only agents in exactly this realm, such as prod
    #[cfg_attr(feature = "clap", arg(long))]
    pub realm: Option<String>,

    /// Only agents with this capability or tag; if several are given, all must match
    #[serde(default, alias = "capabilities", deserialize_with = "one_or_many")]
    #[cfg_attr(feature = "clap", arg(long))]
    #[cfg_attr(feature = "schemars", schemars(rename = "capabilities"))]
    pub capability: Vec<String>,

    /// Only agents of this category, or with it in a capability
    #[cfg_attr(feature = "clap", arg(long))]
    pub intent: Option<String>,

    /// Only agents that accept this kind of authentication: none, oauth2, bearer, apikey, ...
    #[cfg_attr(feature = "clap", arg(long, value_name = "KIND"))]
    pub auth: Option<String>,

    /// Only agents with this in their name, description, tags or capabilities
    #[cfg_attr(feature = "clap", arg(long, value_parser = NonEmptyStringValueParser::new()))]
    pub text: Option<String>,

    /// Only agents with this evidence, which is verified here
    #[cfg_attr(feature = "clap", arg(long, value_name = "TRUST", value_parser = trust_parser()))]
    #[cfg_attr(feature = "schemars", schemars(with = "Option<String>", extend("enum" = TRUSTS)))]
    pub min_trust: Option<MinTrust>,

    /// Only agents in this region
    #[cfg_attr(feature = "clap", arg(long, value_name = "REGION"))]
    pub jurisdiction: Option<String>,

    /// Only agents that publish a usage policy
    #[serde(default)]
    #[cfg_attr(feature = "clap", arg(long))]
    pub policy_required: bool,

    /// Ask only these sources: config, dns-aid, aid, mcp-dns, aid-web, catalog, a2a, mcp-card,
    /// openapi, aiagents, sitemap, mcp-probe. In a search, a registry's kind too
    #[serde(default, alias = "sources", deserialize_with = "one_or_many")]
    #[cfg_attr(feature = "clap", arg(long))]
    #[cfg_attr(feature = "schemars", schemars(rename = "sources"))]
    pub source: Vec<String>,

    /// Ask these sources as well as the default ones: aiagents, sitemap, mcp-probe
    #[serde(default, deserialize_with = "one_or_many")]
    #[cfg_attr(feature = "clap", arg(long, value_name = "SOURCE"))]
    pub also: Vec<String>,

    /// Shake hands with each MCP server, to learn its tools, resources and prompts
    #[serde(default)]
    #[cfg_attr(feature = "clap", arg(long))]
    pub probe: bool,

    /// Have resolve search for the same filters if the target has no match
    #[serde(default)]
    #[cfg_attr(feature = "clap", arg(long, visible_alias = "or-search"))]
    pub or_anywhere: bool,

    /// Let calls fail over between the servers of an OpenAPI description
    #[serde(default)]
    #[cfg_attr(feature = "clap", arg(long))]
    pub replica_servers: bool,

    /// Accept nothing checked more than this many seconds ago; 0 asks again
    #[cfg_attr(feature = "clap", arg(long, value_name = "SECONDS"))]
    pub max_age: Option<u32>,

    /// Answer with what is known after this many milliseconds
    #[cfg_attr(feature = "clap", arg(long, value_name = "MS"))]
    pub deadline_ms: Option<u32>,
}

impl QueryParams {
    /// The parameters that only `resolve` acts on.
    pub const RESOLVE_ONLY: &[&str] = &["or_anywhere", "replica_servers"];

    /// The parameters that act on a target, which a search does not have.
    pub const TARGET_ONLY: &[&str] = &["also", "probe", "or_anywhere"];

    /// `query` with these parameters added.
    pub fn apply(&self, mut query: Query) -> Query {
        // Every field is named, so that a new one cannot be left out.
        let Self {
            name,
            transport,
            binding,
            realm,
            capability,
            intent,
            auth,
            text,
            min_trust,
            jurisdiction,
            policy_required,
            source,
            also,
            probe,
            or_anywhere,
            replica_servers,
            max_age,
            deadline_ms,
        } = self;
        if let Some(name) = name {
            query = query.name(name);
        }
        if let Some(transport) = transport {
            query = query.transport(transport.to_lowercase().as_str().into());
        }
        if let Some(binding) = binding {
            query = query.binding(binding.as_str());
        }
        if let Some(realm) = realm {
            query = query.realm(realm);
        }
        for capability in capability {
            query = query.capability(capability);
        }
        if let Some(intent) = intent {
            query = query.intent(intent);
        }
        if let Some(auth) = auth {
            query = query.auth(auth);
        }
        if let Some(text) = text {
            query = query.text(text);
        }
        if let Some(min_trust) = min_trust {
            query = query.min_trust(*min_trust);
        }
        if let Some(jurisdiction) = jurisdiction {
            query = query.jurisdiction(jurisdiction);
        }
        if *policy_required {
            query = query.policy_required();
        }
        for source in comma_separated(source) {
            query = query.source(source);
        }
        for source in comma_separated(also) {
            query = query.also(source);
        }
        if *probe {
            query = query.also(SourceId::MCP_PROBE);
        }
        if *or_anywhere {
            query = query.or_anywhere();
        }
        if *replica_servers {
            query = query.replica_servers();
        }
        if let Some(seconds) = *max_age {
            query = query.max_age(Duration::from_secs(seconds.into()));
        }
        if let Some(millis) = *deadline_ms {
            query = query.deadline(Duration::from_millis(millis.into()));
        }
        query
    }
}

fn comma_separated(lists: &[String]) -> impl Iterator<Item = &str> {
    lists.iter().flat_map(|list| list.split(',')).map(str::trim)
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    struct OneOrMany;

    impl<'de> Visitor<'de> for OneOrMany {
        type Value = Vec<String>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string or a list of strings")
        }

        fn visit_str<E>(self, one: &str) -> Result<Vec<String>, E> {
            Ok(vec![one.to_owned()])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, many: A) -> Result<Vec<String>, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(many))
        }
    }

    deserializer.deserialize_any(OneOrMany)
}

#[cfg(any(feature = "clap", feature = "schemars"))]
const TRUSTS: &[&str] = <MinTrust as strum::VariantNames>::VARIANTS;

#[cfg(feature = "clap")]
fn trust_parser() -> impl TypedValueParser<Value = MinTrust> {
    PossibleValuesParser::new(TRUSTS).try_map(|name| name.parse())
}
