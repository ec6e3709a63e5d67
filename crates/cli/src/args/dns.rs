//! The arguments of `locus serve` that make it a DNS server.

use std::net::SocketAddr;

use agent_locus_dns::{ClientRange, Options, ZoneFile};
use clap::Args;
use clap::builder::BoolishValueParser;

#[derive(Args)]
#[command(next_help_heading = "DNS server")]
pub(crate) struct DnsServer {
    /// Also be a caching DNS forwarder to the --dns servers that acts on agent hints, at this IP address and port
    #[arg(long, env = "LOCUS_DNS_LISTEN", value_name = "ADDRESS")]
    dns_listen: Option<SocketAddr>,
    /// Be the authority for the zone in this file
    #[arg(long, env = "LOCUS_ZONE", value_name = "[ORIGIN=]FILE", requires = "dns_listen")]
    zone: Vec<ZoneFile>,
    /// Forward only for the clients in this address range [default: loopback]
    #[arg(long, env = "LOCUS_DNS_FORWARD_FOR", value_name = "RANGE", value_delimiter = ',')]
    #[arg(requires = "dns_listen")]
    dns_forward_for: Vec<ClientRange>,
    /// Narrow answers only for the clients in this address range. List no cache [default: loopback]
    #[arg(long, env = "LOCUS_DNS_NARROW_FOR", value_name = "RANGE", value_delimiter = ',')]
    #[arg(requires = "dns_listen")]
    dns_narrow_for: Vec<ClientRange>,
    /// Send those clients' hints on to the --dns servers
    #[arg(long, env = "LOCUS_DNS_FORWARD_HINTS", value_parser = BoolishValueParser::new())]
    dns_forward_hints: bool,
}

impl DnsServer {
    pub(crate) fn options(&self) -> Option<Options> {
        let mut options = Options::new(self.dns_listen?);
        options.zones.clone_from(&self.zone);
        if !self.dns_forward_for.is_empty() {
            options.forward_for.clone_from(&self.dns_forward_for);
        }
        if !self.dns_narrow_for.is_empty() {
            options.narrow_for.clone_from(&self.dns_narrow_for);
        }
        options.forwards_hints = self.dns_forward_hints;
        Some(options)
    }
}
