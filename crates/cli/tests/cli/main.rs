//! The real binary, run against the lab.

#![allow(clippy::unwrap_used)]

mod batches;
mod completions;
mod dcv;
mod demo;
mod discover;
mod escaping;
mod guard;
mod hints;
mod inspect;
mod install;
mod install_via;
mod lists;
mod mcp;
mod mcp_json;
mod pins;
mod probe;
mod proxy;
mod publish;
mod query_params;
mod resolve;
mod search;
mod semantic;
#[cfg(unix)]
mod serve_access;
mod setup;
mod skills;
mod store;
mod tools;
mod world;
