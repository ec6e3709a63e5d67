//! HTTP connections, for walks and callers alike. They go only to addresses that the policy permits.

mod authorized;
pub(crate) mod body;
mod client;
mod failure;
mod forward;
mod happy_eyeballs;
mod health;
mod key_exchange;
mod loop_marker;
mod pool;
mod proxy;
mod retry_after;
mod tls;
mod tls_advice;

pub use authorized::{SendError, send};
pub use body::read_body;
pub use client::HttpClient;
pub(crate) use client::{CallClients, call_client};
pub(crate) use failure::describe_cause;
pub use failure::{Failure, about_url, explain, root_cause};
pub use forward::{
    ConnectWait, ForwardError, Heartbeat, MAX_BUFFERED_BYTES, Outgoing, Reuse, Upload,
};
pub(crate) use happy_eyeballs::racing;
pub use loop_marker::LoopMarker;
pub(crate) use pool::Pool;
pub use proxy::Proxy;
pub use retry_after::{Pause, RetryAfter};
pub(crate) use tls::{Tls, client_builder, provider, roots_in};
pub use tls_advice::is_tls_error;
