//! The vocabulary and traits of agent-locus. Nothing here does I/O.
//!
//! Programs depend on the `agent-locus` crate, which re-exports what they need from this one.

mod agent;
mod allowance;
mod answer;
mod backoff;
mod digest;
mod document;
mod embedder;
mod endpoint;
mod hex_or_bytes;
mod hint;
mod homograph;
pub mod json;
mod layer;
mod misadvertised;
pub mod network;
mod oauth;
mod outcome;
mod policy;
mod problem;
mod protocol;
mod query;
mod secret_queries;
mod selector;
mod source;
pub mod store;
mod target;
mod text;
mod time;
mod tool;
mod trust;
mod url_keys;

pub use agent::{Agent, AgentId};
pub use allowance::{Allowance, InvalidAllowance};
pub use answer::{Answer, Finding, Freshness, Item, Listing, RecordFields};
pub use async_trait::async_trait;
pub use backoff::Backoff;
pub use digest::Digest;
pub use document::Document;
#[doc(hidden)]
pub use embedder::Embedder;
pub use endpoint::Endpoint;
pub use hint::{Echo, Hint, IntentClass, Metering, MinTrust, Selectors};
pub use homograph::homograph;
pub use layer::Layer;
#[doc(hidden)]
pub use misadvertised::Misadvertised;
pub use oauth::OAuthDetails;
pub use outcome::{Delivery, Failure, Outcome};
pub use policy::AddressPolicy;
#[doc(hidden)]
pub use problem::fit_to_print;
pub use problem::{Problem, ProblemKind};
pub use protocol::{Binding, Protocol};
pub use query::{Filter, Query, QueryExt, QueryKey, QueryParams};
#[doc(hidden)]
pub use secret_queries::SecretQueries;
pub use selector::Selector;
#[doc(hidden)]
pub use source::StoredCopyLimits;
pub use source::{Request, Source, SourceId, Stage};
pub use target::{Domain, InvalidTarget, Target, TargetUrl};
pub use text::{printable, without_secrets};
pub use time::{Clock, ManualClock, SystemClock, Timestamp};
#[doc(hidden)]
pub use tool::{HttpBody, HttpOperation, HttpParameter, ParameterPlace, ParameterStyle};
pub use tool::{InputSchema, Tool, ToolAnnotations, Tools};
pub use trust::{Identity, PinClaims, SignatureStatus, Trust};
#[doc(hidden)]
pub use url_keys::UrlKeys;
