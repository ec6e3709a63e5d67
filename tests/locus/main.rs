//! The library through its public API, against the lab's servers and on a virtual clock.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod admission;
mod aid_proofs;
#[cfg(feature = "search")]
mod allow_list;
mod application_errors;
mod auto_traits;
mod calling;
mod card_signatures;
mod check;
mod coalescing;
mod configured_probe;
mod configured_replicas;
mod counted_store;
mod custom_sources;
mod dcv;
mod dcv_at_scale;
mod discover;
mod dnssec;
mod dnssec_exceptions;
mod documents;
mod egress;
mod egress_courtesy;
mod entry_points;
mod export;
mod failures;
mod fan_out;
mod feedback;
mod filter_values;
mod freshness;
mod guard;
mod guard_text;
mod hints;
mod homographs;
mod invoke;
#[cfg(feature = "search")]
mod invoke_anywhere;
mod invoke_policy;
mod json;
#[cfg(feature = "search")]
mod known_agents;
mod large_answers;
mod mcp_json;
mod not_found;
mod oauth;
mod observe;
mod partial_answers;
mod pending_forget;
mod pin_files;
mod pins;
mod pins_in_copies;
mod private_agents;
mod private_credentials;
mod private_files;
#[cfg(feature = "probe")]
mod probed_servers;
mod processes;
mod record_signatures;
mod reload;
mod replicas;
mod report_by_url;
mod resolve;
#[cfg(feature = "rmcp")]
mod rmcp_transport;
mod runtimes;
mod schedule;
mod scopes;
#[cfg(feature = "search")]
mod search;
mod secret_queries;
mod settings;
mod settings_file;
#[cfg(feature = "search")]
mod settings_precedence;
mod shutdown;
mod stale_limits;
mod store;
mod store_costs;
mod store_faults;
mod store_format;
mod store_location;
mod store_loss;
#[cfg(all(feature = "call", feature = "search"))]
mod tools;
mod trust_in_tiers;
mod world;
