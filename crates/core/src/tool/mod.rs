//! An MCP tool, an A2A skill or an OpenAPI operation: what a caller needs to choose it and to call it.

mod http;
mod list;
mod schema;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

pub use self::http::{HttpBody, HttpOperation, HttpParameter, ParameterPlace, ParameterStyle};
pub use self::list::Tools;
pub use self::schema::InputSchema;

const MAX_NAME_BYTES: usize = 256;
const MAX_DESCRIPTION_BYTES: usize = 4096;
const MAX_EXAMPLES: usize = 16;
const MAX_EXAMPLE_BYTES: usize = 512;
const MAX_TAGS: usize = 32;
const MAX_SCHEMA_BYTES: usize = 256 << 10;

/// An MCP tool, an A2A skill or an OpenAPI operation. All of its text is the publisher's: see
/// [`printable`](crate::printable).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Tool {
    /// What it is called by: the tool's name, the skill's id or the operation's id.
    pub name: SmolStr,
    /// What it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<SmolStr>,
    /// Requests that it serves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<SmolStr>,
    /// Its publisher's keywords.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<SmolStr>,
    /// What its arguments must be, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_schema: Option<InputSchema>,
    /// What its publisher says about its effects.
    pub annotations: ToolAnnotations,
    /// How the arguments of an OpenAPI operation become a request.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<Box<HttpOperation>>,
}

/// Hints about a [`Tool`], as MCP defines them. Nothing checks that they are true.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct ToolAnnotations {
    /// Its name for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<SmolStr>,
    /// Whether it changes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only: Option<bool>,
    /// Whether it may delete or overwrite something.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destructive: Option<bool>,
    /// Whether a second call with the same arguments has no further effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotent: Option<bool>,
    /// Whether it reaches beyond its own server, as a web search does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open_world: Option<bool>,
}

impl Tool {
    /// A tool about which only the name is known.
    pub fn new(name: impl Into<SmolStr>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// The names of the fields in which it differs from `other`, of those that a model relies on.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        // Some servers write an object's members in another order each time.
        let schema = |tool: &Self| tool.input_schema.as_ref().map(InputSchema::to_value);
        let fields = [
            ("description", self.description != other.description),
            ("examples", self.examples != other.examples),
            (
                "input_schema",
                self.input_schema != other.input_schema && schema(self) != schema(other),
            ),
            ("annotations", self.annotations != other.annotations),
        ];
        fields.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| name).collect()
    }

    fn cut_to_size(&mut self) {
        fn cut(text: &mut SmolStr, limit: usize) {
            if text.len() > limit {
                *text = text[..text.floor_char_boundary(limit)].into();
            }
        }
        cut(&mut self.name, MAX_NAME_BYTES);
        if let Some(description) = &mut self.description {
            cut(description, MAX_DESCRIPTION_BYTES);
        }
        self.examples.truncate(MAX_EXAMPLES);
        self.examples.shrink_to_fit();
        for example in &mut self.examples {
            cut(example, MAX_EXAMPLE_BYTES);
        }
        self.tags.truncate(MAX_TAGS);
        self.tags.shrink_to_fit();
        for label in self.tags.iter_mut().chain(&mut self.annotations.title) {
            cut(label, MAX_NAME_BYTES);
        }
        self.input_schema.take_if(|schema| schema.as_str().len() > MAX_SCHEMA_BYTES);
    }

    fn texts(&self) -> impl Iterator<Item = &SmolStr> {
        let single = self.description.iter().chain(&self.annotations.title);
        single.chain([&self.name]).chain(&self.examples).chain(&self.tags)
    }

    /// Roughly the memory that it holds.
    fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.texts().map(|text| size_of::<SmolStr>() + text.len()).sum::<usize>()
            + self.input_schema.as_ref().map_or(0, |schema| schema.as_str().len())
            + self.operation.as_ref().map_or(0, |operation| operation.bytes())
    }
}
