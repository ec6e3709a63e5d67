//! The parts that the JSON forms of all results share.

use std::borrow::{Borrow, Cow};
use std::time::Duration;

use serde::Serialize;

use crate::{Agent, Outcome, printable};

/// `agent` as results show it: without the cache's own record of its keys.
pub fn agent(agent: &Agent) -> Cow<'_, Agent> {
    let mut shown = Cow::Borrowed(agent);
    if agent.pin_claims.is_some() {
        shown.to_mut().pin_claims = None;
    }
    shown
}

/// Each of `agents` as results show it.
pub fn agents(agents: &[impl Borrow<Agent>]) -> Vec<Cow<'_, Agent>> {
    agents.iter().map(|it| agent(it.borrow())).collect()
}

/// An empty array, for a field that every answer has but only some can fill.
pub const NONE: [(); 0] = [];

/// A result, with the time that its caller waited for it.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schemars", schemars(rename = "{T}"))]
pub struct Timed<T> {
    #[serde(flatten)]
    result: T,
    /// How long the look-up took.
    elapsed_ms: f64,
}

impl<T> Timed<T> {
    /// `result`, which took `elapsed`.
    pub fn new(result: T, elapsed: Duration) -> Self {
        Self { result, elapsed_ms: elapsed.as_micros() as f64 / 1000.0 }
    }
}

/// What came of reporting a call by its address.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Reported {
    /// What was reported.
    pub outcome: Outcome,
    /// How many skills have an endpoint at that address.
    pub skills: usize,
}

/// Gives a type the JSON form of another, which is made from a reference to it. The form's schema
/// is then the type's, under the calling crate's feature `schemars`.
#[doc(hidden)]
#[macro_export]
macro_rules! serialize_as {
    ($type:ty, $form:ident) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(&$form::from(self), serializer)
            }
        }

        #[cfg(feature = "schemars")]
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                <$form as schemars::JsonSchema>::json_schema(generator)
            }
        }
    };
}

/// JSON allows C1 and bidirectional controls in strings, but a terminal would obey them.
/// Parsers read the escapes as the same text.
pub fn escaped(line: &str) -> Cow<'_, str> {
    if is_printable(line) {
        return line.into();
    }
    let mut escaped = String::with_capacity(line.len());
    for character in line.chars() {
        if is_printable(character.encode_utf8(&mut [0; 4])) {
            escaped.push(character);
        } else {
            for unit in character.encode_utf16(&mut [0; 2]) {
                escaped += &format!("\\u{unit:04x}");
            }
        }
    }
    escaped.into()
}

fn is_printable(text: &str) -> bool {
    matches!(printable(text), Cow::Borrowed(_))
}
