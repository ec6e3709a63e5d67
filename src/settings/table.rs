//! Every setting, once.
//!
//! A row here gives a [`Builder`] method its key in the file, its variable, its flag and its Python
//! keyword. Tests then ask for a row in `docs/configuration.md` and a type in `_settings.py`.

use super::{Invalid, Value};
use crate::{Builder, DnsServer};

#[cfg(not(feature = "semantic"))]
const LACKS_SEMANTIC: &str = "this build of agent-locus lacks the feature \"semantic\"";

/// One setting, as front ends need to know it.
#[derive(Debug)]
pub struct Setting {
    /// Its key in the file, which is also its Python keyword.
    pub key: &'static str,
    /// Its flag, without the dashes in front.
    pub flag: &'static str,
    /// Its variable. One that ends in `_MS` or `_MB` holds a whole number of milliseconds or MiB.
    pub variable: &'static str,
    /// How its value is written.
    pub form: Form,
    /// What it does, in a line.
    pub help: &'static str,
    /// Whether a variable or an argument adds to what the file gives, in place of replacing it.
    pub(super) adds_to_file: bool,
    /// Applies the value, or one item of a list.
    pub(super) apply: fn(Builder, Value<'_>) -> Result<Builder, Invalid>,
}

/// How a setting's value is written. The text in a variant is what help calls that value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// `true` or `false`.
    Switch,
    /// A whole number.
    Number,
    /// A number of bytes, or a size with a unit, such as `64MiB`.
    Size,
    /// A time with a unit, such as `30s` or `1h 30m`.
    Duration,
    /// One string.
    Text(&'static str),
    /// A path, or a URL where the setting takes one.
    Path(&'static str),
    /// Any number of strings, which commas may separate.
    List(&'static str),
    /// Any number of strings that may hold commas themselves.
    UrlList(&'static str),
}

impl Form {
    /// Whether it takes any number of values.
    pub fn is_list(self) -> bool {
        matches!(self, Self::List(_) | Self::UrlList(_))
    }
}

impl Setting {
    /// The setting with this key.
    pub fn named(key: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|setting| setting.key == key)
    }

    /// Every setting, in the order in which they apply: a seed replaces a store, and `no_store` both.
    pub const ALL: &'static [Self] = &[
        Self {
            key: "config",
            flag: "config",
            variable: "LOCUS_CONFIG",
            form: Form::Path("FILE"),
            adds_to_file: false,
            help: "Read settings, agents and credentials from this TOML or JSON file, or a client's mcp.json",
            apply: |builder, value| {
                Ok(builder.settings(value.file()?).map_err(|it| it.to_string())?)
            },
        },
        Self {
            key: "store",
            flag: "store",
            variable: "LOCUS_STORE",
            form: Form::Path("FOLDER-OR-URL"),
            adds_to_file: false,
            help: "Keep answers and skills in this folder, or at this redis:// URL",
            apply: |builder, value| Ok(builder.store(value.path()?).store_from(value.provenance())),
        },
        Self {
            key: "seed",
            flag: "seed",
            variable: "LOCUS_SEED",
            form: Form::Path("FILE"),
            adds_to_file: false,
            help: "Start from this export in place of a store, and write nothing",
            apply: |builder, value| Ok(builder.seed(value.path()?).store_from(value.provenance())),
        },
        Self {
            key: "no_store",
            flag: "no-store",
            variable: "LOCUS_NO_STORE",
            form: Form::Switch,
            adds_to_file: false,
            help: "Read and write no store",
            apply: |builder, value| Ok(if value.switch()? { builder.no_store() } else { builder }),
        },
        Self {
            key: "scope",
            flag: "scope",
            variable: "LOCUS_SCOPE",
            form: Form::Text("NAME"),
            adds_to_file: false,
            help: "Act for this tenant",
            apply: |builder, value| Ok(builder.scope(value.text()?)),
        },
        Self {
            key: "view",
            flag: "view",
            variable: "LOCUS_VIEW",
            form: Form::Text("NAME"),
            adds_to_file: false,
            help: "Name the network that this host sees, for split-horizon DNS",
            apply: |builder, value| Ok(builder.view(value.text()?)),
        },
        Self {
            key: "host_name",
            flag: "host-name",
            variable: "LOCUS_HOST_NAME",
            form: Form::Text("NAME"),
            adds_to_file: false,
            help: "Use this in place of the system's host name, which picks among equal replicas",
            apply: |builder, value| Ok(builder.host_name(value.text()?)),
        },
        Self {
            key: "allow",
            flag: "allow",
            variable: "LOCUS_ALLOW",
            form: Form::List("PLACE"),
            adds_to_file: true,
            help: "Permit a range (10.20.0.0/16), a host (*.corp) or an origin (http://localhost:9999)",
            apply: |builder, value| Ok(builder.allow(value.parse()?)),
        },
        Self {
            key: "dns",
            flag: "dns",
            variable: "LOCUS_DNS",
            form: Form::List("ADDRESS"),
            adds_to_file: false,
            help: "Ask this DNS server in place of the system's: an address, tls://ADDRESS#NAME or \
                   https://HOST/dns-query",
            apply: |builder, value| Ok(builder.dns(value.parse::<DnsServer>()?)),
        },
        Self {
            key: "proxy",
            flag: "proxy",
            variable: "LOCUS_PROXY",
            form: Form::Text("URL"),
            adds_to_file: false,
            help: "Send HTTP requests through this proxy, except to hosts in NO_PROXY. `env` follows \
                   HTTPS_PROXY, and `none` uses no proxy",
            apply: |builder, value| match value.text()? {
                "none" => Ok(builder.no_proxy()),
                text => Ok(builder.proxy(text.parse()?)),
            },
        },
        Self {
            key: "ca_file",
            flag: "ca-file",
            variable: "LOCUS_CA_FILE",
            form: Form::Path("FILE"),
            adds_to_file: true,
            help: "Trust these PEM certificates as well as the system's",
            apply: |builder, value| checked(builder, Builder::root_certificates, value),
        },
        Self {
            key: "dnssec",
            flag: "dnssec",
            variable: "LOCUS_DNSSEC",
            form: Form::Switch,
            adds_to_file: false,
            help: "Validate every DNS answer, whatever a query asks",
            apply: |builder, value| Ok(builder.dnssec(value.switch()?)),
        },
        Self {
            key: "trust_anchor",
            flag: "trust-anchor",
            variable: "LOCUS_TRUST_ANCHOR",
            form: Form::Path("FILE"),
            adds_to_file: true,
            help: "Validate DNSSEC from these DNSKEY or DS records, not the root's keys",
            apply: |builder, value| checked(builder, Builder::trust_anchor, value),
        },
        Self {
            key: "negative_trust_anchors",
            flag: "negative-trust-anchor",
            variable: "LOCUS_NEGATIVE_TRUST_ANCHOR",
            form: Form::List("DOMAIN"),
            adds_to_file: true,
            help: "Treat this private zone as unsigned when validating DNSSEC",
            apply: |builder, value| Ok(builder.negative_trust_anchor(value.parse()?)),
        },
        Self {
            key: "trust_resolver",
            flag: "trust-resolver",
            variable: "LOCUS_TRUST_RESOLVER",
            form: Form::Switch,
            adds_to_file: false,
            help: "Take the resolver's AD bit in place of validating here",
            apply: |builder, value| Ok(builder.trust_resolver(value.switch()?)),
        },
        Self {
            key: "aid_policy",
            flag: "aid-policy",
            variable: "LOCUS_AID_POLICY",
            form: Form::Text("POLICY"),
            adds_to_file: false,
            help: "default, balanced or strict, then any changes to it: balanced,pka=require",
            apply: |builder, value| Ok(builder.aid_policy(value.parse()?)),
        },
        Self {
            key: "card_keys",
            flag: "card-keys",
            variable: "LOCUS_CARD_KEYS",
            form: Form::Path("FILE"),
            adds_to_file: true,
            help: "Trust the keys in this JWKS to sign any A2A card",
            apply: |builder, value| checked(builder, Builder::card_keys, value),
        },
        Self {
            key: "registries",
            flag: "registry",
            variable: "LOCUS_REGISTRY",
            form: Form::UrlList("KIND=URL"),
            adds_to_file: true,
            help: "Search this registry. KIND is ard, mcp, a2a, dns-aid, apicurio or list",
            apply: |builder, value| Ok(builder.registry_written(value.text()?, value.folder())?),
        },
        Self {
            key: "allow_list",
            flag: "allow-list",
            variable: "LOCUS_ALLOW_LIST",
            form: Form::Path("FILE-OR-URL"),
            adds_to_file: false,
            help: "Find only what this governed list approves",
            apply: |builder, value| Ok(builder.allow_list_written(value.text()?, value.folder())?),
        },
        Self {
            key: "model",
            flag: "model",
            variable: "LOCUS_MODEL",
            form: Form::Path("FOLDER"),
            adds_to_file: false,
            help: "Rank searches by meaning too, with the ONNX model and tokenizer.json in this folder",
            #[cfg(feature = "semantic")]
            apply: |builder, value| match value.path()? {
                folder if folder.is_dir() => Ok(builder.model(folder)),
                _ => Err("there is no such folder".into()),
            },
            #[cfg(not(feature = "semantic"))]
            apply: |_, _| Err(LACKS_SEMANTIC.into()),
        },
        Self {
            key: "semantic",
            flag: "semantic",
            variable: "LOCUS_SEMANTIC",
            form: Form::Switch,
            adds_to_file: false,
            help: "Rank searches by meaning too, with a small model that is fetched once from Hugging Face",
            #[cfg(feature = "semantic")]
            apply: |builder, value| Ok(builder.semantic(value.switch()?)),
            #[cfg(not(feature = "semantic"))]
            apply: |builder, value| {
                if value.switch()? { Err(LACKS_SEMANTIC.into()) } else { Ok(builder) }
            },
        },
        Self {
            key: "default_sources",
            flag: "default-sources",
            variable: "LOCUS_DEFAULT_SOURCES",
            form: Form::Switch,
            adds_to_file: false,
            help: "Ask the built-in sources. With =false, only configured agents are discovered",
            apply: |builder, value| Ok(builder.default_sources(value.switch()?)),
        },
        Self {
            key: "send_hints",
            flag: "send-hints",
            variable: "LOCUS_SEND_HINTS",
            form: Form::Switch,
            adds_to_file: false,
            help: "Send a query's filters with its DNS questions, where every hop can read them",
            apply: |builder, value| Ok(builder.send_hints(value.switch()?)),
        },
        Self {
            key: "walk_budget",
            flag: "walk-budget",
            variable: "LOCUS_WALK_BUDGET_MS",
            form: Form::Duration,
            adds_to_file: false,
            help: "Give one source this long for one target",
            apply: |builder, value| Ok(builder.walk_budget(value.duration()?)),
        },
        Self {
            key: "stale_limit",
            flag: "stale-limit",
            variable: "LOCUS_STALE_LIMIT",
            form: Form::Duration,
            adds_to_file: false,
            help: "Serve a skill without waiting for this long after its last good check",
            apply: |builder, value| Ok(builder.stale_limit(value.duration()?)),
        },
        Self {
            key: "stale_if_error",
            flag: "stale-if-error",
            variable: "LOCUS_STALE_IF_ERROR",
            form: Form::Duration,
            adds_to_file: false,
            help: "While checks fail, serve an answer for this long after its last good one",
            apply: |builder, value| Ok(builder.stale_if_error(value.duration()?)),
        },
        Self {
            key: "strikes",
            flag: "strikes",
            variable: "LOCUS_STRIKES",
            form: Form::Number,
            adds_to_file: false,
            help: "Eject an endpoint after this many timeouts or server errors in a row",
            apply: |builder, value| Ok(builder.strikes(value.number()?)),
        },
        Self {
            key: "ejection_time",
            flag: "ejection-time",
            variable: "LOCUS_EJECTION_TIME",
            form: Form::Duration,
            adds_to_file: false,
            help: "Eject an endpoint for this long at first. Each further ejection doubles it",
            apply: |builder, value| Ok(builder.ejection_time(value.duration()?)),
        },
        Self {
            key: "max_ejection_time",
            flag: "max-ejection-time",
            variable: "LOCUS_MAX_EJECTION_TIME",
            form: Form::Duration,
            adds_to_file: false,
            help: "Never eject an endpoint for longer than this",
            apply: |builder, value| Ok(builder.max_ejection_time(value.duration()?)),
        },
        Self {
            key: "retries",
            flag: "retries",
            variable: "LOCUS_RETRIES",
            form: Form::Number,
            adds_to_file: false,
            help: "Repeat a failed call at most this many times, where that is safe",
            apply: |builder, value| Ok(builder.retries(value.number()?)),
        },
        Self {
            key: "warm_bytes",
            flag: "warm-bytes",
            variable: "LOCUS_WARM_MB",
            form: Form::Size,
            adds_to_file: false,
            help: "Limit the memory for warm answers",
            apply: |builder, value| Ok(builder.warm_bytes(value.size()?)),
        },
        Self {
            key: "hot_bytes",
            flag: "hot-bytes",
            variable: "LOCUS_HOT_MB",
            form: Form::Size,
            adds_to_file: false,
            help: "Limit the memory for skills",
            apply: |builder, value| Ok(builder.hot_bytes(value.size()?)),
        },
        Self {
            key: "store_bytes",
            flag: "store-bytes",
            variable: "LOCUS_STORE_MB",
            form: Form::Size,
            adds_to_file: false,
            help: "Limit the records in the store's folder",
            apply: |builder, value| Ok(builder.store_bytes(value.size()?)),
        },
        Self {
            key: "scope_bytes",
            flag: "scope-bytes",
            variable: "LOCUS_SCOPE_MB",
            form: Form::Size,
            adds_to_file: false,
            help: "Limit the memory of each further tenant",
            apply: |builder, value| Ok(builder.scope_bytes(value.size()?)),
        },
        Self {
            key: "max_scopes",
            flag: "max-scopes",
            variable: "LOCUS_MAX_SCOPES",
            form: Form::Number,
            adds_to_file: false,
            help: "Limit how many further tenants are in memory at once",
            apply: |builder, value| Ok(builder.max_scopes(value.number()?)),
        },
        Self {
            key: "https_port",
            flag: "https-port",
            variable: "LOCUS_HTTPS_PORT",
            form: Form::Number,
            adds_to_file: false,
            help: "Dial this port wherever a URL means 443, for test servers",
            apply: |builder, value| Ok(builder.https_port(value.number()?)),
        },
    ];
}

/// Gives `add` a file's certificates or keys. They are tried by themselves first, because `build`
/// could not say which file was at fault.
fn checked(
    builder: Builder,
    add: fn(Builder, Vec<u8>) -> Builder,
    value: Value<'_>,
) -> Result<Builder, Invalid> {
    let contents = value.contents()?;
    add(Builder::default(), contents.clone()).transport()?;
    Ok(add(builder, contents))
}
