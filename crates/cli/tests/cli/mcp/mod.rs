//! `locus mcp`, over real pipes.

mod allow_list;
mod browsing;
mod calling;
pub(crate) mod client;
mod finding;
mod frames;
mod lifecycle;
mod routing;
mod staleness;
