//! The lab as real clients see it.

#![allow(clippy::unwrap_used)]

mod caching;
mod clients;
mod dns_faults;
mod hints;
mod outage;
mod publishing;
mod records;
mod web;
mod web_faults;
