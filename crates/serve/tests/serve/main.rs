//! The server, through its public interface and against real servers on loopback.

#![allow(clippy::unwrap_used)]

mod access;
mod routes;
mod stage;
