//! The real binary, run against the lab.

#![allow(clippy::unwrap_used)]

mod batches;
mod demo;
mod discover;
mod escaping;
mod hints;
mod inspect;
mod lists;
mod resolve;
mod search;
mod setup;
mod skills;
mod world;
