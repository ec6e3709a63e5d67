//! A description without its schemas, parameters and responses, which are nearly all of its bytes.

use agent_locus_core::{Problem, ProblemKind};
use serde::de::DeserializeSeed;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Error as YamlError, NonFiniteFloatPolicy};

use super::description::{VERSION_KEYS, version};
use super::prune::Keep::{self, Each, Except, Fields, Scalar, Verbatim};
use crate::sources::{json, malformed};

const MAX_YAML_DEPTH: usize = 64;
const MAX_YAML_ALIASES: usize = 50_000;
/// What all aliases together may expand to.
const MAX_YAML_REPLAYED_EVENTS: usize = 1_000_000;

const SECURITY: Keep = Each(&Each(&Scalar));
const SCHEMES: Keep = Each(&Fields(&[("type", Scalar), ("scheme", Scalar)]));
const OPERATION: Keep = Fields(&[
    ("operationId", Scalar),
    ("tags", Each(&Scalar)),
    ("security", SECURITY),
    ("servers", Each(&SERVER)),
]);
const PATH_ITEM: Keep = Fields(&[
    ("$ref", Scalar),
    ("servers", Each(&SERVER)),
    ("get", OPERATION),
    ("put", OPERATION),
    ("post", OPERATION),
    ("delete", OPERATION),
    ("options", OPERATION),
    ("head", OPERATION),
    ("patch", OPERATION),
    ("trace", OPERATION),
    ("query", OPERATION),
    ("additionalOperations", Each(&OPERATION)),
]);
const SERVER: Keep =
    Fields(&[("url", Scalar), ("variables", Each(&Fields(&[("default", Scalar)])))]);
const INFO: Keep =
    Fields(&[("title", Scalar), ("version", Scalar), ("summary", Scalar), ("description", Scalar)]);
const VERSION: Keep = Fields(&[("openapi", Scalar), ("swagger", Scalar)]);
const OUTLINE: Keep = Fields(&[
    ("openapi", Scalar),
    ("swagger", Scalar),
    ("info", INFO),
    ("servers", Each(&SERVER)),
    ("schemes", Each(&Scalar)),
    ("host", Scalar),
    ("basePath", Scalar),
    ("paths", Each(&PATH_ITEM)),
    ("security", SECURITY),
    ("securityDefinitions", SCHEMES),
    ("components", Fields(&[("securitySchemes", SCHEMES), ("pathItems", Each(&PATH_ITEM))])),
]);
/// Read as a number, `version: 1.10` would become 1.1.
const YAML_OUTLINE: Keep = Except("info", &Except("version", &Verbatim, &INFO), &OUTLINE);

/// Whether `text` has an OpenAPI version at its root. It builds nothing.
pub(in crate::sources) fn is_description(text: &str) -> Result<bool, Problem> {
    if !VERSION_KEYS.iter().any(|key| text.contains(key)) {
        return Ok(false);
    }
    if json::looks_like_json(text) {
        return Ok(version(&parse_json(text, VERSION)?).is_some());
    }
    let states_version = |line: &str| {
        let key = line.split_once(':').map(|(key, _)| key.trim_end().trim_matches(['"', '\'']));
        key.is_some_and(|key| VERSION_KEYS.contains(&key))
    };
    Ok(!text.trim_start().starts_with('<') && text.split(['\n', '\r']).any(states_version))
}

pub(in crate::sources) fn parse(text: &str) -> Result<Value, Problem> {
    if json::looks_like_json(text) { parse_json(text, OUTLINE) } else { parse_yaml(text) }
}

fn parse_json(text: &str, keep: Keep) -> Result<Value, Problem> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let kept = keep.deserialize(&mut parser).and_then(|kept| parser.end().map(|()| kept));
    kept.map_err(json::bad_syntax)
}

fn parse_yaml(text: &str) -> Result<Value, Problem> {
    struct Outline(Value);

    impl<'de> Deserialize<'de> for Outline {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            YAML_OUTLINE.deserialize(deserializer).map(Self)
        }
    }

    let options = serde_saphyr::options! {
        // The limit on bytes already bounds nodes and events.
        budget: serde_saphyr::budget! {
            max_depth: MAX_YAML_DEPTH,
            max_aliases: MAX_YAML_ALIASES,
            max_nodes: usize::MAX,
            max_events: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! {
            max_total_replayed_events: MAX_YAML_REPLAYED_EVENTS,
        },
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        strict_booleans: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    match serde_saphyr::from_str_with_options(text, options) {
        Ok(Outline(outline)) => Ok(outline),
        Err(error) if is_past_a_limit(&error) => {
            Err(Problem::new(ProblemKind::TooLarge, format!("YAML past a limit: {error}")))
        }
        Err(error) => Err(malformed(format!("bad YAML: {error}"))),
    }
}

fn is_past_a_limit(error: &YamlError) -> bool {
    match error {
        YamlError::AliasError { error, .. } => is_past_a_limit(error),
        _ => matches!(error, YamlError::Budget { .. } | YamlError::AliasReplayLimitExceeded { .. }),
    }
}
