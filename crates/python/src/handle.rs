//! One tenant's `Locus`.

use std::collections::HashMap;
use std::ffi::OsString;

use agent_locus::router::Route;
use agent_locus::{CancellationToken, Endpoint, FanOut, Locus, Query, ToolRef};
use futures_util::stream::poll_fn;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tokio::sync::mpsc;

use crate::call::{Call, outcome};
use crate::errors::{bad_query, exception};
use crate::job::{Job, prepare};
use crate::keywords;
use crate::process::{ProcessLocal, runtime};
use crate::query::{compile, target};
use crate::records::{Each, Object, ToPython};
use crate::results::NativeSkill;
use crate::settings;
use crate::skills::Skills;
use crate::stream::Stream;
use crate::transport::{self, Head};

type Asked<'a, 'py> = &'a Bound<'py, PyAny>;
type Keywords<'a, 'py> = &'a Bound<'py, PyDict>;

#[pyclass(frozen, module = "agent_locus._native")]
pub(crate) struct Handle {
    locus: ProcessLocal<Locus>,
    /// Ends its streams, and those of its scopes.
    closed: ProcessLocal<CancellationToken>,
}

impl Handle {
    fn of(locus: Locus, closed: CancellationToken) -> Self {
        Self { locus: ProcessLocal::new(locus), closed: ProcessLocal::new(closed) }
    }

    fn owned(&self) -> PyResult<Locus> {
        self.locus.get().cloned()
    }

    /// A server in an `mcp.json` may have a name that only its handle can read as a target.
    fn compile(&self, query: Asked, filters: Keywords) -> PyResult<Query> {
        compile(query, filters).or_else(|error| {
            match query.extract().ok().and_then(|name| self.locus.get().ok()?.target(name).ok()) {
                Some(target) => keywords::apply(target.into(), filters),
                None => Err(error),
            }
        })
    }

    /// Runs on the runtime, so that a slow reader spends none of the deadline.
    fn run<T>(&self, py: Python<'_>, fan_out: FanOut<T>) -> PyResult<Stream>
    where
        T: ToPython + Send + 'static,
    {
        let end = self.closed.get()?.child_token();
        let mut fan_out = fan_out.cancel_on(end.clone());
        // It holds at most a branch for each query.
        let (sender, mut branches) = mpsc::unbounded_channel();
        prepare(py)?.spawn(async move {
            while let Some(branch) = fan_out.next().await {
                _ = sender.send(branch);
            }
        });
        Ok(Stream::new(poll_fn(move |context| branches.poll_recv(context)), end))
    }
}

/// The last handle writes what is waiting, and other threads should not wait for that.
impl Drop for Handle {
    fn drop(&mut self) {
        if let Some(locus) = self.locus.take() {
            Python::try_attach(|py| py.detach(|| drop(locus)));
        }
    }
}

#[pymethods]
impl Handle {
    #[new]
    fn new(variables: HashMap<String, OsString>, settings: Keywords) -> PyResult<Self> {
        crate::logs::subscribe();
        let built = settings::builder(&variables, settings)?.build();
        let locus = built.map_err(|error| exception(settings.py(), error))?;
        Ok(Self::of(locus, CancellationToken::new()))
    }

    fn scoped(&self, name: &str, settings: Keywords) -> PyResult<Self> {
        let scoped = self.locus.get()?.scoped(settings::scope(name, settings)?);
        let locus = scoped.map_err(|error| exception(settings.py(), error))?;
        Ok(Self::of(locus, self.closed.get()?.child_token()))
    }

    fn hot(&self, query: Asked, filters: Keywords) -> PyResult<Option<NativeSkill>> {
        Ok(self.locus.get()?.hot(&self.compile(query, filters)?).map(NativeSkill::from))
    }

    fn discover(&self, py: Python<'_>, query: Asked, filters: Keywords) -> PyResult<Job> {
        let locus = self.owned()?;
        let query = self.compile(query, filters)?;
        Job::eager(py, async move { locus.discover(&query).await })
    }

    fn resolve(&self, py: Python<'_>, query: Asked, filters: Keywords) -> PyResult<Job> {
        let locus = self.owned()?;
        let query = self.compile(query, filters)?;
        Job::eager(py, async move { locus.resolve(&query).await })
    }

    fn search(&self, query: Asked, filters: Keywords, limit: Option<usize>) -> PyResult<Job> {
        let locus = self.owned()?;
        let query = self.compile(query, filters)?;
        Job::spawned(filters.py(), async move {
            match limit {
                Some(limit) => locus.search_up_to(&query, limit).await,
                None => locus.search(&query).await,
            }
        })
    }

    fn search_tools(&self, query: Asked, filters: Keywords, limit: Option<usize>) -> PyResult<Job> {
        let locus = self.owned()?;
        let query = self.compile(query, filters)?;
        Job::spawned(filters.py(), async move {
            match limit {
                Some(limit) => locus.search_tools_up_to(&query, limit).await,
                None => locus.search_tools(&query).await,
            }
        })
    }

