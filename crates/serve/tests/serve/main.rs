//! The server, through its public interface and against real servers on loopback.

#![allow(clippy::unwrap_used)]

mod access;
mod api;
mod lifecycle;
mod limits;
mod mcp;
mod observe;
mod routes;
mod stage;
mod web_pages;
mod wire;
