//! From an operation's arguments to its HTTP request.

use agent_locus_core::{HttpBody, HttpOperation, HttpParameter, ParameterPlace, ParameterStyle};
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, COOKIE};
use http::{HeaderName, HeaderValue, Request};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Map, Value};
use url::form_urlencoded;

use super::operation::Operation;

pub(super) const JSON: &str = "application/json";
pub(super) const FORM: &str = "application/x-www-form-urlencoded";
/// What RFC 6265 keeps out of a cookie, and `%` itself.
const NOT_IN_COOKIES: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b',').add(b';').add(b'\\').add(b'%');

/// Why no request can be made from some arguments.
#[derive(Debug)]
pub struct InvalidArgument {
    /// The argument's name. It is empty if no one argument is at fault.
    pub name: String,
    /// What is wrong with it.
    pub reason: String,
}

fn invalid(name: &str, reason: impl ToString) -> InvalidArgument {
    InvalidArgument { name: name.to_owned(), reason: reason.to_string() }
}

pub(super) fn is_json(media_type: &str) -> bool {
    let essence = media_type.split(';').next().unwrap_or_default().trim();
    essence.ends_with("/json") || essence.ends_with("+json") || essence == "*/*"
}

/// The request that `operation` makes to `server`, for arguments that have passed its schema.
pub fn operation_request(
    operation: &HttpOperation,
    server: &str,
    mut arguments: Map<String, Value>,
) -> Result<Request<String>, InvalidArgument> {
    let mut request = Request::new(String::new());
    request.headers_mut().insert(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.5"));
    let mut in_path = Vec::new();
    let mut in_query = Vec::new();
    let mut cookies = Vec::new();
    for HttpParameter { argument, name, place, style } in &operation.parameters {
        let Some(value) = arguments.shift_remove(argument.as_str()).filter(|it| !it.is_null())
        else {
            continue;
        };
        match place {
            ParameterPlace::Query => add_pairs(&mut in_query, name, &value, *style),
            ParameterPlace::Path => {
                let segment = joined(&value, *style);
                if matches!(&*segment, "" | ".")
                    || segment.split(['/', '\\']).any(|part| part == "..")
                {
                    return Err(invalid(argument, "it would lead to another path"));
                }
                if operation.path.contains(&format!("{{{name}}}")) {
                    in_path.push((name.as_str(), segment));
                }
            }
            ParameterPlace::Header => {
                let name = HeaderName::try_from(name.as_str());
                let value = HeaderValue::try_from(joined(&value, *style));
                let (Ok(name), Ok(value)) = (name, value) else {
                    return Err(invalid(argument, "it cannot be sent as a header"));
                };
                request.headers_mut().insert(name, value);
            }
            ParameterPlace::Cookie => {
                let pair = format!("{name}={}", joined(&value, *style));
                cookies.push(utf8_percent_encode(&pair, NOT_IN_COOKIES).to_string());
            }
        }
    }
    if !cookies.is_empty() {
        let cookies = HeaderValue::try_from(cookies.join("; ")).map_err(|it| invalid("", it))?;
        request.headers_mut().insert(COOKIE, cookies);
    }

    if let Some(body) = &operation.body {
        set_body(&mut request, body, &mut arguments)?;
    }
    for (name, value) in &arguments {
        add_pairs(&mut in_query, name, value, ParameterStyle::Exploded);
    }

    let method = operation.method.parse().map_err(|error| invalid("", error))?;
    let operation = Operation { method, path: operation.path.to_string() };
    let in_path: Vec<_> = in_path.iter().map(|(name, value)| (*name, value.as_str())).collect();
    let mut url = operation.url(server, &in_path).map_err(|it| invalid("", it.message))?;
    if !in_query.is_empty() {
        // Not every server reads `+` in a query string as a space.
        let added = form_encoded(&in_query).replace('+', "%20");
        let is_given =
            |pair: &str| in_query.iter().any(|(it, _)| pair.split('=').next() == Some(it));
        let fixed = url.query().into_iter().flat_map(|query| query.split('&'));
        let query: Vec<_> = fixed.filter(|pair| !is_given(pair)).chain([&*added]).collect();
        url.set_query(Some(&query.join("&")));
    }
    *request.uri_mut() = url.as_str().parse().map_err(|error| invalid("", error))?;
    // Some servers answer 411 without it.
    if request.body().is_empty() && matches!(operation.method.as_str(), "POST" | "PUT" | "PATCH") {
        request.headers_mut().insert(CONTENT_LENGTH, 0.into());
    }
    *request.method_mut() = operation.method;
    Ok(request)
}

/// Takes the body out of `arguments`.
fn set_body(
    request: &mut Request<String>,
    body: &HttpBody,
    arguments: &mut Map<String, Value>,
) -> Result<(), InvalidArgument> {
    let HttpBody { media_type, argument, is_required } = body;
    let value = match argument {
        Some(name) => arguments.shift_remove(name.as_str()),
        None => (*is_required || !arguments.is_empty()).then(|| std::mem::take(arguments).into()),
    };
    let Some(value) = value else { return Ok(()) };
    let name = argument.as_deref().unwrap_or_default();
    *request.body_mut() = match value {
        value if is_json(media_type) => value.to_string(),
        Value::Object(fields) if media_type.starts_with(FORM) => {
            let mut pairs = Vec::new();
            for (name, field) in &fields {
                add_pairs(&mut pairs, name, field, ParameterStyle::DeepObject);
            }
            form_encoded(&pairs)
        }
        Value::String(text) if !media_type.starts_with("multipart/") => text,
        _ => {
            let reason =
                format!("only JSON, a form or a string can be sent, and this is {media_type}");
            return Err(invalid(name, reason));
        }
    };
    let media_type = HeaderValue::try_from(media_type.as_str()).map_err(|it| invalid(name, it))?;
    request.headers_mut().insert(CONTENT_TYPE, media_type);
    Ok(())
}

fn add_pairs(pairs: &mut Vec<(String, String)>, name: &str, value: &Value, style: ParameterStyle) {
    use ParameterStyle::{DeepObject, Exploded};

    match (value, style) {
        (Value::Null, _) => {}
        (Value::Array(items), Exploded | DeepObject) => {
            for (index, item) in items.iter().enumerate() {
                if item.is_object() && style == DeepObject {
                    add_pairs(pairs, &format!("{name}[{index}]"), item, style);
                } else {
                    pairs.push((name.to_owned(), plain(item)));
                }
            }
        }
        (Value::Object(fields), Exploded) => {
            pairs.extend(fields.iter().map(|(key, field)| (key.clone(), plain(field))));
        }
        (Value::Object(fields), DeepObject) => {
            for (key, field) in fields {
                add_pairs(pairs, &format!("{name}[{key}]"), field, style);
            }
        }
        _ => pairs.push((name.to_owned(), joined(value, style))),
    }
}

fn joined(value: &Value, style: ParameterStyle) -> String {
    let separator = match style {
        ParameterStyle::Json => return value.to_string(),
        ParameterStyle::Joined(separator) => separator,
        ParameterStyle::Exploded | ParameterStyle::DeepObject => ',',
    };
    let parts: Vec<_> = match value {
        Value::Array(items) => items.iter().map(plain).collect(),
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, field)| [key.clone(), plain(field)]).collect()
        }
        _ => return plain(value),
    };
    parts.join(&separator.to_string())
}

/// A string without its quotes, `1.0` as the integer that it passes for, and anything else as JSON.
fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string().trim_end_matches(".0").to_owned(),
        _ => value.to_string(),
    }
}

fn form_encoded(pairs: &[(String, String)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}
