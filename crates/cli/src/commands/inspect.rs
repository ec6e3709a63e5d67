//! `locus inspect`

use std::path::Path;
use std::time::Instant;

use agent_locus::ProblemKind;
use anyhow::Result;
use url::Url;

use crate::input;
use crate::output::{Answer, Format};
use crate::status::Status;

const LIMIT_MIB: u64 = 16;

pub(super) fn run(file: &Path, base: Option<&Url>, format: Format) -> Result<Status> {
    let (name, begun) = (file.display(), Instant::now());
    let mut answer = match input::read(file, LIMIT_MIB) {
        Ok(bytes) => Answer::inspected(name, agent_locus::inspect(&bytes, base)),
        Err(error) => Answer::rejected(name, ProblemKind::Unreachable, format_args!("{error:#}")),
    };
    answer.elapsed = begun.elapsed();
    answer.print(format)?;
    Ok(answer.status())
}
