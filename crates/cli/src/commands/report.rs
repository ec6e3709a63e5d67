//! `locus report`

use agent_locus::{Outcome, Skills};
use agent_locus_core::json::Reported;
use anyhow::Result;

use crate::output::{Format, words};
use crate::status::Status;

pub(super) async fn run(
    skills: &Skills<'_>,
    endpoint: &str,
    outcome: Outcome,
    format: Format,
) -> Result<Status> {
    let reached = skills.report(endpoint.trim(), outcome).await?;
    let text = match reached {
        0 => "no skill has that endpoint; `locus skills list` shows the endpoints in use".into(),
        _ => format!("reported {outcome} to {}", words::count(reached, "skill")),
    };
    format.print(&Reported { outcome, skills: reached }, text)?;
    Ok(Status::matched(reached > 0))
}
