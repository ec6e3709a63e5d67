//! The arguments of `locus dcv`.

use std::path::PathBuf;

use agent_locus::Domain;
use agent_locus::dcv::{BindingRequest, Token};
use clap::{Subcommand, value_parser};

#[derive(Subcommand)]
pub(crate) enum Dcv {
    /// Print a TXT record with a new token, for the domain's owner to publish
    #[command(after_help = "Examples:
  locus dcv issue example.com
  locus dcv issue example.com --bnd-req svc:billing@issuer.example --ttl 86400 --json
  locus dcv issue example.com --bnd-req svc:billing@issuer.example --key secret")]
    Issue {
        /// Whose control is in question
        domain: Domain,
        /// Tie the token to one agent and issuer
        #[arg(long, value_name = "svc:AGENT@ISSUER")]
        bnd_req: Option<BindingRequest>,
        /// Make the token from the secret in this file, so that there is nothing to keep
        #[arg(long, value_name = "FILE", requires = "bnd_req")]
        key: Option<PathBuf>,
        /// How long the challenge lasts
        #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
        ttl: u64,
    },
    /// Ask DNS, uncached, whether the record is there
    #[command(after_help = "Examples:
  locus dcv verify example.com --token \"$TOKEN\"
  locus dcv verify example.com --token \"$TOKEN\" --require-dnssec --every 3600 --json

Exit codes (with --every, of the last verdict):
  0  Control is shown
  1  The record is absent, wrong or expired
  2  Bad usage, or DNS failed")]
    Verify {
        /// Whose control is in question
        domain: Domain,
        /// The token that was issued
        #[arg(long, required_unless_present = "key")]
        token: Option<Token>,
        /// Accept any token that was issued with the secret in this file, for this domain and bnd-req
        #[arg(long, value_name = "FILE", requires = "bnd_req", conflicts_with = "token")]
        key: Option<PathBuf>,
        /// Demand exactly this bnd-req
        #[arg(long, value_name = "svc:AGENT@ISSUER")]
        bnd_req: Option<BindingRequest>,
        /// Demand that DNSSEC vouches for the record
        #[arg(long)]
        require_dnssec: bool,
        /// Verify again this often, and print each change, until interrupted
        #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
        every: Option<u32>,
    },
    /// Verify a list of challenges again and again, and print when control is lost or regained
    #[command(after_help = "Each line of the list is one of:
  example.com TOKEN [svc:AGENT@ISSUER]
  example.com [svc:AGENT@ISSUER]                  with --key
  token=TOKEN domain=example.com expiry=TIME      the text of the record that was issued

What was last seen is kept in the store, so a restart prints only what has changed.

Exit codes:
  0  It was told to stop or, with --once, every challenge shows control
  1  With --once, some challenge does not
  2  Bad usage, or the store could not be written")]
    Watch {
        /// The list; - is standard input
        #[arg(long, value_name = "FILE")]
        from: PathBuf,
        /// The issuer's secret, for the lines that have no token
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
        /// For the lines that have none of their own
        #[arg(long, value_name = "svc:AGENT@ISSUER")]
        bnd_req: Option<BindingRequest>,
        /// Demand that DNSSEC vouches for each record
        #[arg(long)]
        require_dnssec: bool,
        /// Verify each again this often
        #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
        #[arg(value_parser = value_parser!(u32).range(1..))]
        every: u32,
        /// Verify each once, and exit
        #[arg(long, conflicts_with = "every")]
        once: bool,
    },
}
