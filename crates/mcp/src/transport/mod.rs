//! The two ways in which a client reaches the tools.

mod frame;
mod http;
mod stdio;

pub use self::http::HttpServer;
pub use self::stdio::serve_stdio;
