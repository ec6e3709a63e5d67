//! Parsing only the wanted parts of a document, from any self-describing format.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Which parts of a value to build. The rest is passed over, within the parser's limit on nesting.
#[derive(Clone, Copy)]
pub(super) enum Keep {
    Nothing,
    Scalar,
    /// A scalar as it is spelt, in a format whose strings need no quotes.
    Verbatim,
    /// These fields of an object.
    Fields(&'static [(&'static str, Keep)]),
    /// Each item of an array, or field of an object.
    Each(&'static Keep),
    /// One field in a way of its own, and the others as the last says.
    Except(&'static str, &'static Keep, &'static Keep),
}

impl Keep {
    fn child(self, name: Option<&str>) -> Self {
        match self {
            Self::Each(each) => *each,
            Self::Fields(fields) => {
                let field = fields.iter().find(|(wanted, _)| Some(*wanted) == name);
                field.map_or(Self::Nothing, |&(_, keep)| keep)
            }
            Self::Except(field, keep, _) if name == Some(field) => *keep,
            Self::Except(.., others) => others.child(name),
            Self::Nothing | Self::Scalar | Self::Verbatim => Self::Nothing,
        }
    }

    fn is_nothing(self) -> bool {
        matches!(self, Self::Nothing)
    }

    fn scalar<E>(self, value: impl Into<Value>) -> Result<Value, E> {
        Ok(if self.is_nothing() { Value::Null } else { value.into() })
    }
}

impl<'de> DeserializeSeed<'de> for Keep {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        match self {
            Self::Verbatim => Option::<String>::deserialize(deserializer).map(Into::into),
            _ => deserializer.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Keep {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Value, E> {
        self.scalar(value)
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Value, E> {
        self.scalar(value)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Value, E> {
        self.scalar(value)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Value, E> {
        self.scalar(value)
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Value, E> {
        self.scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let (keep, mut kept) = (self.child(None), Vec::new());
        while let Some(item) = items.next_element_seed(keep)? {
            if !keep.is_nothing() {
                kept.push(item);
            }
        }
        Ok(kept.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let for_keys = if self.is_nothing() { Self::Nothing } else { Self::Scalar };
        let mut kept = Map::new();
        while let Some(key) = fields.next_key_seed(for_keys)? {
            let keep = self.child(key.as_str());
            let value = fields.next_value_seed(keep)?;
            if let (Value::String(key), false) = (key, keep.is_nothing()) {
                kept.insert(key, value);
            }
        }
        Ok(kept.into())
    }
}
