//! Running work concurrently: sharing it, limiting it, and choosing where it runs.

mod executor;
mod quota;
mod single_flight;

pub(crate) use executor::Executor;
pub use executor::{off_thread, spawn};
pub(crate) use quota::{Permit, Quota, Share};
pub use single_flight::{Flight, SingleFlight};

/// The result of `main`. Until then `other` runs too; share it, to pick it up again afterwards.
pub async fn with_background<T>(main: impl Future<Output = T>, other: impl Future) -> T {
    let mut main = std::pin::pin!(main);
    tokio::select! {
        biased;
        result = &mut main => result,
        _ = other => main.await,
    }
}
