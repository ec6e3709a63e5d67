//! `locus check`

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::args::Setup;
use crate::output::log::{self, Detail};
use crate::output::{Answer, Format, Found};
use crate::status::Status;

pub(super) fn run(target: &str, margin: Duration, setup: &Setup, format: Format) -> Result<Status> {
    log::start(Detail::Warnings);
    let locus = setup.builder()?.no_store().build()?;
    let target = locus.target(target)?;
    let locus = locus.allowing_origin_of(&target)?;
    super::block_on(async move {
        let begun = Instant::now();
        let checkup = locus.check_with_margin(&target, margin).await?;
        let answer = Answer::new(Found::Checkup(checkup), begun.elapsed());
        answer.print(format)?;
        Ok(answer.status())
    })
}
