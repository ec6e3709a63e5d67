//! Routed calls, through the public interface and against real servers on loopback.

#![allow(clippy::unwrap_used)]

mod a2a;
mod bodies;
mod credentials;
mod failover;
mod mcp;
mod mcp_sse;
mod mcp_streams;
mod records;
mod replies;
mod routes;
mod stage;
mod warm;
