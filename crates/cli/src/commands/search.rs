//! `locus search`

use std::time::Instant;

use anyhow::Result;

use super::lookup::shut_down;
use crate::args::{Search, Setup};
use crate::output::log::{self, Detail};
use crate::output::{Answer, Format, Present as _};
use crate::status::Status;

pub(super) fn run(args: &Search, setup: &Setup, format: Format) -> Result<Status> {
    log::start(if args.request.explain { Detail::Explain } else { Detail::Warnings });
    let (locus, query) = (setup.builder()?.build()?, args.query());
    super::block_on(async move {
        let begun = Instant::now();
        let mut answer = match locus.search_up_to(&query, args.limit).await {
            Ok(hits) => Answer::searched(query.target(), hits),
            Err(error) => Answer::failed(query.target(), error),
        };
        answer.elapsed = begun.elapsed();
        answer.print(format)?;
        shut_down(&locus, args.request.deadline()).await;
        Ok(answer.status())
    })
}
