//! The sources and the network under them, through the public API and against the lab.

#![allow(clippy::unwrap_used)]

mod a2a;
mod aid;
mod cards;
mod dialling;
mod dns;
mod dns_aid;
mod dns_aid_descriptors;
mod fetching;
mod hints;
mod mcp_dns;
mod parsers;
mod world;
