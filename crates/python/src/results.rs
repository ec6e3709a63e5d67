//! Discoveries and skills, whose parts become objects only when they are read.

use std::collections::BTreeMap;

use agent_locus::{Discovery, Skill, printable};
use pyo3::IntoPyObjectExt as _;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::agent_objects::object_for;
use crate::process::is_abandoned;
use crate::records::{Each, Object, ToPython, class};

/// What the dataclass `Discovery` reads its fields from.
#[pyclass(frozen, name = "Discovery", module = "agent_locus._native")]
pub(crate) struct NativeDiscovery(Discovery);

impl ToPython for Discovery {
    fn to_python(self, py: Python<'_>) -> Object {
        static WRAP: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let wrap = WRAP.get_or_try_init(py, || class(py, "lazy_discovery").map(Bound::unbind))?;
        wrap.call1(py, (NativeDiscovery(self),))
    }
}

#[pymethods]
impl NativeDiscovery {
    #[getter]
    fn target(&self) -> String {
        self.0.target.to_string()
    }

    #[getter]
    fn tier(&self) -> &'static str {
        self.0.tier.into()
    }

    #[getter]
    fn agents(&self, py: Python<'_>) -> Object {
        Each(self.0.agents.iter().map(|agent| object_for(py, agent))).to_python(py)
    }

    #[getter]
    fn stale(&self) -> bool {
        self.0.stale
    }

    #[getter]
    fn age(&self) -> f64 {
        self.0.age.as_secs_f64()
    }

    #[getter]
    fn problems(&self, py: Python<'_>) -> Object {
        Each(&self.0.problems).to_python(py)
    }

    #[getter]
    fn removed(&self) -> BTreeMap<String, usize> {
        self.0.removed.iter().map(|it| (it.filter.to_string(), it.agents)).collect()
    }

    #[getter]
    fn tried(&self) -> BTreeMap<&str, &str> {
        self.0.tried.iter().map(|it| (it.source.as_str(), it.place.as_str())).collect()
    }

    #[getter]
    fn conclusive(&self) -> bool {
        self.0.conclusive
    }

    #[getter]
    fn summary(&self) -> String {
        self.0.to_string()
    }
}

/// The agent that was chosen for a query. See `agent_locus.Skill`.
#[pyclass(frozen, name = "Skill", module = "agent_locus._native")]
pub(crate) struct NativeSkill {
    pub(crate) skill: Skill,
    agent: PyOnceLock<Py<PyAny>>,
}

impl From<Skill> for NativeSkill {
    fn from(skill: Skill) -> Self {
        Self { skill, agent: PyOnceLock::new() }
    }
}

impl ToPython for Skill {
    fn to_python(self, py: Python<'_>) -> Object {
        NativeSkill::from(self).into_py_any(py)
    }
}

/// A child may read its parent's skill, but the last reference would reach into the parent's tables.
impl Drop for NativeSkill {
    fn drop(&mut self) {
        if is_abandoned() {
            std::mem::forget(self.skill.clone());
        }
    }
}

#[pymethods]
impl NativeSkill {
    #[getter]
    fn url(&self) -> &str {
        self.skill.url()
    }

    #[getter]
    fn endpoint(&self, py: Python<'_>) -> Object {
        self.skill.endpoint().to_python(py)
    }

    #[getter]
    fn agent(&self, py: Python<'_>) -> PyResult<&Py<PyAny>> {
        self.agent.get_or_try_init(py, || self.skill.agent().to_python(py))
    }

    #[getter]
    fn query(&self, py: Python<'_>) -> Object {
        self.skill.query().clone().to_python(py)
    }

    #[getter]
    fn tier(&self) -> &'static str {
        self.skill.tier().into()
    }

    #[getter]
    fn stale(&self) -> bool {
        self.skill.is_stale()
    }

    #[getter]
    fn age(&self) -> f64 {
        self.skill.age().as_secs_f64()
    }

    #[getter]
    fn standing(&self) -> &'static str {
        self.skill.standing().into()
    }

    #[getter]
    fn homographs(&self, py: Python<'_>) -> Object {
        Each(&self.skill.homographs()).to_python(py)
    }

    #[getter]
    fn problem(&self, py: Python<'_>) -> Object {
        self.skill.problem().to_python(py)
    }

    fn __repr__(&self) -> String {
        let name = printable(&self.skill.agent().name);
        let url = printable(self.url());
        format!("<Skill {name} at {url}: {}, {}>", self.tier(), self.standing())
    }
}
