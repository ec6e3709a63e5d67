//! Checking a call's arguments against its tool's schema.

use agent_locus_core::InputSchema;
use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;

const MAX_BACKTRACKING: usize = 100_000;
const MAX_STEPS: usize = 1_000_000;
const MAX_DEPTH: usize = 256;
const MAX_FAULTS_SHOWN: usize = 4;
const MAX_NAMES_SHOWN: usize = 40;

/// A schema that is ready for use. Everything here blocks.
pub(super) struct Checker {
    schema: Value,
    validator: Validator,
}

/// What is wrong with some arguments.
pub(super) struct Fault {
    /// The first argument at fault, such as `lines[2].amount`. It is empty if they are as a whole.
    pub(super) field: String,
    pub(super) reason: String,
}

impl Checker {
    /// `None` if the schema is broken or refers to another file. The agent is then the only judge.
    /// The arguments in `supplied` need not be given.
    pub(super) fn new(schema: &InputSchema, supplied: &[String]) -> Option<Self> {
        let mut schema = schema.to_value();
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|name| !supplied.iter().any(|it| name == it));
        }
        let validator = jsonschema::options()
            .offline()
            .should_validate_formats(false)
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKING))
            .build(&schema)
            .inspect_err(|error| {
                tracing::debug!(
                    "a tool's schema is not used: {}",
                    agent_locus_core::fit_to_print(&error.to_string())
                )
            })
            .ok()?;
        Some(Self { schema, validator })
    }

    pub(super) fn check(&self, arguments: &Value) -> Result<(), Fault> {
        let mut cost = Cost { root: &self.schema, steps_left: MAX_STEPS };
        if cost.add(&self.schema, arguments, 0).is_none() || self.validator.is_valid(arguments) {
            return Ok(());
        }
        let errors = self.validator.iter_errors(arguments);
        let faults = errors.filter_map(|error| cause(&error).map(|cause| self.fault(cause)));
        let mut faults = faults.take(MAX_FAULTS_SHOWN);
        let Some(mut first) = faults.next() else { return Ok(()) };
        for Fault { field, reason } in faults {
            first.reason += &format!("; \"{field}\": {reason}");
        }
        Err(first)
    }

    /// An argument's value is left out of it, since it may be long or secret.
    fn fault(&self, error: &ValidationError<'_>) -> Fault {
        let mut field = String::new();
        for key in error.instance_path().as_str().split('/').skip(1) {
            if !field.is_empty() && key.parse::<usize>().is_ok() {
                field += &format!("[{key}]");
            } else {
                field = member(&field, &key.replace("~1", "/").replace("~0", "~"));
            }
        }
        let (name, reason) = match error.kind() {
            ValidationErrorKind::Required { property } => {
                (property.as_str(), "it is required".into())
            }
            ValidationErrorKind::AdditionalProperties { unexpected } => {
                (unexpected.first().map(String::as_str), self.unknown_field(&field))
            }
            _ => (None, error.masked_with("it").to_string()),
        };
        Fault { field: name.map_or(field.clone(), |name| member(&field, name)), reason }
    }

    fn unknown_field(&self, parent: &str) -> String {
        let names = self.schema["properties"].as_object().into_iter().flatten();
        let names: Vec<_> = names.map(|(name, _)| name.as_str()).take(MAX_NAMES_SHOWN).collect();
        if !parent.is_empty() {
            "there is no such field".into()
        } else if names.is_empty() {
            "the tool takes no arguments".into()
        } else {
            format!("there is no such argument; there are {}", names.join(", "))
        }
    }
}

/// What to tell the caller of `error`. `None` if the agent may well accept the value.
fn cause<'e, 'v>(error: &'e ValidationError<'v>) -> Option<&'e ValidationError<'v>> {
    use ValidationErrorKind as Kind;

    match error.kind() {
        Kind::BacktrackLimitExceeded { .. } => None,
        // `\w` takes "é" on a Python server, and not in JSON Schema.
        Kind::Pattern { .. } if !error.instance().as_str().is_some_and(str::is_ascii) => None,
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            let mut causes = Vec::new();
            for alternative in context {
                causes.push(alternative.iter().find_map(cause)?);
            }
            // An alternative of another type, such as null, is not the one that was meant.
            let is_of_other_type = |it: &&ValidationError<'_>| {
                matches!(it.kind(), Kind::Type { .. })
                    && it.instance_path() == error.instance_path()
            };
            causes.retain(|it| !is_of_other_type(it));
            Some(if let [only] = causes[..] { only } else { error })
        }
        _ => Some(error),
    }
}

fn member(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") }
}

/// Bounds the work of a check beforehand. With `$ref`, a small schema can ask for exponentially much.
struct Cost<'a> {
    root: &'a Value,
    steps_left: usize,
}

impl Cost<'_> {
    /// Follows every keyword that could apply to `value`. `None` if that is too much, or cannot be told.
    fn add(&mut self, schema: &Value, value: &Value, depth: usize) -> Option<()> {
        let Value::Object(keywords) = schema else { return Some(()) };
        self.steps_left = self.steps_left.checked_sub(1 + keywords.len())?;
        if depth == MAX_DEPTH {
            return None;
        }
        let depth = depth + 1;
        for (keyword, inner) in keywords {
            match keyword.as_str() {
                "$ref" => {
                    let pointer = inner.as_str()?.strip_prefix('#')?;
                    let pointer =
                        percent_encoding::percent_decode_str(pointer).decode_utf8().ok()?;
                    self.add(self.root.pointer(&pointer)?, value, depth)?;
                }
                "$dynamicRef" | "$recursiveRef" => return None,
                "$id" | "id" if inner.is_string() && !std::ptr::eq(schema, self.root) => {
                    return None;
                }
                "not" | "if" | "then" | "else" => self.add(inner, value, depth)?,
                "allOf" | "anyOf" | "oneOf" | "dependentSchemas" | "dependencies" => {
                    for each in children(inner) {
                        self.add(each, value, depth)?;
                    }
                }
                "properties" => {
                    for (name, field) in value.as_object().into_iter().flatten() {
                        self.add(&inner[name], field, depth)?;
                    }
                }
                "propertyNames" => {
                    for _ in children(value) {
                        self.add(inner, &Value::Null, depth)?;
                    }
                }
                "patternProperties" | "prefixItems" | "items"
                    if keyword != "items" || inner.is_array() =>
                {
                    for each in children(inner) {
                        self.add_for_children(each, value, depth)?;
                    }
                }
                "items"
                | "contains"
                | "additionalItems"
                | "additionalProperties"
                | "unevaluatedItems"
                | "unevaluatedProperties" => {
                    self.add_for_children(inner, value, depth)?;
                }
                _ => {}
            }
        }
        Some(())
    }

    fn add_for_children(&mut self, schema: &Value, value: &Value, depth: usize) -> Option<()> {
        children(value).try_for_each(|child| self.add(schema, child, depth))
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let items = value.as_array().into_iter().flatten();
    items.chain(value.as_object().into_iter().flat_map(|fields| fields.values()))
}
