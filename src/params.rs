//! Named parameters, as a route, a query string or a JSON object gives them. It is not stable.

use agent_locus_core::{Query, QueryParams};
use serde::Deserialize as _;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Parameters that have not been read yet. In a name, `-` stands for `_`.
#[derive(Debug, Default)]
pub struct Params {
    values: Map<String, Value>,
    /// Whether numbers and switches are written as text too.
    is_text: bool,
}

/// A parameter that is unknown, or whose value cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("the parameter \"{name}\": {reason}")]
pub struct InvalidParam {
    /// Its name.
    pub name: String,
    /// What is wrong with it.
    pub reason: String,
}

impl InvalidParam {
    /// The parameter called `name` is wrong for this reason.
    pub fn new(name: &str, reason: impl ToString) -> Self {
        Self { name: name.to_owned(), reason: reason.to_string() }
    }
}

impl Params {
    /// From pairs of text. The values of a name that is repeated form a list.
    pub fn from_text(pairs: impl IntoIterator<Item = (impl AsRef<str>, String)>) -> Self {
        let mut values = Map::new();
        for (name, value) in pairs {
            match values.entry(name.as_ref().replace('-', "_")).or_insert(Value::Null) {
                none @ Value::Null => *none = value.into(),
                Value::Array(several) => several.push(value.into()),
                one => *one = vec![one.take(), value.into()].into(),
            }
        }
        Self { values, is_text: true }
    }

    /// From the fields of a JSON object.
    pub fn from_json(fields: Map<String, Value>) -> Self {
        let values = fields.into_iter().map(|(name, value)| (name.replace('-', "_"), value));
        Self { values: values.collect(), is_text: false }
    }

    /// The names that are left.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str)
    }

    /// Reads and removes one parameter.
    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, InvalidParam> {
        let Some(value) = self.values.shift_remove(name) else { return Ok(None) };
        read(name, value, self.is_text, Option::deserialize)
    }

    /// `query` with all that are left, each of which has to be one of [`QueryParams`].
    pub fn apply(self, mut query: Query) -> Result<Query, InvalidParam> {
        for (name, value) in self.values {
            let alone = |value| QueryParams::deserialize(Map::from_iter([(name.clone(), value)]));
            query = read(&name, value, self.is_text, alone)?.apply(query);
        }
        Ok(query)
    }
}

/// Text is a number or a switch where its parameter takes no text.
fn read<T>(
    name: &str,
    value: Value,
    is_text: bool,
    deserialize: impl Fn(Value) -> serde_json::Result<T>,
) -> Result<T, InvalidParam> {
    let literal = value.as_str().filter(|_| is_text).and_then(literal);
    deserialize(value)
        .or_else(|error| literal.map_or(Err(error), deserialize))
        .map_err(|error| InvalidParam::new(name, error))
}

fn literal(text: &str) -> Option<Value> {
    text.parse().map(Value::Bool).or_else(|_| text.parse::<u64>().map(Value::from)).ok()
}