    /// `agent` is a `Query`, or text that may have filters of its own. `arguments` are JSON.
    fn call(
        &self,
        agent: Asked,
        filters: Keywords,
        name: &str,
        arguments: &str,
        timeout: Option<f64>,
    ) -> PyResult<Job> {
        let locus = self.owned()?;
        let query = match agent.extract::<&str>() {
            Ok(written) => {
                keywords::apply(locus.route(written).map_err(bad_query)?.query().clone(), filters)?
            }
            Err(_) => compile(agent, filters)?,
        };
        let tool = ToolRef::new(query, name);
        let arguments = serde_json::from_str(arguments).map_err(|error| {
            PyValueError::new_err(format!("the arguments cannot be sent: {error}"))
        })?;
        let limit = timeout.map(settings::seconds).transpose().map_err(PyValueError::new_err)?;
        Job::spawned(filters.py(), async move {
            match limit {
                Some(limit) => locus.call_timeout(tool, arguments, limit).await,
                None => locus.call(tool, arguments).await,
            }
        })
    }

    fn invoke(
        &self,
        query: Asked,
        filters: Keywords,
        idempotent: bool,
        any_match: bool,
    ) -> PyResult<Call> {
        Ok(Call::new(self.owned()?, self.compile(query, filters)?, idempotent, any_match))
    }

    fn url(&self, query: Asked, filters: Keywords, balance: Option<&str>) -> PyResult<String> {
        let balance = balance.map(str::parse).transpose().map_err(bad_query)?;
        Ok(Route::from(self.compile(query, filters)?).balance(balance.unwrap_or_default()).url())
    }

    fn send(&self, head: Head<'_>, body: &Bound<'_, PyAny>) -> PyResult<Job> {
        transport::send(self.locus.get()?.router(), head, body)
    }

    /// A skill from before a fork describes the parent's calls, so a report of it changes nothing.
    fn report(&self, skill: Asked, outcome: &str) -> PyResult<()> {
        let locus = self.locus.get()?;
        let outcome = self::outcome(outcome)?;
        if let Ok(own) = skill.cast::<NativeSkill>() {
            let _entered = runtime(skill.py())?.enter();
            locus.report(&own.get().skill, outcome);
        }
        Ok(())
    }

    fn fan_out(
        &self,
        queries: Asked,
        filters: Keywords,
        deadline: Option<f64>,
        resolving: bool,
    ) -> PyResult<Stream> {
        let each = queries.try_iter()?.map(|query| self.compile(&query?, filters));
        let mut fan_out = self.locus.get()?.fan_out(each.collect::<PyResult<Vec<Query>>>()?);
        if let Some(seconds) = deadline {
            fan_out = fan_out.deadline(settings::seconds(seconds).map_err(bad_query)?);
        }
        if resolving {
            self.run(queries.py(), fan_out.resolving())
        } else {
            self.run(queries.py(), fan_out)
        }
    }

    fn checked_addrs(&self, py: Python<'_>, url: String) -> PyResult<Job> {
        let locus = self.owned()?;
        Job::eager(py, async move { locus.checked_addrs(&Endpoint::new(url)).await.map(Each) })
    }

    fn check(&self, py: Python<'_>, target: &str) -> PyResult<Job> {
        let locus = self.owned()?;
        let target = self::target(&locus, target)?;
        Job::spawned(py, async move { locus.check(&target).await })
    }

    fn skills(&self, all_scopes: bool) -> PyResult<Skills> {
        Ok(Skills::new(self.owned()?, all_scopes))
    }

    fn pins(&self, py: Python<'_>) -> PyResult<Job> {
        let locus = self.owned()?;
        Job::spawned(py, async move { locus.pins().list().await.map(Each) })
    }

    fn accept_pins(&self, py: Python<'_>, target: &str) -> PyResult<Job> {
        let locus = self.owned()?;
        let target = self::target(&locus, target)?;
        Job::spawned(py, async move { locus.pins().accept(&target).await.map(Each) })
    }

    fn events(&self) -> PyResult<Stream> {
        Ok(Stream::new(self.locus.get()?.events(), self.closed.get()?.child_token()))
    }

    fn stats(&self, py: Python<'_>) -> Object {
        let locus = self.locus.get()?;
        // Without the GIL a fork could come, and only a started runtime has the child abandon our locks.
        runtime(py)?;
        py.detach(|| locus.stats()).to_python(py)
    }

    fn maintain(&self, py: Python<'_>) -> PyResult<Job> {
        let locus = self.owned()?;
        Job::spawned(py, async move { locus.maintain().await })
    }

    fn flush(&self, py: Python<'_>) -> PyResult<Job> {
        let locus = self.owned()?;
        Job::spawned(py, async move { locus.flush().await })
    }

    fn has_store(&self) -> PyResult<bool> {
        Ok(self.locus.get()?.has_store())
    }

    fn shutdown(&self, py: Python<'_>) -> PyResult<Job> {
        let locus = self.owned()?;
        Job::spawned(py, async move { locus.shutdown().await })
    }

    fn end_streams(&self) -> PyResult<()> {
        self.closed.get().map(CancellationToken::cancel)
    }
}
