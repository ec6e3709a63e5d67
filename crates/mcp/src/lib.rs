//! agent-locus as an MCP server, with the tools of mcp-www and four more.
//!
//! Every rule about discovery, trust and addresses lives in the library. This crate reads a tool's
//! arguments, puts them to a [`Locus`](agent_locus::Locus), and shapes the result.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let locus = agent_locus::Builder::from_env()?.build()?;
//! agent_locus_mcp::serve_stdio(&locus, std::future::pending()).await?;
//! locus.shutdown().await?;
//! # Ok(())
//! # }
//! ```

mod homograph;
mod install;
mod keyed_urls;
mod published;
mod remote;
mod reply;
mod route;
mod server;
mod stale;
mod tools;
mod transport;

pub use install::{ClientConfig, Installation, Installations, Via};
pub use stale::Staleness;
pub use transport::{HttpServer, serve_stdio};

/// Why a tool, or the server itself, could not do its work.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}
