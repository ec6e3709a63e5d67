//! The web server: one response for each URL, over HTTPS and plain HTTP.

mod conditional;
mod controls;
mod location;
mod request;
mod response;
mod server;
mod tls;

pub use controls::{HttpFault, Web};
pub use request::HttpRequest;
pub use response::Response;
pub(crate) use server::accept;
pub(crate) use tls::Tls;
