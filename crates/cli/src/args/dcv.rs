//! The arguments of `locus dcv`.

use agent_locus::Domain;
use agent_locus::dcv::{BindingRequest, Token};
use clap::{Subcommand, value_parser};

#[derive(Subcommand)]
pub(crate) enum Dcv {
    /// Print a TXT record with a new token, for the domain's owner to publish
    #[command(after_help = "Examples:
  locus dcv issue example.com
  locus dcv issue example.com --bnd-req svc:billing@issuer.example --ttl 86400 --json")]
    Issue {
        /// Whose control is in question
        domain: Domain,
        /// Tie the token to one agent and issuer
        #[arg(long, value_name = "svc:AGENT@ISSUER")]
        bnd_req: Option<BindingRequest>,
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
        #[arg(long)]
        token: Token,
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
}
