//! `locus skills export` and `import`

use std::path::Path;

use agent_locus::{Export, Skills};
use anyhow::{Context, Result};
use serde_json::json;

use crate::input;
use crate::output::{Format, json, terminal, words};
use crate::status::Status;

/// Room for several hundred thousand skills.
const LIMIT_MIB: u64 = 512;

pub(super) async fn export(skills: &Skills<'_>) -> Result<Status> {
    let mut written = Vec::new();
    skills.export().await?.write(&mut written)?;
    str::from_utf8(&written)?.lines().try_for_each(|line| terminal::print(&json::escaped(line)))?;
    Ok(Status::Success)
}

pub(super) async fn import(skills: &Skills<'_>, file: &Path, format: Format) -> Result<Status> {
    let export = Export::parse(&input::read(file, LIMIT_MIB)?).context(input::name(file))?;
    let imported = skills.import(export).await?;
    if format == Format::Text {
        imported.problems.iter().for_each(|problem| terminal::error(&problem.message));
    }
    let text = format!(
        "imported {}; {} already known, {} of other scopes, {}",
        words::count(imported.added, "skill"),
        imported.already_known,
        imported.of_other_scopes,
        words::count(imported.problems.len(), "problem"),
    );
    let summary = json!({
        "added": imported.added,
        "already_known": imported.already_known,
        "of_other_scopes": imported.of_other_scopes,
        "problems": imported.problems,
    });
    format.print(&summary, text)?;
    Ok(if imported.problems.is_empty() { Status::Success } else { Status::Failure })
}
