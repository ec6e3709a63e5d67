//! What is known about one path: how it is called, what it answers, and what handles it.

use agent_locus::params::InvalidParam;
use agent_locus_core::QueryParams;
use futures_util::future::BoxFuture;
use http::{Method, StatusCode};
use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::call::Call;
use crate::response::{Refusal, RefusalKind, Response};

pub(super) const JSON: &str = "application/json";

type Handler = for<'a> fn(Call<'a>) -> BoxFuture<'a, Result<Response, Refusal>>;
type SchemaFn = fn(&mut SchemaGenerator) -> Schema;

pub(super) struct Operation {
    pub(super) path: &'static str,
    pub(super) id: &'static str,
    pub(super) summary: &'static str,
    pub(super) methods: Methods,
    pub(super) access: Access,
    pub(super) dialect: Dialect,
    /// Its own, beside any filters.
    pub(super) parameters: &'static [Parameter],
    pub(super) filters: Filters,
    /// Those beside the refusals that any request can meet.
    pub(super) replies: &'static [Reply],
    /// `None` for a path that the server answers before the API is asked.
    pub(super) handler: Option<Handler>,
}

impl Operation {
    /// A GET without parameters, for a caller with a token.
    pub(super) const fn new(path: &'static str, id: &'static str, summary: &'static str) -> Self {
        Self {
            path,
            id,
            summary,
            methods: Methods::Get,
            access: Access::Tenant,
            dialect: Dialect::Locus,
            parameters: &[],
            filters: Filters::None,
            replies: &[],
            handler: None,
        }
    }
}

/// A GET has its parameters in the query string, and a POST in a JSON object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Methods {
    Get,
    Post,
    GetOrPost,
    /// Those of another protocol, whose parameters are in the path.
    Named(&'static [&'static str]),
}

impl Methods {
    pub(super) fn check(self, method: &Method) -> Result<(), Refusal> {
        let is_get = matches!(*method, Method::GET | Method::HEAD);
        let is_post = method == Method::POST;
        let (is_allowed, allowed) = match self {
            Self::Get => (is_get, "GET, HEAD"),
            Self::Post => (is_post, "POST"),
            Self::GetOrPost => (is_get || is_post, "GET, HEAD, POST"),
            Self::Named(_) => return Ok(()),
        };
        if is_allowed {
            return Ok(());
        }
        let detail = format_args!("this path takes only {allowed}");
        Err(Refusal::new(RefusalKind::MethodNotAllowed(allowed), detail))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Anyone,
    Tenant,
}

/// Whose conventions its errors follow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Locus,
    Ard,
    /// Its requests and responses are another protocol's, and are not described.
    Foreign,
}

/// Which of [`QueryParams`] it takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Filters {
    None,
    All,
    WithoutTarget,
}

impl Filters {
    /// Whether `name` is taken, if it is one of [`QueryParams`] at all.
    pub(super) fn may_include(self, name: &str) -> bool {
        match self {
            Self::None => false,
            Self::All => true,
            Self::WithoutTarget => !QueryParams::TARGET_ONLY.contains(&name),
        }
    }
}

pub(super) struct Parameter {
    pub(super) name: &'static str,
    pub(super) description: &'static str,
    pub(super) is_required: bool,
    pub(super) schema: SchemaFn,
}

impl Parameter {
    pub(super) const fn optional<T: JsonSchema>(
        name: &'static str,
        description: &'static str,
    ) -> Self {
        let schema = SchemaGenerator::subschema_for::<Option<T>>;
        Self { name, description, is_required: false, schema }
    }

    pub(super) const fn required<T: JsonSchema>(
        name: &'static str,
        description: &'static str,
    ) -> Self {
        Self { name, description, is_required: true, schema: SchemaGenerator::subschema_for::<T> }
    }

    pub(super) fn missing(&self) -> Refusal {
        InvalidParam::new(self.name, "it is required").into()
    }
}

pub(super) struct Reply {
    pub(super) status: StatusCode,
    pub(super) description: &'static str,
    pub(super) media_type: &'static str,
    pub(super) schema: SchemaFn,
}

impl Reply {
    pub(super) const fn json<T: JsonSchema>(status: StatusCode, description: &'static str) -> Self {
        Self { status, description, media_type: JSON, schema: SchemaGenerator::subschema_for::<T> }
    }

    pub(super) const fn text(media_type: &'static str, description: &'static str) -> Self {
        let schema = SchemaGenerator::subschema_for::<String>;
        Self { status: StatusCode::OK, description, media_type, schema }
    }
}
