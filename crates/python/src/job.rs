//! A future that a Python thread or event loop can wait for.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use futures_util::FutureExt as _;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use pyo3::exceptions::{PyRuntimeError, PyTimeoutError};
use pyo3::prelude::*;
use tokio::runtime::Runtime;
use tokio_util::task::AbortOnDropHandle;

use crate::mailbox::{Descriptor, Mailbox};
use crate::parker::Parker;
use crate::process::{ProcessLocal, runtime};
use crate::records::ToPython;
use crate::{errors, logs};

/// How soon a waiting thread notices Ctrl-C.
const SIGNAL_CHECK: Duration = Duration::from_millis(50);

/// A result, to be made into an object by whoever has the GIL.
pub(crate) type Finish = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;

pub(crate) fn finish(value: impl ToPython + Send + 'static) -> Finish {
    Box::new(|py| value.to_python(py))
}

enum State {
    Waiting(BoxFuture<'static, Finish>),
    Ready(Finish),
    Over,
}

#[pyclass(frozen, generic, module = "agent_locus._native")]
pub(crate) struct Job(ProcessLocal<Mutex<State>>);

impl Job {
    /// Begins `work` on this thread, and moves it to the runtime only if it has to wait.
    pub(crate) fn eager<T: ToPython + Send + 'static>(
        py: Python<'_>,
        work: impl Future<Output = T> + Send + 'static,
    ) -> PyResult<Self> {
        let runtime = prepare(py)?;
        let mut work = work.map(finish).boxed();
        let _entered = runtime.enter();
        Ok(match (&mut work).now_or_never() {
            Some(finish) => Self::of(State::Ready(finish)),
            None => Self::on(runtime, work),
        })
    }

    /// For `work` that may compute for long before it first waits.
    pub(crate) fn spawned<T: ToPython + Send + 'static>(
        py: Python<'_>,
        work: impl Future<Output = T> + Send + 'static,
    ) -> PyResult<Self> {
        Ok(Self::on(prepare(py)?, work.map(finish).boxed()))
    }

    /// For a read from a channel. Only the waiter polls it, so cancelling it loses nothing.
    pub(crate) fn local(read: impl Future<Output = Finish> + Send + 'static) -> Self {
        Self::of(State::Waiting(read.boxed()))
    }

    fn on(runtime: &Runtime, work: BoxFuture<'static, Finish>) -> Self {
        Self::local(AbortOnDropHandle::new(runtime.spawn(work)).map(|joined| {
            joined.unwrap_or_else(|panic| Box::new(move |_| Err(errors::internal(panic))))
        }))
    }

    fn of(state: State) -> Self {
        Self(ProcessLocal::new(Mutex::new(state)))
    }

    fn poll(&self, waker: &Waker) -> PyResult<bool> {
        let mut state = self.0.get()?.lock();
        if let State::Waiting(future) = &mut *state {
            match future.poll_unpin(&mut Context::from_waker(waker)) {
                Poll::Ready(finish) => *state = State::Ready(finish),
                Poll::Pending => return Ok(false),
            }
        }
        Ok(true)
    }

    fn block(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<()> {
        let parker = Parker::new();
        let waker = Waker::from(Arc::clone(&parker));
        let begun = Instant::now();
        while !self.poll(&waker)? {
            let left = timeout.unwrap_or(f64::INFINITY) - begun.elapsed().as_secs_f64();
            if left <= 0.0 {
                return Err(PyTimeoutError::new_err("nothing came in time"));
            }
            let nap = Duration::from_secs_f64(left.min(SIGNAL_CHECK.as_secs_f64()));
            py.detach(|| parker.park(nap));
            py.check_signals()?;
        }
        Ok(())
    }
}

pub(crate) fn prepare(py: Python<'_>) -> PyResult<&'static Runtime> {
    logs::follow_level(py)?;
    runtime(py)
}

#[pymethods]
impl Job {
    /// The result, once there is one. A timeout or a signal's exception cancels the job.
    #[pyo3(signature = (timeout=None))]
    fn wait(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<Py<PyAny>> {
        if !self.is_ready()? {
            self.block(py, timeout).inspect_err(|_| self.cancel())?;
        }
        let state = std::mem::replace(&mut *self.0.get()?.lock(), State::Over);
        match state {
            State::Ready(finish) => finish(py),
            _ => Err(PyRuntimeError::new_err("the job is over")),
        }
    }

    fn is_ready(&self) -> PyResult<bool> {
        self.poll(Waker::noop())
    }

    /// Whether it is ready. If not, `bell` is rung with `token` when it may be.
    fn watch(&self, bell: &Bell, token: u64) -> PyResult<bool> {
        self.poll(&Arc::new(BellWaker { bell: Arc::clone(bell.0.get()?), token }).into())
    }

    fn cancel(&self) {
        if let Ok(state) = self.0.get() {
            *state.lock() = State::Over;
        }
    }
}

/// Wakes one event loop.
#[pyclass(frozen, module = "agent_locus._native")]
pub(crate) struct Bell(ProcessLocal<Arc<Mailbox<u64>>>);

#[pymethods]
impl Bell {
    #[new]
    fn new() -> PyResult<Self> {
        Ok(Self(ProcessLocal::new(Arc::new(Mailbox::new()?))))
    }

    fn fileno(&self) -> PyResult<Descriptor> {
        Ok(self.0.get()?.fileno())
    }

    fn take(&self) -> PyResult<Vec<u64>> {
        Ok(self.0.get()?.take())
    }
}

struct BellWaker {
    bell: Arc<Mailbox<u64>>,
    token: u64,
}

impl Wake for BellWaker {
    fn wake(self: Arc<Self>) {
        self.bell.post(self.token);
    }
}
