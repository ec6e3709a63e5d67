//! The arguments of `locus serve`.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use agent_locus_serve::{HostName, ListenAddress, Options};
use clap::builder::BoolishValueParser;
use clap::{Arg, Args};

use super::dns::DnsServer;

#[derive(Args)]
pub(crate) struct Serve {
    /// Listen at this IP address and port, or at unix:PATH
    #[arg(long, env = "LOCUS_LISTEN", value_name = "ADDRESS")]
    #[arg(default_value_t = Options::default().listen)]
    listen: ListenAddress,
    /// Require the token in this file of every caller. LOCUS_TOKEN may hold a token itself
    #[arg(long, env = "LOCUS_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Need no token, even with credentials or beyond loopback. Whoever can connect can use them
    #[arg(long, env = "LOCUS_NO_AUTH", value_parser = BoolishValueParser::new())]
    no_auth: bool,
    /// Also answer requests for this host name
    #[arg(long, env = "LOCUS_ALLOW_HOST", value_name = "NAME", value_delimiter = ',')]
    allow_host: Vec<HostName>,
    /// Print a line of JSON for each routed call
    #[arg(long, env = "LOCUS_LOG_CALLS", value_parser = BoolishValueParser::new())]
    log_calls: bool,
    /// Refuse connections beyond this many
    #[arg(long, env = "LOCUS_MAX_CONNECTIONS", value_name = "NUMBER")]
    #[arg(default_value_t = Options::default().max_connections)]
    max_connections: NonZeroU32,
    /// When told to stop, wait this long for the calls in flight
    #[arg(long, env = "LOCUS_DRAIN_TIME", value_name = "DURATION")]
    #[arg(default_value_t = Options::default().drain_time.into())]
    drain_time: humantime::Duration,
    #[command(flatten)]
    pub(crate) dns: DnsServer,
}

impl Serve {
    pub(crate) fn options(self) -> Options {
        let mut options = Options::default();
        options.listen = self.listen;
        let token = std::env::var_os("LOCUS_TOKEN").filter(|token| !token.is_empty());
        options.token = token.map(|token| token.to_string_lossy().into_owned());
        options.token_file = self.token_file;
        options.no_auth = self.no_auth;
        options.allowed_hosts = self.allow_host;
        options.max_connections = self.max_connections;
        options.drain_time = Duration::from(self.drain_time);
        if self.log_calls {
            options.call_log = Some(Box::new(std::io::stdout()));
        }
        options
    }
}

/// As with the settings, an empty variable counts as unset.
pub(super) fn ignore_empty_variable(arg: Arg) -> Arg {
    let is_empty = arg.get_env().and_then(std::env::var_os).is_some_and(|it| it.is_empty());
    if is_empty { arg.env(None) } else { arg }
}
