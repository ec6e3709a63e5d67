//! What a server is told once, at its start.

use std::fmt;
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use crate::{HostName, ListenAddress};

const DEFAULT_PORT: u16 = 7420;
const DEFAULT_MAX_CONNECTIONS: NonZeroU32 = NonZeroU32::new(4096).unwrap();
/// Kubernetes kills a process 30 s after it has asked it to stop, and the store is written last.
const DEFAULT_DRAIN_TIME: Duration = Duration::from_secs(25);

/// Where a server listens, and for whom. Unlike the library's settings, these are never reloaded.
#[non_exhaustive]
pub struct Options {
    /// By default, `127.0.0.1:7420`.
    pub listen: ListenAddress,
    /// A token for the operator's own scope.
    pub token: Option<String>,
    /// A file that holds such a token.
    pub token_file: Option<PathBuf>,
    /// Serve without a token where that would otherwise be refused as unsafe.
    pub no_auth: bool,
    /// The names under which it may be called, besides `localhost` and its IP addresses.
    pub allowed_hosts: Vec<HostName>,
    /// Where a line of JSON is written for each routed call.
    pub call_log: Option<Box<dyn Write + Send>>,
    /// A further connection is answered with a 503.
    pub max_connections: NonZeroU32,
    /// How long the calls in flight are waited for when it stops.
    pub drain_time: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            listen: ListenAddress::Tcp(SocketAddr::from((Ipv4Addr::LOCALHOST, DEFAULT_PORT))),
            token: None,
            token_file: None,
            no_auth: false,
            allowed_hosts: Vec::new(),
            call_log: None,
            max_connections: DEFAULT_MAX_CONNECTIONS,
            drain_time: DEFAULT_DRAIN_TIME,
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("listen", &self.listen).finish_non_exhaustive()
    }
}
