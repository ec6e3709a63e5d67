//! How a client reaches the tools.

mod frame;
mod stdio;

pub use self::stdio::serve_stdio;
