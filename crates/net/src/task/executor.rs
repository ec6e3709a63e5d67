//! Keeping runtimes from depending on each other.
//!
//! A current-thread runtime runs only inside `block_on`. In between, its tasks, sockets and timers
//! stand still, and so would anything on another runtime that waited for them.

use std::sync::LazyLock;
use std::thread::{self, ThreadId};

use agent_locus_core::Problem;
use tokio::runtime::{self, Handle, Runtime, RuntimeFlavor};
use tokio::task::JoinHandle;

use crate::internal;

/// What drives the caller. Connections and unfinished work are shared only within one executor.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Executor {
    /// Any runtime with worker threads. These never stand still, so they count as one.
    MultiThread,
    CurrentThread(runtime::Id),
    /// A thread that is preparing a request outside any runtime.
    Outside(ThreadId),
}

impl Executor {
    pub(crate) fn current() -> Self {
        match Handle::try_current() {
            Ok(it) if it.runtime_flavor() == RuntimeFlavor::MultiThread => Self::MultiThread,
            Ok(it) => Self::CurrentThread(it.id()),
            Err(_) => Self::Outside(thread::current().id()),
        }
    }
}

/// Spawns a task that keeps running even if the caller's runtime is left idle.
pub fn spawn<T: Send + 'static>(
    task: impl Future<Output = T> + Send + 'static,
) -> Result<JoinHandle<T>, Problem> {
    static BACKGROUND: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("locus-net")
            .enable_all()
            .build()
    });
    if Executor::current() == Executor::MultiThread {
        Ok(tokio::spawn(task))
    } else {
        Ok(BACKGROUND.as_ref().map_err(internal)?.spawn(task))
    }
}

/// Runs `load`, which reads files or computes at length, where it holds up no async thread.
pub async fn off_thread<T: Send + 'static>(
    load: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    tokio::task::spawn_blocking(load).await.map_err(internal)?
}
