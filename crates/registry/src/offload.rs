//! Keeping files, parsing and indexing off the async threads.

use std::fmt::Display;

use agent_locus_core::{Problem, ProblemKind};

pub(crate) async fn offload<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await.map_err(internal)?
}

pub(crate) fn internal(error: impl Display) -> Problem {
    Problem::new(ProblemKind::Internal, error.to_string())
}
