//! The JSON or YAML in which a description is written.

use std::borrow::Cow;

use agent_locus_core::{Problem, ProblemKind};
use agent_locus_net::parse::budget::Budget;
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Error as YamlError, MergeKeyPolicy, NonFiniteFloatPolicy};

use super::description::{VERSION_KEYS, version};
use crate::sources::common::json;
use crate::sources::common::prune::{Input, Keep, Pruner, Targets};
use crate::sources::malformed;

const MAX_YAML_DEPTH: usize = 64;
/// A real description has about 20 bytes to a node, so it reaches the limit on bytes first.
const MAX_YAML_NODES: usize = 2_000_000;
const MAX_YAML_ALIASES: usize = 200_000;
/// What the parser holds on to, in case an alias refers to it.
const MAX_YAML_ANCHORED_EVENTS: usize = 400_000;
/// What all aliases together may expand to. A small file is allowed less, so that it stays quick.
const MAX_YAML_REPLAYED_EVENTS: usize = 1_000_000;
const MIN_YAML_REPLAYED_EVENTS: usize = 50_000;
const YAML_REPLAYED_EVENTS_PER_BYTE: usize = 4;
/// What aliases may expand the parts that are kept as text to.
const TEXT_BYTES_PER_YAML_BYTE: usize = 3;
const MIN_TEXT_BYTES: usize = 256 << 10;

const VERSION: Keep = Keep::Fields(&[("openapi", Keep::Scalar), ("swagger", Keep::Scalar)]);

/// The wanted parts of a file.
pub(super) struct Parsed {
    pub(super) value: Value,
    /// The limit at which a list in it was cut, if one was.
    pub(super) cut_at: Option<usize>,
}

/// Whether `text` has an OpenAPI version at its root. It builds nothing.
pub(in crate::sources) fn is_description(text: &str, budget: &Budget) -> Result<bool, Problem> {
    if !VERSION_KEYS.iter().any(|key| text.contains(key)) {
        return Ok(false);
    }
    if json::looks_like_json(text) {
        return Ok(version(&parse(text, VERSION, None, budget)?.value).is_some());
    }
    let states_version = |line: &str| {
        let key = line.split_once(':').map(|(key, _)| key.trim_end().trim_matches(['"', '\'']));
        key.is_some_and(|key| VERSION_KEYS.contains(&key))
    };
    Ok(!text.trim_start().starts_with('<') && text.split(['\n', '\r']).any(states_version))
}

pub(super) fn parse(
    text: &str,
    keep: Keep,
    targets: Option<&Targets>,
    budget: &Budget,
) -> Result<Parsed, Problem> {
    let mut pruner = Pruner::new(budget);
    let value = if json::looks_like_json(text) {
        pruner.input = Input::Json;
        json::prune(text, &pruner, keep, targets)
    } else {
        let text = &*acceptable_yaml(text);
        pruner.input = Input::Yaml;
        pruner.is_verbatim = true;
        pruner.text_bytes_left.set(text.len() * TEXT_BYTES_PER_YAML_BYTE + MIN_TEXT_BYTES);
        let mut value = prune_yaml(text, &pruner, keep, targets);
        // What was to be read verbatim is no scalar, as with an unfilled `version: {{ VERSION }}`.
        if matches!(value, Err(YamlError::Unexpected { .. })) {
            pruner.is_verbatim = false;
            value = prune_yaml(text, &pruner, keep, targets);
        }
        value.map_err(|error| bad_yaml(&error))
    };
    budget.check()?;
    Ok(Parsed { value: value?, cut_at: pruner.cut_at.get() })
}

/// All of a file in JSON or YAML, for a publisher who is going to write it out again.
pub fn whole_document(bytes: &[u8]) -> Result<Value, Problem> {
    let text = json::decode(bytes);
    if json::looks_like_json(&text) {
        return json::parse(bytes);
    }
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: MAX_YAML_NODES,
            max_events: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(&acceptable_yaml(&text), options)
        .map_err(|error| bad_yaml(&error))
}

/// `text` without the slips for which the parser refuses a whole file, even in a part that is
/// passed over: control characters, `!!timestamp` tags, and an empty second document.
fn acceptable_yaml(text: &str) -> Cow<'_, str> {
    let is_forbidden = |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r');
    let mut text = Cow::from(text.trim_end().strip_suffix("\n---").unwrap_or(text));
    if text.contains(is_forbidden) {
        text = text.replace(is_forbidden, "\u{fffd}").into();
    }
    if text.contains("!!timestamp ") {
        text = text.replace("!!timestamp ", "!!str ").into();
    }
    text
}

fn prune_yaml(
    text: &str,
    pruner: &Pruner<'_>,
    keep: Keep,
    targets: Option<&Targets>,
) -> Result<Value, YamlError> {
    let replayed = (text.len() * YAML_REPLAYED_EVENTS_PER_BYTE)
        .clamp(MIN_YAML_REPLAYED_EVENTS, MAX_YAML_REPLAYED_EVENTS);
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_YAML_DEPTH,
            max_aliases: MAX_YAML_ALIASES,
            max_recorded_anchor_events: MAX_YAML_ANCHORED_EVENTS,
            max_nodes: MAX_YAML_NODES,
            max_events: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: replayed },
        // The pruner settles repeated and merged keys. To do it, the parser would buffer whole
        // mappings, wanted or not.
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        merge_keys: MergeKeyPolicy::AsOrdinary,
        ignore_binary_tag_for_string: true,
        strict_booleans: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        emit_comments: false,
        with_snippet: false,
    };
    serde_saphyr::with_deserializer_from_str_with_options(text, options, |from| {
        pruner.read(from, keep, targets)
    })
}

fn bad_yaml(error: &YamlError) -> Problem {
    if is_past_a_limit(error) {
        Problem::new(ProblemKind::TooLarge, format!("YAML past a limit: {error}"))
    } else {
        malformed(format!("bad YAML: {error}"))
    }
}

fn is_past_a_limit(error: &YamlError) -> bool {
    match error {
        YamlError::AliasError { error, .. } => is_past_a_limit(error),
        _ => matches!(error, YamlError::Budget { .. } | YamlError::AliasReplayLimitExceeded { .. }),
    }
}
