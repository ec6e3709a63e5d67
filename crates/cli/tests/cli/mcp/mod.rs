//! `locus mcp`, over real pipes.

mod browsing;
mod calling;
mod client;
mod finding;
mod lifecycle;
