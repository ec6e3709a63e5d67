//! ARD's structured filter.

use std::collections::BTreeMap;

use agent_locus::Hit;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::entry::{Entry, media_type};

/// Each key is a dotted path into an entry, or `publisher`. An entry has to match every key, with any
/// of its values.
#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct Filter(BTreeMap<String, Wanted>);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a filter's value is a string or a list of strings")]
enum Wanted {
    One(String),
    Any(Vec<String>),
}

impl Filter {
    pub(super) fn passes_type_of(&self, hit: &Hit) -> bool {
        self.0.get("type").is_none_or(|wanted| wanted.includes(media_type(&hit.agent.protocol)))
    }

    pub(super) fn passes(&self, entry: &Entry) -> bool {
        if self.0.is_empty() {
            return true;
        }
        let mut fields = json!(entry);
        fields["publisher"] = entry.publisher().into();
        self.0.iter().all(|(path, wanted)| wanted.is_at(&fields, Some(path)))
    }
}

impl Wanted {
    fn is_at(&self, value: &Value, path: Option<&str>) -> bool {
        match (value, path) {
            (Value::Array(items), _) => items.iter().any(|item| self.is_at(item, path)),
            (Value::Object(fields), Some(path)) => {
                let (name, rest) = path.split_once('.').map_or((path, None), |(a, b)| (a, Some(b)));
                fields.get(name).is_some_and(|field| self.is_at(field, rest))
            }
            (Value::String(text), None) => self.includes(text),
            _ => false,
        }
    }

    fn includes(&self, text: &str) -> bool {
        match self {
            Self::One(one) => one.eq_ignore_ascii_case(text),
            Self::Any(all) => all.iter().any(|one| one.eq_ignore_ascii_case(text)),
        }
    }
}
