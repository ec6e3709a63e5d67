//! `locus call`

use agent_locus::{Error, ToolRef};
use anyhow::Result;

use super::lookup::shut_down;
use crate::args::{Call, Setup};
use crate::output::log::{self, Detail};
use crate::output::{Format, terminal, tools};
use crate::status::Status;

pub(super) fn run(args: &Call, setup: &Setup, format: Format) -> Result<Status> {
    log::start(if args.request.explain { Detail::Explain } else { Detail::Warnings });
    let arguments = args.arguments()?;
    let locus = setup.builder()?.build()?;
    let query = args.request.params.apply(locus.route(&args.target)?.query().clone());
    let caller = locus.allowing_origin_of(query.target())?;
    super::block_on(async move {
        let tool = ToolRef::new(query, &args.tool);
        let status = match caller.call_timeout(tool, arguments, args.timeout).await {
            Ok(result) => {
                let printed = format.print(&result, tools::result_text(&result));
                printed.map(|()| Status::matched(!result.is_error)).map_err(Into::into)
            }
            Err(error @ (Error::NoMatch(_) | Error::UnknownTool { conclusive: true, .. })) => {
                terminal::error(error);
                Ok(Status::NoMatch)
            }
            Err(error) => Err(error.into()),
        };
        shut_down(&locus, args.request.deadline()).await;
        status
    })
}
