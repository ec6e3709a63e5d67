//! A `$ref` in a description: where it stands, and what it points at.

use agent_locus_core::{Problem, without_secrets};
use agent_locus_net::parse::budget::Budget;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use crate::sources::common::prune::{Keep, REFERENCE_KEY};

const MAX_SHOWN_BYTES: usize = 256;
const MAX_POINTER_KEYS: usize = 32;
/// A reference itself, or one key of its pointer in a tree of targets.
const BYTES_PER_PART: usize = 384;

pub(super) struct Reference {
    /// Where it stands in the outline, as a JSON pointer.
    pub(super) place: String,
    /// What is wanted of its referent.
    pub(super) keep: Keep,
    /// How many references led to this one.
    pub(super) hops: usize,
    written: String,
}

impl Reference {
    /// Takes every reference out of `value`, which stands at `place`.
    pub(super) fn extract(
        value: &mut Value,
        keep: Keep,
        place: &mut String,
        found: &mut Vec<Self>,
        budget: &Budget,
    ) -> Result<(), Problem> {
        let removed = value.as_object_mut().and_then(|fields| fields.shift_remove(REFERENCE_KEY));
        if let Some(Value::String(written)) = removed {
            let parts = 1 + written.matches('/').count().min(MAX_POINTER_KEYS);
            budget.spend(place.len() + parts * BYTES_PER_PART)?;
            found.push(Self { place: place.clone(), keep, hops: 0, written });
        }
        let mut descend = |key: &str, keep: Keep, child: &mut Value| {
            if !(child.is_object() || child.is_array()) {
                return Ok(());
            }
            let length = place.len();
            place.push('/');
            place.push_str(&key.replace('~', "~0").replace('/', "~1"));
            let result = Self::extract(child, keep, place, found, budget);
            place.truncate(length);
            result
        };
        match value {
            Value::Object(fields) => {
                for (key, child) in fields {
                    descend(key, keep.field(key).1, child)?;
                }
            }
            Value::Array(items) => {
                for (index, child) in items.iter_mut().enumerate() {
                    descend(&index.to_string(), keep.item(), child)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether it points into the file in which it is written.
    pub(super) fn is_local(&self) -> bool {
        self.written.starts_with('#')
    }

    /// The file that it points into, if it is written in the file at `base`.
    pub(super) fn file(&self, base: &Url) -> Option<Url> {
        base.join(self.written.split('#').next()?).ok()
    }

    /// The keys that lead to its referent. `None` if its fragment is no JSON pointer.
    pub(super) fn keys(&self) -> Option<Vec<String>> {
        pointer_keys(self.written.split_once('#').map_or("", |(_, fragment)| fragment))
    }

    pub(super) fn referent<'a>(&self, file: &'a Value) -> Option<&'a Value> {
        let mut value = file;
        for key in self.keys()? {
            value = match value {
                Value::Array(items) => items.get(key.parse::<usize>().ok()?)?,
                _ => value.get(&key)?,
            };
        }
        Some(value).filter(|value| value.is_object() || value.is_array())
    }

    /// Whether its referent could only tell the kinds of authentication.
    pub(super) fn is_about_security(&self) -> bool {
        self.place.starts_with("/security") || self.place.starts_with("/components")
    }

    /// Whether it stands for the servers of the API as a whole, or for one of them.
    pub(super) fn is_about_servers(&self) -> bool {
        self.place.starts_with("/servers")
    }

    /// `why`, as the reason that it was not followed.
    pub(super) fn not_followed(&self, why: Problem) -> Problem {
        let written = &self.written[..self.written.floor_char_boundary(MAX_SHOWN_BYTES)];
        let fragment = written.find('#').map_or("", |at| &written[at..]);
        let file = without_secrets(written);
        why.about(format_args!("the $ref {file}{fragment} is not followed"))
    }
}

/// The keys in the fragment of a `$ref`. `None` if it is no JSON pointer.
pub(super) fn pointer_keys(fragment: &str) -> Option<Vec<String>> {
    let pointer = percent_decode_str(fragment).decode_utf8_lossy();
    if matches!(&*pointer, "" | "/") {
        return Some(Vec::new());
    }
    let keys = pointer.strip_prefix('/')?.split('/');
    let unescape = |key: &str| key.replace("~1", "/").replace("~0", "~");
    (keys.clone().count() <= MAX_POINTER_KEYS).then(|| keys.map(unescape).collect())
}
