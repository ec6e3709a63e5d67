//! Manifests are published, served on loopback, and read back by the library.

#![allow(clippy::unwrap_used)]

mod cards;
mod first_run;
mod later_runs;
mod mistakes;
mod site;
mod updates;
