//! The JSON Schema of a tool's arguments.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

/// The JSON Schema of a tool's arguments. It is held as text, which takes a tenth of the memory.
#[derive(Clone, PartialEq, Eq)]
pub struct InputSchema(Arc<str>);

impl InputSchema {
    /// The schema as JSON text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The schema, parsed. One that is nested too deeply to parse accepts anything.
    pub fn to_value(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_else(|_| Map::new().into())
    }
}

impl From<&Map<String, Value>> for InputSchema {
    fn from(schema: &Map<String, Value>) -> Self {
        Self(serde_json::to_string(schema).unwrap_or_default().into())
    }
}

impl fmt::Debug for InputSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// In JSON it is an object. The store's binary format keeps the text, which is quicker to read.
impl Serialize for InputSchema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            self.to_value().serialize(serializer)
        } else {
            serializer.serialize_str(&self.0)
        }
    }
}

impl<'de> Deserialize<'de> for InputSchema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            Map::deserialize(deserializer).map(|schema| Self::from(&schema))
        } else {
            Arc::deserialize(deserializer).map(Self)
        }
    }
}
