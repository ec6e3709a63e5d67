//! The parts of a description that its outline holds as JSON text, parsed when an operation needs them.

use serde_json::Value;

use super::reference::pointer_keys;
use crate::sources::common::prune::{MERGE_KEY, REFERENCE_KEY};

const MAX_REFERENCE_HOPS: usize = 8;
pub(super) const MAX_PART_BYTES: usize = 1 << 20;
/// Counted for each look-up, so that many references to small parts are bounded too.
const BYTES_PER_LOOKUP: usize = 32;

pub(super) struct Components<'a> {
    api: &'a Value,
    /// Many operations may refer to one large part, so all parsing draws on one allowance.
    bytes_left: usize,
}

impl<'a> Components<'a> {
    pub(super) fn new(api: &'a Value, allowance: usize) -> Self {
        Self { api, bytes_left: allowance }
    }

    pub(super) fn bytes_left(&self) -> usize {
        self.bytes_left
    }

    /// The value that `text` stands for. `None` if it is broken or too large.
    pub(super) fn parse(&mut self, text: &Value) -> Option<Value> {
        self.parse_up_to(text.as_str()?, MAX_PART_BYTES)
    }

    /// What the `$ref` `written` points at, if that is in this file and within `max_bytes`.
    pub(super) fn referent(&mut self, written: &str, max_bytes: usize) -> Option<Value> {
        self.bytes_left = self.bytes_left.checked_sub(BYTES_PER_LOOKUP)?;
        let mut keys = pointer_keys(written.strip_prefix('#')?)?.into_iter();
        let mut holder = self.api;
        while !holder.is_string() {
            holder = holder.get(keys.next()?)?;
        }
        let mut value = self.parse_up_to(holder.as_str()?, max_bytes)?;
        for key in keys {
            value = match &mut value {
                Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?)?.take(),
                fields => fields.get_mut(&key)?.take(),
            };
        }
        Some(value)
    }

    /// `value`, or what it refers to. `None` if that cannot be read.
    pub(super) fn followed(&mut self, mut value: Value) -> Option<Value> {
        for _ in 0..MAX_REFERENCE_HOPS {
            let Some(written) = value[REFERENCE_KEY].as_str() else { return Some(value) };
            value = self.referent(written, MAX_PART_BYTES)?;
        }
        None
    }

    fn parse_up_to(&mut self, text: &str, max_bytes: usize) -> Option<Value> {
        if text.len() > max_bytes.min(self.bytes_left) {
            return None;
        }
        self.bytes_left -= text.len();
        let mut value = serde_json::from_str(text).ok()?;
        if text.contains(MERGE_KEY) {
            apply_merge_keys(&mut value);
        }
        Some(value)
    }
}

/// YAML's `<<` adds the fields of other mappings, which a mapping's own outrank.
fn apply_merge_keys(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                apply_merge_keys(item);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                apply_merge_keys(field);
            }
            let merged = match fields.shift_remove(MERGE_KEY) {
                Some(Value::Array(mappings)) => mappings,
                one => Vec::from_iter(one),
            };
            for mapping in merged {
                let Value::Object(mapping) = mapping else { continue };
                for (key, field) in mapping {
                    fields.entry(key).or_insert(field);
                }
            }
        }
        _ => {}
    }
}
