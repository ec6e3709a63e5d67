//! The system's own DNS settings. Everything here blocks.

use std::io;
use std::net::IpAddr;

use agent_locus_core::{Problem, ProblemKind};
use hickory_resolver::Hosts;

use super::DnsServer;

pub(super) fn servers() -> Result<Vec<DnsServer>, Problem> {
    let unusable = |cause: &str| {
        Problem::new(ProblemKind::Dns, cause).about("the system's DNS settings cannot be used")
    };
    let addresses = server_addresses().map_err(|error| unusable(&error.to_string()))?;
    if addresses.is_empty() {
        return Err(unusable("they name no server"));
    }
    Ok(addresses.into_iter().map(DnsServer::from).collect())
}

/// hickory's own reader gives up on a bad search domain, which is of no use to us anyway.
#[cfg(target_os = "linux")]
fn server_addresses() -> io::Result<Vec<IpAddr>> {
    let (settings, _bad_lines) =
        resolv_conf::Config::parse_with_errors(&std::fs::read("/etc/resolv.conf")?);
    Ok(settings.nameservers.iter().map(Into::into).collect())
}

#[cfg(not(target_os = "linux"))]
fn server_addresses() -> io::Result<Vec<IpAddr>> {
    let (settings, _) =
        hickory_resolver::system_conf::read_system_conf().map_err(io::Error::other)?;
    Ok(settings.name_servers().iter().map(|server| server.ip).collect())
}

/// A system without a hosts file has no entries in it.
pub(super) fn hosts() -> Result<Hosts, Problem> {
    Ok(Hosts::from_system().unwrap_or_default())
}
