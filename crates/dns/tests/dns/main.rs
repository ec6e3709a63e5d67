//! The server on loopback, with the lab behind it and a virtual clock.

#![allow(clippy::unwrap_used)]

mod access;
mod forwarding;
mod narrowing;
mod stage;
mod zones;
