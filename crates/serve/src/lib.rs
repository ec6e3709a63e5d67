//! agent-locus as an HTTP server, for runtimes in any language.
//!
//! Every rule about discovery and routing lives in the library. This crate accepts connections,
//! decides who is calling, and hands each request to a [`Locus`](agent_locus::Locus).
//!
//! ```no_run
//! use agent_locus::Locus;
//! use agent_locus::settings::Settings;
//! use agent_locus_serve::{Options, Server};
//!
//! # async fn example() -> Result<(), agent_locus_serve::Error> {
//! let load = || {
//!     let settings = Settings::default().over_environment(|name| std::env::var_os(name))?;
//!     Ok((Locus::builder(), settings))
//! };
//! let server = Server::bind(Options::default(), load).await?;
//! server.run(std::future::pending()).await
//! # }
//! ```

mod api;
mod config;
mod error;
mod handler;
mod hosts;
mod mcp;
mod observe;
mod options;
mod response;
mod routed;
mod server;
mod transport;
mod workers;

pub use error::Error;
pub use hosts::HostName;
pub use options::Options;
pub use server::Server;
pub use transport::ListenAddress;
