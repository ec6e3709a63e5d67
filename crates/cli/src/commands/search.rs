//! `locus search`

use std::time::Instant;

use agent_locus::Error;
use anyhow::Result;

use super::lookup::shut_down;
use crate::args::{Search, Setup};
use crate::output::log::{self, Detail};
use crate::output::{Answer, Format, Found};
use crate::status::Status;

pub(super) fn run(args: &Search, setup: &Setup, format: Format) -> Result<Status> {
    log::start(if args.request.explain { Detail::Explain } else { Detail::Warnings });
    let query = args.query()?;
    let locus = setup.builder()?.build()?;
    super::block_on(async move {
        let begun = Instant::now();
        let found = if args.tools {
            match locus.search_tools_up_to(&query, args.limit).await {
                // A script gets its empty list of tools, with the problems.
                Err(Error::Inconclusive(nothing)) => Ok(Found::no_tools(*nothing)),
                result => result.map(Found::Tools),
            }
        } else {
            locus.search_up_to(&query, args.limit).await.map(Found::Hits)
        };
        let found = found.unwrap_or_else(|error| Found::failed(query.target(), error));
        let answer = Answer::new(found, begun.elapsed());
        answer.print(format)?;
        shut_down(&locus, args.request.deadline()).await;
        Ok(answer.status())
    })
}
