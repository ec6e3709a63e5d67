//! `locus install`

use std::collections::BTreeMap;
use std::path::Path;

use agent_locus::{Locus, mcp};
use agent_locus_core::QueryParams;
use agent_locus_mcp::{ClientConfig, Installation, Installations, Staleness, Via};
use anyhow::{Result, anyhow, ensure};
use serde_json::json;

use super::lookup::shut_down;
use crate::args::{Install, Setup};
use crate::output::log::{self, Detail};
use crate::output::terminal::{self, BOLD, DIM, DOUBTFUL, paint};
use crate::output::{Format, json};
use crate::status::Status;

/// No top-level domain has one of these names.
const FILE_EXTENSIONS: [&str; 3] = ["json", "jsonc", "toml"];

pub(super) fn run(args: Install, setup: &Setup, format: Format) -> Result<Status> {
    log::start(Detail::Warnings);
    let Install { mut target, via, token_env, params: mut filters } = args;
    let name = filters.name.take();
    let via = via.map(|url| Via::new(&url, token_env.as_deref())).transpose()?;
    let setup = match target.take_if(|target| via.is_some() && names_a_file(target)) {
        Some(file) => setup.with_file(&file),
        None => setup.clone(),
    };
    let has_filters = filters != QueryParams::default();
    ensure!(via.is_some() || !has_filters, "filters go into a route, so they need --via");
    ensure!(
        target.is_some() || !(has_filters || name.is_some()),
        "--name and filters are for one agent"
    );

    let locus = setup.builder()?.build()?;
    super::block_on(async move {
        if let (Some(via), None) = (&via, &target) {
            let found = via.configured(&locus).await;
            shut_down(&locus, None).await;
            return print_all(&found, format);
        }
        let target = target.unwrap_or_default();
        let why = match via {
            Some(_) => "none of its agents is an MCP server that matches",
            None => "it publishes no MCP server",
        };
        let found = match via {
            Some(via) => {
                via.agent(&locus, &target, &filters, name.as_deref()).await.map_err(Into::into)
            }
            None => direct(&locus, &target, name.as_deref()).await,
        };
        shut_down(&locus, None).await;
        let Some(found) = found? else {
            let text = format!("{}: {why}", paint(BOLD, &target));
            format.print(&json!({"domain": target, "error": why}), text)?;
            return Ok(Status::NoMatch);
        };
        print_one(&found, format)
    })
}

fn names_a_file(target: &str) -> bool {
    let extension = Path::new(target).extension().unwrap_or_default();
    !target.contains("://") && FILE_EXTENSIONS.iter().any(|known| extension == *known)
}

async fn direct(locus: &Locus, target: &str, name: Option<&str>) -> Result<Option<Installation>> {
    // A bare origin is a domain to other commands, but here it is often the server itself.
    if !target.contains("://") {
        return Ok(Installation::of_domain(locus, target, name).await?);
    }
    let found = Installation::of_url(target, None, name)?;
    let approval = mcp::approve(locus, &target.trim().parse()?, None).await;
    approval.map_err(|problem| anyhow!(problem.message))?;
    Ok(Some(found))
}

fn print_one(found: &Installation, format: Format) -> Result<Status> {
    if let Some(warning) = &found.homograph {
        terminal::warning(warning);
    }
    let mut text = format!("{}  {}\n", paint(BOLD, &found.server_name), found.server_url);
    for notice in found.staleness.map(Staleness::notice).as_deref().into_iter().chain(found.note) {
        text += &format!("{}\n", paint(DOUBTFUL, notice));
    }
    format.print(found, text + &for_each_client(&found.configs))?;
    Ok(Status::Success)
}

fn print_all(found: &Installations, format: Format) -> Result<Status> {
    ensure!(
        !found.servers.is_empty() || !found.left_out.is_empty(),
        "no agent is configured; name one, or an mcp.json"
    );
    let mut text = String::new();
    for (name, url) in &found.servers {
        text += &format!("{}  {url}\n", paint(BOLD, name));
    }
    for (name, reason) in &found.left_out {
        let notice = format!("{name} is left out, so keep its present entry: {reason}");
        text += &format!("{}\n", paint(DOUBTFUL, notice));
    }
    if found.servers.is_empty() {
        format.print(found, text + "There is no remote MCP server to route.")?;
        return Ok(Status::NoMatch);
    }
    text += &for_each_client(&found.configs);
    text += "\nKeep an entry's other settings, such as its disabled tools.\n\
        `locus serve` needs the present entries, so give its --config a copy of them first.\n\
        If they have credentials it needs a token, which clients send if you add --token-env here.";
    format.print(found, text)?;
    Ok(Status::Success)
}

fn for_each_client(configs: &BTreeMap<&str, ClientConfig>) -> String {
    let mut text = String::new();
    for (client, config) in configs {
        let file = json!({ config.merge_at: config.entry }).to_string();
        let client = paint(BOLD, client);
        let path = paint(DIM, &config.config_path);
        text += &format!("\n{client}  {path}\n  {}\n", json::escaped(&file));
    }
    text + "\nNo file has been changed: merge the lines for your client into its file.\n\
            Claude Desktop's entry needs Node.js; its Settings > Connectors takes the URL itself."
}
