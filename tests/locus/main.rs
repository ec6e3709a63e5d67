//! The library through its public API, against the lab's servers and on a virtual clock.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod check;
mod coalescing;
mod discover;
mod egress;
mod egress_courtesy;
mod export;
mod failures;
mod fan_out;
mod feedback;
mod freshness;
mod hints;
mod invoke;
mod observe;
mod private_agents;
mod private_credentials;
mod private_files;
mod processes;
mod resolve;
mod schedule;
mod scopes;
#[cfg(feature = "search")]
mod search;
mod settings;
mod simulation;
mod store;
mod store_faults;
mod store_format;
mod world;
