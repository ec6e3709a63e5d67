//! The lab as real clients see it.

#![allow(clippy::unwrap_used)]

mod caching;
mod clients;
mod dns_faults;
mod hints;
mod outage;
mod publishing;
mod records;
mod stub_resolver;
mod web;
mod web_faults;
