//! The arguments, and the help that describes them.

mod call;
mod dcv;
mod dns;
mod install;
mod lookup;
mod publish;
mod serve;
mod setup;

use std::ffi::OsString;
use std::path::PathBuf;

use agent_locus::{Checkup, Domain, Outcome};
use agent_locus_core::QueryParams;
pub(crate) use call::Call;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
pub(crate) use dcv::Dcv;
pub(crate) use install::Install;
pub(crate) use lookup::{Lookup, Search};
pub(crate) use publish::Publish;
pub(crate) use serve::Serve;
pub(crate) use setup::{Setup, defaults_beneath};
use url::Url;

const EXAMPLES: &str = "\
Examples:
  locus demo                                    See it work, with no network
  locus discover example.com                    Every agent of a domain
  locus discover http://localhost:9999          An agent on this machine
  locus resolve example.com --capability draft  The best match, remembered
  locus skills show example.com                 Why that endpoint
  locus search convert invoices                 Who can do that
  locus search --tools invoice to pdf           Which tool does that
  locus call example.com draft '{\"to\": \"Jo\"}'   Run one tool
  locus publish agents.toml --out site          Records and cards for your own agents
  locus check example.com                       What is wrong with what you publish

Exit codes:
  0  Every target had a match
  1  Some target definitely has none
  2  Bad usage, or a failure left a target without an answer";

/// Finds MCP, A2A and OpenAPI agents, and remembers the ones in use
#[derive(Parser)]
#[command(name = "locus", version, after_help = EXAMPLES, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// Print lines of JSON in place of tables
    #[arg(long, global = true)]
    pub(crate) json: bool,
    #[arg(skip)]
    pub(crate) setup: Setup,
}

impl Cli {
    pub(crate) fn whole() -> clap::Command {
        Setup::add_flags(Self::command())
    }

