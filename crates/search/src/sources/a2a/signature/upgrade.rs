//! A card as the 1.x Python SDK holds it. That SDK rewrites 0.3's fields before it verifies a signature.

use serde_json::{Map, Value, json};

/// Each type of security scheme in 0.3, and the field that holds it in 1.0.
const SCHEME_FIELDS: [(&str, &str); 5] = [
    ("apiKey", "apiKeySecurityScheme"),
    ("http", "httpAuthSecurityScheme"),
    ("oauth2", "oauth2SecurityScheme"),
    ("openIdConnect", "openIdConnectSecurityScheme"),
    ("mutualTLS", "mtlsSecurityScheme"),
];
/// 1.0 has room for one flow, and the SDK keeps the first of these.
const FLOWS: [&str; 4] = ["authorizationCode", "clientCredentials", "implicit", "password"];

type Fields = Map<String, Value>;

/// `card` with the fields of 1.0 that follow from those of 0.3.
pub(super) fn upgraded(card: &Value) -> Value {
    let mut fields = card.as_object().cloned().unwrap_or_default();
    if card["supportsAuthenticatedExtendedCard"] == true
        && let Value::Object(capabilities) = fields.entry("capabilities").or_insert(json!({}))
    {
        capabilities.entry("extendedAgentCard").or_insert(true.into());
    }
    if card["url"].is_string() {
        fields.entry("supportedInterfaces").or_insert_with(|| interfaces_of(card));
    }
    add_requirements(&mut fields);
    for skill in fields.get_mut("skills").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Value::Object(skill) = skill {
            add_requirements(skill);
        }
    }
    if let Some(Value::Object(schemes)) = fields.get_mut("securitySchemes") {
        for scheme in schemes.values_mut() {
            wrap_scheme(scheme);
        }
    }
    fields.into()
}

fn interfaces_of(card: &Value) -> Value {
    let version = card["protocolVersion"].as_str().unwrap_or("0.3.0");
    let interface = |url: &Value, binding: Option<&str>| json!({"url": url, "protocolBinding": binding, "protocolVersion": version});
    let mut all =
        vec![interface(&card["url"], card["preferredTransport"].as_str().or(Some("JSONRPC")))];
    for other in card["additionalInterfaces"].as_array().into_iter().flatten() {
        all.push(interface(&other["url"], other["transport"].as_str()));
    }
    all.into()
}

/// For a card or a skill.
fn add_requirements(holder: &mut Fields) {
    let Some(Value::Array(alternatives)) = holder.get("security") else { return };
    let requirement = |scopes_by_scheme: &Fields| {
        let lists = scopes_by_scheme.iter().map(|(name, it)| (name.clone(), json!({"list": it})));
        json!({"schemes": lists.collect::<Fields>()})
    };
    let requirements = alternatives.iter().filter_map(Value::as_object).map(requirement).collect();
    holder.entry("securityRequirements").or_insert(requirements);
}

fn wrap_scheme(scheme: &mut Value) {
    let Some((_, field)) = SCHEME_FIELDS.into_iter().find(|(kind, _)| scheme["type"] == *kind)
    else {
        return;
    };
    let mut inner = scheme.take();
    if let Some(location) = inner.get("in").cloned() {
        inner["location"] = location;
    }
    if let Some(flow) = FLOWS.into_iter().find(|flow| !inner["flows"][flow].is_null()) {
        inner["flows"] = json!({flow: inner["flows"][flow]});
    }
    *scheme = json!({field: inner});
}
