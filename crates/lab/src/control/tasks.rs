//! Tasks that end together.

use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// Open connections and waiting DNS answers, in all. More are dropped, as by an overloaded server.
const MAX_TASKS: usize = 65_536;

#[derive(Clone, Default)]
pub(crate) struct Tasks {
    tracker: TaskTracker,
    cancelled: CancellationToken,
}

impl Tasks {
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        if self.tracker.len() < MAX_TASKS {
            self.tracker.spawn(self.cancelled.clone().run_until_cancelled_owned(task));
        }
    }

    pub(crate) fn cancel(&self) {
        self.cancelled.cancel();
        self.tracker.close();
    }

    pub(crate) async fn finished(&self) {
        self.tracker.wait().await;
    }
}
