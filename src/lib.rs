//! Finds MCP, A2A and OpenAPI agents, and remembers the ones in use.
//!
//! ```no_run
//! use agent_locus::{Locus, Protocol, Query};
//!
//! # async fn example() -> Result<(), agent_locus::Error> {
//! let locus = Locus::builder().store("state/locus").build()?;
//! let query = Query::new("example.com")?.transport(Protocol::Mcp).capability("draft");
//!
//! let found = locus.discover(&query).await?; // every match
//! let skill = locus.resolve(&query).await?; // the best one, learned as a skill
//! let again = locus.hot(&query); // from memory, without waiting
//! locus.shutdown().await?;
//! # Ok(())
//! # }
//! ```
//!
//! An answer comes from one of three [`Tier`]s. *Cold* walks DNS and the web. *Warm* reuses each
//! source's answer for its TTL. *Hot* is a [`Skill`]: the agent chosen for one query, which is
//! stored, checked in the background, and corrected when a call fails.
//!
//! | To | Use |
//! |---|---|
//! | Set up | [`Locus::builder`], [`Builder::from_env`], [`settings`] |
//! | Find | [`Locus::discover`], [`Locus::resolve`], [`Locus::hot`], [`Locus::fan_out`], [`Locus::search`], [`Locus::search_tools`] |
//! | Call | [`Locus::call`], [`router`], [`Locus::invoke`], [`Locus::report`], [`Locus::http_client`], [`http`] |
//! | Serve many tenants | [`Locus::scoped`] |
//! | Operate | [`Locus::events`], [`Locus::stats`], [`Locus::skills`], [`Locus::pins`] |
//! | Extend | [`source`], [`store`] |
//!
//! It needs a Tokio runtime with I/O and time enabled.

mod budget;
mod builder;
#[cfg(feature = "call")]
mod call;
mod check;
pub mod dcv;
mod error;
mod failover;
mod fan_out;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
pub mod http;
mod invoke;
mod keyed_urls;
mod locus;
mod lru;
#[cfg(feature = "probe")]
#[doc(hidden)]
pub mod mcp;
#[doc(hidden)]
pub mod params;
mod pins;
mod predecessor;
mod process;
pub mod router;
mod scope;
#[cfg_attr(not(feature = "search"), path = "search/left_out.rs")]
mod search;
pub mod settings;
mod skills;
mod tool_ref;
mod typed_url;

pub use agent_locus_cache::{
    Change, Choice, Discovery, EndpointHealth, Event, Events, Export, ExportError, Fingerprint,
    Imported, Pin, Removed, Skill, SkillInfo, Standing, Stats, StoreStats, Tier, Tried, View,
};
pub use agent_locus_core::{
    Agent, AgentId, Allowance, Binding, Clock, Delivery, Digest, Document, Domain, Endpoint,
    Failure, Filter, InputSchema, InvalidAllowance, InvalidTarget, ManualClock, MinTrust,
    OAuthDetails, Outcome, Problem, ProblemKind, Protocol, Query, RecordFields, SignatureStatus,
    SourceId, SystemClock, Target, TargetUrl, Timestamp, Tool, ToolAnnotations, Tools, Trust,
    printable,
};
pub use agent_locus_net::AidPolicy;
pub use agent_locus_net::{Credential, OAuthClient, Prefix, Proxy, Secret, SetupError};
pub use agent_locus_search::ConfiguredAgent;
#[cfg(feature = "search")]
pub use agent_locus_search::{Hit, Hits, InvalidRegistry, ListLocation, Registry};
pub use agent_locus_search::{Inspection, inspect, inspect_with_keys};
pub use builder::{Builder, DnsServer};
#[cfg(feature = "call")]
pub use call::ToolResult;
pub use check::{Checkup, Disagreement};
pub use error::Error;
pub use fan_out::{Branch, FanOut};
pub use invoke::Invocation;
#[doc(hidden)]
pub use keyed_urls::KeyedUrls;
pub use locus::Locus;
pub use pins::Pins;
pub use scope::Scope;
#[cfg(feature = "search")]
pub use search::{ToolHit, ToolHits};
pub use skills::{Skills, Verification};
pub use tokio_util::sync::CancellationToken;
pub use tool_ref::ToolRef;

/// The EDNS agent-hint option, which is sent only after [`Builder::send_hints`].
pub mod hint {
    pub use agent_locus_core::{Echo, Hint, IntentClass, Metering, Selectors};
    pub use agent_locus_edns::*;
    pub use agent_locus_net::{HintProbe, Hop, Reaction};
}

/// For a way of finding agents of your own: implement [`Source`](source::Source) and pass it to [`Builder::source`].
pub mod source {
    pub use agent_locus_core::network::{Absence, Fetched, Network, Page, TxtRecords};
    pub use agent_locus_core::{
        Answer, Finding, Freshness, Identity, Item, Listing, Request, Source, Stage, async_trait,
    };
}

/// For a store of your own: implement [`Store`](store::Store) and pass it to [`Builder::store_with`].
pub mod store {
    #[doc(hidden)]
    pub use agent_locus_cache::ForkPause;
    #[cfg(feature = "redis")]
    pub use agent_locus_cache::RedisStore;
    pub use agent_locus_cache::SledStore;
    pub use agent_locus_core::async_trait;
    pub use agent_locus_core::store::{
        Batch, Bytes, Changes, Fleet, Generation, Journal, Key, Kind, PinStore, PinSwap, Region,
        Store, StoreError, Write,
    };
}

/// The README's snippet is compiled as a test.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
