//! The MCP Registry's `GET /v0.1/servers`. It keeps only the latest version of each server.

use std::ops::Bound;

use serde_json::{Value, json};

use super::params::Params;
use super::stock::{Record, Stock};
use crate::HttpRequest;

pub(super) fn servers(stock: &Stock, request: &HttpRequest) -> Result<Value, String> {
    let params = Params::of(request);
    let limit = params.number("limit", 30, 1..=100)?;
    // Times in UTC and to the second are ordered as their text is.
    let since = params.get("updated_since");
    if since.is_some_and(|since| since.len() != 20 || !since.ends_with('Z')) {
        return Err("updated_since must be like 2030-01-31T12:00:00Z".into());
    }
    if params.get("search").is_some_and(|search| search.len() < 3) {
        return Err("search needs three characters".into());
    }
    let shows_deleted = since.is_some() || params.get("include_deleted") == Some("true");
    let after = params.get("cursor").map_or(Bound::Unbounded, Bound::Excluded);
    let mut matching =
        stock.records.range::<str, _>((after, Bound::Unbounded)).filter(|(name, record)| {
            (shows_deleted || !record.is_deleted)
                && since.is_none_or(|since| record.updated.to_string().as_str() > since)
                && params.is_part_of("search", name)
        });
    let page: Vec<_> = matching.by_ref().take(limit).collect();
    let raw = stock.raw_rows.iter().filter(|_| after == Bound::Unbounded).cloned();
    let rows: Vec<_> = raw.chain(page.iter().map(|(name, record)| row(name, record))).collect();
    let mut metadata = json!({"count": rows.len()});
    if let (Some((last, _)), Some(_)) = (page.last(), matching.next()) {
        metadata["nextCursor"] = json!(last);
    }
    Ok(json!({"servers": rows, "metadata": metadata}))
}

fn row(name: &str, Record { listing, updated, is_deleted }: &Record) -> Value {
    json!({
        "server": {
            "name": name,
            "description": listing.description,
            "version": listing.version,
            "remotes": [{"type": "streamable-http", "url": listing.endpoint}],
        },
        "_meta": {"io.modelcontextprotocol.registry/official": {
            "status": if *is_deleted { "deleted" } else { "active" },
            "updatedAt": updated.to_string(),
            "isLatest": true,
        }},
    })
}
