//! Where each argument of an OpenAPI operation goes in its request.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// The request that an OpenAPI operation makes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HttpOperation {
    /// In upper case.
    pub method: SmolStr,
    /// Beneath the server, with any `{parameter}` unfilled.
    pub path: SmolStr,
    /// The arguments that go outside the body.
    pub parameters: Vec<HttpParameter>,
    /// Without one, any other argument joins the query string.
    pub body: Option<HttpBody>,
}

/// An argument that goes outside the body.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HttpParameter {
    /// Its name among the arguments, which is another if two parameters share a name.
    pub argument: SmolStr,
    /// Its name in the request.
    pub name: SmolStr,
    /// Where it goes.
    pub place: ParameterPlace,
    /// How a list or an object is written.
    pub style: ParameterStyle,
}

/// OpenAPI's `in`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs)]
pub enum ParameterPlace {
    Path,
    Query,
    Header,
    Cookie,
}

/// How a list or an object is written in a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ParameterStyle {
    /// Each item or field is a pair of its own: `id=1&id=2`.
    Exploded,
    /// Items are joined by this character: `id=1,2`.
    Joined(char),
    /// Fields are named in brackets: `filter[state]=open`.
    DeepObject,
    /// The value is written as JSON.
    Json,
}

/// The body of an operation's request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HttpBody {
    /// Its `Content-Type`.
    pub media_type: SmolStr,
    /// The argument that holds it. With `None`, its fields are the arguments that are no parameters.
    pub argument: Option<SmolStr>,
    /// Whether it is sent even if it has no field.
    pub is_required: bool,
}

impl HttpOperation {
    pub(super) fn bytes(&self) -> usize {
        let parameters = self.parameters.iter();
        size_of::<Self>()
            + self.path.len()
            + parameters.map(|it| size_of::<HttpParameter>() + 2 * it.name.len()).sum::<usize>()
    }
}