    /// The process's arguments. On `--help` or bad usage, it prints and exits.
    pub(crate) fn read(arguments: impl IntoIterator<Item = OsString>) -> Self {
        let matches = Self::whole().get_matches_from(arguments);
        let mut cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        cli.setup = Setup::from_matches(&matches);
        cli
    }
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List every agent of each target
    #[command(after_help = "Examples:
  locus discover example.com --transport mcp --realm prod
  locus discover --from domains.txt --json
  locus discover agents.corp --allow 10.20.0.0/16 --max-age 0 --explain")]
    Discover(Lookup),
    /// Choose each target's best agent, and learn it as a skill
    #[command(after_help = "Examples:
  locus resolve example.com --capability draft
  locus resolve example.com --name billing --json | jq -r .endpoint.url
  locus resolve --capability invoice --registry ard=https://registry.example.com")]
    Resolve(Lookup),
    /// Rank the agents or tools in the registries that you name, and those that are known here
    #[command(after_help = "Examples:
  locus search who can convert invoices --registry ard=https://registry.example.com
  locus search --tools convert an invoice to pdf --config mcp.json --semantic
  locus search --capability invoice --transport mcp --registry list=approved.csv")]
    #[command(mut_args = lookup::hide_target_only)]
    Search(Search),
    /// Call an MCP tool, an A2A skill or an OpenAPI operation, and print its result
    #[command(after_help = r#"Examples:
  locus call example.com draft '{"topic": "rain"}'
  locus call example.com,name=billing convert '{"message": "Convert invoice 42"}'
  locus call https://api.example.com/openapi.json getPet - < arguments.json

Exit codes:
  0  The tool gave a result
  1  The tool reported an error, or there is definitely no such agent or tool
  2  Bad usage or arguments, or the call failed"#)]
    Call(Call),
    /// Write the DNS records and documents that publish the agents in a manifest
    #[command(after_help = r#"A manifest:
  domain = "example.com"
  key = "key.pem"                  # optional; `locus keygen key.pem` makes one
  [[agents]]
  name = "billing"
  protocol = "mcp"                 # or a2a, openapi
  endpoints = ["https://agents.example.com/mcp"]
  description = "Issues invoices"
  capabilities = ["invoice"]       # also: realm, jurisdiction, policy, auth, version, card, openapi

Examples:
  locus publish agents.toml --out site
  locus publish agents.toml --out site --probe --nsupdate --dns 192.0.2.53 > changes"#)]
    Publish(Publish),
    /// Make a private key for signing what you publish
    #[command(after_help = "Example:\n  locus keygen key.pem")]
    Keygen {
        /// Where to write it. An existing file is never overwritten
        file: PathBuf,
    },
    /// For publishers: ask every source, uncached, and exit with 1 on any fault or disagreement
    #[command(after_help = "Example:\n  locus check example.com")]
    Check {
        /// A domain or a URL
        target: String,
        /// Count a signature or certificate that expires within this time as a fault
        #[arg(long, value_name = "DURATION", default_value_t = Checkup::EXPIRY_MARGIN.into())]
        expiry_margin: humantime::Duration,
    },
    /// Say how a call went, so that a skill that failed is looked up again
    #[command(after_help = "Example:\n  locus report https://agents.example.com/billing gone")]
    Report {
        /// The address that was called
        endpoint: String,
        /// How the call went
        #[arg(value_parser = one_of::<Outcome>())]
        outcome: Outcome,
    },
    /// Look after the skills that have been learned, in every scope unless one is named
    #[command(subcommand)]
    #[command(after_help = "Examples:
  locus skills show example.com
  locus skills export > skills.jsonl
  locus skills forget --all --scope acme")]
    Skills(Skills),
    /// See the keys and versions that are pinned, or accept a change
    #[command(subcommand)]
    #[command(after_help = "Examples:
  locus pins list
  locus pins accept example.com")]
    Pins(Pins),
    /// Serve routes and look-ups over HTTP, for runtimes in any language
    #[command(after_help = "Examples:
  locus serve
  curl http://127.0.0.1:7420/agents/example.com,capability=draft/drafts
  locus serve --config mcp.json --token-file token
  locus serve --config locus.toml --listen unix:/run/locus/socket
  locus serve --dns-listen 127.0.0.1:5353 --dns 192.0.2.53")]
    #[command(mut_args = serve::ignore_empty_variable)]
    Serve(Serve),
    /// Serve MCP on standard input and output, with tools that find and call agents
    #[command(after_help = "Example, in an MCP client's settings:
  {\"mcpServers\": {\"locus\": {\"command\": \"locus\", \"args\": [\"mcp\"]}}}")]
    Mcp,
    /// Print the entries that add an MCP server to Claude Desktop, VS Code, Cursor and Windsurf
    #[command(after_help = "Examples:
  locus install example.com
  locus install https://mcp.example.com/mcp --name example --json
  locus install --via http://127.0.0.1:7420 example.com --capability draft
  locus install --via http://127.0.0.1:7420 mcp.json --token-env LOCUS_TOKEN")]
    Install(Install),
    /// Show what a document or TXT record declares, offline
    #[command(after_help = "Examples:
  locus inspect agent-card.json
  dig +short TXT _agent.example.com | locus inspect -")]
    Inspect {
        /// A card, a catalog, an OpenAPI description, or AID or _mcp records; - is standard input
        file: PathBuf,
        /// Where the document would be served, for its relative URLs
        #[arg(long, value_name = "URL")]
        base: Option<Url>,
    },
    /// Challenge a domain's owner to show control of its DNS, and verify the answer
    #[command(subcommand)]
    #[command(after_help = "Examples:
  locus dcv issue example.com
  locus dcv verify example.com --token \"$TOKEN\"
  locus dcv watch --from challenges.txt")]
    Dcv(Dcv),
    /// Write or read the EDNS agent-hint option, or see who acts on it
    #[command(subcommand)]
    #[command(after_help = "Examples:
  locus hint encode --realm prod --transport mcp
  locus hint decode 0001010470726f64
  locus hint probe example.com")]
    Hint(Hint),
    /// Show the three tiers, a restart and a failover, against servers on this machine
    Demo,

    /// Print a script that completes commands and options in your shell
    #[command(after_help = "Examples:
  locus completions bash > ~/.local/share/bash-completion/completions/locus
  locus completions zsh > ~/.zfunc/_locus
  locus completions fish > ~/.config/fish/completions/locus.fish")]
    Completions {
        /// The shell that will run it
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
pub(crate) enum Skills {
    /// List them
    List,
    /// Explain a target's skills: why this endpoint, what was rejected, usable until when
    Show {
        /// A domain or a URL
        target: String,
    },
    /// Forget a target's skills, answers and health
    Forget {
        /// A domain or a URL
        #[arg(required_unless_present = "all")]
        target: Option<String>,
        /// Forget every target of the tenant that --scope names
        #[arg(long, conflicts_with = "target")]
        all: bool,
    },
    /// Check each against the network now
    Verify,
    /// Write them to standard output, for `import` or --seed
    Export,
    /// Add the skills in an export, checked like an answer from the network
    Import {
        /// What `export` wrote; - is standard input
        file: PathBuf,
    },
}

#[derive(Subcommand)]
pub(crate) enum Pins {
    /// List them, with any change that has been refused, in every scope unless one is named
    List,
    /// Trust the key or version that a target has changed to
    Accept {
        /// A domain or a URL
        target: String,
    },
}

#[derive(Subcommand)]
pub(crate) enum Hint {
    /// Print the option's data in hex
    Encode(Box<HintFields>),
    /// Print the fields of a hint or an echo
    Decode {
        /// The option's data, with or without spaces or colons
        #[arg(required = true)]
        hex: Vec<String>,
        /// Read it as this, whatever its first byte says
        #[arg(long)]
        kind: Option<HintKind>,
    },
    /// Say whether a hint gets through to a DNS server that acts on it, and which servers echo it
    #[command(after_help = "Exit codes:
  0  The first resolver that answers echoes the hint
  1  It does not
  2  Bad usage, or no resolver answers")]
    Probe {
        /// The domain whose index is asked for
        domain: Domain,
    },
}

#[derive(Args)]
pub(crate) struct HintFields {
    /// How many sibling queries there are
    #[arg(long, value_name = "COUNT")]
    pub(crate) parallelism: Option<u32>,
    /// Why the client asks: discovery or invocation
    #[arg(long, value_name = "CLASS")]
    pub(crate) intent_class: Option<String>,
    #[command(flatten)]
    pub(crate) params: QueryParams,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum HintKind {
    Request,
    Echo,
}

/// Parses one of the library's enums, and lists its values in the help.
fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: strum::VariantNames + std::str::FromStr<Err = strum::ParseError>,
    T: Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse())
}
