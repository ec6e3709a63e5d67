//! The only way out of agent-locus: DNS and DNSSEC, one guarded HTTP client, and credentials.
//!
//! A process has one [`Transport`]. Each tenant has a [`Network`] on it, which holds that tenant's
//! address policy and credentials. The modules that are hidden from the documentation are for the
//! other crates of agent-locus, and are no part of the stable interface.
//!
//! | Module | Its job |
//! |---|---|
//! | `walk` | What one source uses for one target: DNS, documents and keys, within one deadline |
//! | `fetch` | Documents: redirects, HTTP caching, negative caching and fair limits |
//! | `http` | Connections: the client pool, TLS, Happy Eyeballs, proxies and `Retry-After` |
//! | `dns` | The resolver, DNSSEC validation and the address cache |
//! | `credentials` | Secrets, and the URLs that each may be sent to |
//! | `oauth` | Access tokens, from the client credentials grant |
//! | `jose` | Signatures and keys |
//! | `parse` | Limits on the cost of parsing a document |
//! | `task` | Single-flight, quotas and background tasks |

mod credentials;
#[doc(hidden)]
pub mod dns;
#[doc(hidden)]
pub mod fetch;
#[doc(hidden)]
pub mod http;
#[doc(hidden)]
pub mod jose;
mod network;
#[doc(hidden)]
pub mod oauth;
#[doc(hidden)]
pub mod parse;
mod settings;
#[doc(hidden)]
pub mod task;
mod time_span;
mod transport;
#[doc(hidden)]
pub mod walk;

pub use credentials::{Credential, Keyring, Prefix, Secret};
pub use dns::{DnsServer, HintProbe, Hop, Reaction};
pub use network::{Access, NamedBy, Network};
pub use oauth::OAuthClient;
pub use settings::{AidPolicy, NetworkSettings, Requirement, SetupError, TrustSettings};
pub use task::off_thread;
pub use transport::{Transport, internal};

pub use self::http::{HttpClient, Proxy, read_body};
