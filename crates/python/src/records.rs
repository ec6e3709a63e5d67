//! The library's values as the dataclasses in `_records.py`.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use agent_locus::{
    Agent, Branch, Change, Checkup, Choice, Disagreement, Document, Endpoint, EndpointHealth,
    Error, Event, Hit, Hits, Imported, OAuthDetails, Pin, Problem, SkillInfo, Stats, Timestamp,
    Trust, Verification,
};
use pyo3::IntoPyObjectExt as _;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyTuple};

use crate::errors::exception;

pub(crate) type Object = PyResult<Py<PyAny>>;

/// `IntoPyObject`, for types of other crates.
pub(crate) trait ToPython {
    fn to_python(self, py: Python<'_>) -> Object;
}

pub(crate) fn class<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    static RECORDS: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let records =
        RECORDS.get_or_try_init(py, || py.import("agent_locus._records").map(Bound::unbind))?;
    records.bind(py).getattr(name)
}

macro_rules! record {
    ($py:ident, $class:ident { $($field:ident: $value:expr),* $(,)? }) => {{
        let fields = pyo3::types::PyDict::new($py);
        $(fields.set_item(pyo3::intern!($py, stringify!($field)), $value.to_python($py)?)?;)*
        $crate::records::class($py, stringify!($class))?.call((), Some(&fields)).map(Bound::unbind)
    }};
}

pub(crate) use record;

macro_rules! as_it_is {
    ($($type:ty),*) => {$(
        impl ToPython for $type {
            fn to_python(self, py: Python<'_>) -> Object {
                self.into_py_any(py)
            }
        }
    )*};
}

as_it_is!(bool, u16, u32, u64, usize, f32, f64, &str, String, Vec<u8>, Py<PyAny>);
as_it_is!(BTreeMap<String, usize>, BTreeMap<String, u64>, BTreeMap<(String, &str), u64>);

/// Items as a tuple.
pub(crate) struct Each<I>(pub(crate) I);

impl<I: IntoIterator<Item: ToPython>> ToPython for Each<I> {
    fn to_python(self, py: Python<'_>) -> Object {
        let items = self.0.into_iter().map(|item| item.to_python(py));
        PyTuple::new(py, items.collect::<PyResult<Vec<_>>>()?)?.into_py_any(py)
    }
}

pub(crate) fn texts<T: ToString>(items: &[T]) -> Each<impl Iterator<Item = String>> {
    Each(items.iter().map(T::to_string))
}

fn text(item: Option<impl ToString>) -> Option<String> {
    item.map(|item| item.to_string())
}

impl ToPython for () {
    fn to_python(self, py: Python<'_>) -> Object {
        Ok(py.None())
    }
}

impl<T: ToPython> ToPython for Option<T> {
    fn to_python(self, py: Python<'_>) -> Object {
        self.map_or_else(|| Ok(py.None()), |value| value.to_python(py))
    }
}

impl<T: ToPython> ToPython for Result<T, Error> {
    fn to_python(self, py: Python<'_>) -> Object {
        self.map_err(|error| exception(py, error))?.to_python(py)
    }
}

impl<T: ToPython> ToPython for PyResult<T> {
    fn to_python(self, py: Python<'_>) -> Object {
        self?.to_python(py)
    }
}

impl ToPython for Timestamp {
    fn to_python(self, py: Python<'_>) -> Object {
        Duration::from_millis(self.as_millis()).to_python(py)
    }
}

impl ToPython for Duration {
    fn to_python(self, py: Python<'_>) -> Object {
        self.as_secs_f64().to_python(py)
    }
}

impl ToPython for SocketAddr {
    fn to_python(self, py: Python<'_>) -> Object {
        (self.ip().to_string(), self.port()).into_py_any(py)
    }
}

impl ToPython for &Problem {
    fn to_python(self, py: Python<'_>) -> Object {
        record!(
            py,
            Problem {
                source: self.source.as_str(),
                kind: self.kind.to_string(),
                message: self.message.as_str(),
            }
        )
    }
}

impl ToPython for &Endpoint {
    fn to_python(self, py: Python<'_>) -> Object {
        record!(
            py,
            Endpoint {
                url: self.url.as_str(),
                binding: text(self.binding.as_ref()),
                protocol_version: self.protocol_version.as_deref(),
                tenant: self.tenant.as_deref(),
                priority: self.priority,
            }
        )
    }
}

impl ToPython for Trust {
    fn to_python(self, py: Python<'_>) -> Object {
        record!(
            py,
            Trust {
                signed: self.signed,
                dnssec: self.dnssec,
                pinned: self.pinned,
                key_proven: self.key_proven,
                domain_bound: self.domain_bound,
                signature: text(self.signature),
            }
        )
    }
}

impl ToPython for &Document {
    fn to_python(self, py: Python<'_>) -> Object {
        let bytes = |bytes: &[u8]| PyBytes::new(py, bytes).into_any().unbind();
        record!(
            py,
            Document {
                url: self.url.as_str(),
                sha256: bytes(&self.sha256),
                body: self.body.as_deref().map(bytes),
            }
        )
    }
}

impl ToPython for &OAuthDetails {
    fn to_python(self, py: Python<'_>) -> Object {
        record!(
            py,
            OAuthDetails {
                issuer: self.issuer.as_deref(),
                token_endpoint: self.token_endpoint.as_deref(),
                scopes: texts(&self.scopes),
            }
        )
    }
}

impl ToPython for &Agent {
    fn to_python(self, py: Python<'_>) -> Object {
        let elsewhere = PyDict::new(py);
        for (capability, endpoints) in &self.capability_endpoints {
            elsewhere.set_item(capability.as_str(), Each(endpoints).to_python(py)?)?;
        }
        record!(
            py,
            Agent {
                id: self.id.to_string(),
                name: self.name.as_str(),
                protocol: self.protocol.as_str(),
                endpoints: Each(&self.endpoints),
                capability_endpoints: class(py, "ReadOnlyDict")?.call1((elsewhere,))?.unbind(),
                capabilities: texts(&self.capabilities),
                tags: texts(&self.tags),
                description: self.description.as_deref(),
                version: self.version.as_deref(),
                category: self.category.as_deref(),
                realm: self.realm.as_deref(),
                policy: self.policy.as_deref(),
                jurisdiction: self.jurisdiction.as_deref(),
                auth: texts(&self.auth),
                oauth: self.oauth.as_deref(),
                trust: self.trust,
                signer: self.signer.as_deref(),
                sources: texts(&self.sources),
                priority: self.priority,
                dialect: self.dialect.as_deref(),
                document: self.document.as_ref(),
            }
        )
    }
}

impl ToPython for &Arc<Agent> {
    fn to_python(self, py: Python<'_>) -> Object {
        self.as_ref().to_python(py)
    }
}

impl ToPython for Hit {
    fn to_python(self, py: Python<'_>) -> Object {
        record!(
            py,
            Hit {
                agent: self.agent,
                score: self.score,
                reason: self.reason,
                owner: self.owner,
                relevant: self.is_relevant,
                tool: self.tool.as_deref(),
            }
        )
    }
}

impl ToPython for Hits {
    fn to_python(self, py: Python<'_>) -> Object {
        record!(
            py,
            Hits {
                hits: Each(self.hits),
                problems: Each(&self.problems),
                waited: self.waited,
                stale: self.stale,
                age: self.age,
                conclusive: self.conclusive,
            }
        )
    }
}

impl ToPython for Pin {
    fn to_python(self, py: Python<'_>) -> Object {
        record!(
            py,
            Pin {
                scope: self.scope.as_str(),
                target: self.target.to_string(),
                subject: self.subject.as_str(),
                pinned: self.pinned.to_string(),
                since: self.since,
                offered: text(self.offered),
            }
        )
    }
}

impl ToPython for SkillInfo {
    fn to_python(self, py: Python<'_>) -> Object {
        record!(
            py,
            SkillInfo {
                scope: self.view().scope.as_str(),
                query: self.query().clone(),
                agent: self.agent(),
                endpoint: self.endpoint(),
                standing: <&str>::from(self.standing()),
                failing_endpoints: Each(self.failing_endpoints()),
                choice: self.choice(),
                problem: self.problem(),
                stale: self.is_stale(),
                age: self.age(),
                checked_at: self.checked_at(),
                fresh_until: self.fresh_until(),
                usable_until: self.usable_until(),
                used_at: self.used_at(),
            }
        )
    }
}

impl ToPython for &EndpointHealth {
    fn to_python(self, py: Python<'_>) -> Object {
        record!(
            py,
            EndpointHealth {
                url: self.url.as_str(),
                outcome: self.outcome.to_string(),
                at: self.at,
                failures: self.failures,
                ejected_until: self.set_aside_until,
            }
        )
    }
}

impl ToPython for &Choice {
    fn to_python(self, py: Python<'_>) -> Object {
        let removed = self.removed.iter().map(|it| (it.filter.to_string(), it.agents));
        record!(
            py,
            Choice {
                at: self.at,
                matches: self.matches,
                runners_up: texts(&self.runners_up),
                removed: removed.collect::<BTreeMap<_, _>>(),
                problems: Each(self.problems.iter()),
                provisional: self.provisional,
            }
        )
    }
}

impl ToPython for Verification {
    fn to_python(self, py: Python<'_>) -> Object {
        let (after, error) = match self.after.transpose() {
            Ok(skill) => (skill, None),
            Err(error) => (None, Some(exception(py, error).into_value(py).into_any())),
        };
        record!(py, Verification { before: self.before, after: after, error: error })
    }
}

impl ToPython for Imported {
    fn to_python(self, py: Python<'_>) -> Object {
        record!(
            py,
            Imported {
                added: self.added,
                already_known: self.already_known,
                of_other_scopes: self.of_other_scopes,
                problems: Each(&self.problems),
            }
        )
    }
}

impl ToPython for Checkup {
    fn to_python(self, py: Python<'_>) -> Object {
        record!(
            py,
            Checkup {
                target: self.target.to_string(),
                agents: Each(&self.agents),
                problems: Each(&self.problems),
                disagreements: Each(&self.disagreements),
                clean: self.is_clean(),
            }
        )
    }
}

impl ToPython for &Disagreement {
    fn to_python(self, py: Python<'_>) -> Object {
        let claims = PyDict::new(py);
        for (source, values) in &self.claims {
            claims.set_item(source.as_str(), texts(values).to_python(py)?)?;
        }
        record!(
            py,
            Disagreement {
                agent: self.agent.as_str(),
                about: self.about,
                claims: claims.into_any().unbind(),
                summary: self.to_string(),
            }
        )
    }
}

impl<T: ToPython> ToPython for Branch<T> {
    fn to_python(self, py: Python<'_>) -> Object {
        let (value, error) = match self.result {
            Ok(value) => (Some(value), None),
            Err(error) => (None, Some(exception(py, error).into_value(py).into_any())),
        };
        record!(
            py,
            Branch {
                index: self.index,
                query: self.query,
                elapsed: self.elapsed,
                value: value,
                error: error,
            }
        )
    }
}

impl ToPython for Event {
    fn to_python(self, py: Python<'_>) -> Object {
        let (scope, query, agent, change) = match self {
            Self::Skill { scope, query, agent, change, .. } => (scope, query, agent, change),
            Self::ToolChanged { scope, target, agent, before, after, .. } => {
                return record!(
                    py,
                    ToolChanged {
                        scope: scope.as_str(),
                        target: target.to_string(),
                        agent: agent,
                        before: before.as_ref(),
                        after: after.as_ref(),
                    }
                );
            }
            Self::StoreTrouble(error) => {
                return record!(py, StoreTrouble { message: error.to_string() });
            }
            Self::Missed(count) => return record!(py, Missed { count: count }),
            _ => return record!(py, Missed { count: 1_u64 }),
        };
        let mut moved_from = Vec::new();
        let mut endpoint = None;
        let mut outcome = None;
        let mut former = None;
        let name = <&str>::from(&change);
        match change {
            Change::Moved { from, .. } => moved_from = from,
            Change::Suspect { endpoint: url, outcome: how } => {
                (endpoint, outcome) = (Some(url), Some(how));
            }
            Change::Recovered { endpoint: url } => endpoint = Some(url),
            Change::SessionRestored { from, to } => {
                moved_from = vec![agent_locus::Endpoint::new(from)];
                endpoint = Some(to);
            }
            Change::Replaced { former: agent } => former = Some(agent),
            _ => {}
        }
        record!(
            py,
            SkillEvent {
                change: name,
                scope: scope.as_str(),
                query: query,
                agent: agent,
                moved_from: Each(&moved_from),
                endpoint: endpoint,
                outcome: text(outcome),
                former: former.as_ref(),
            }
        )
    }
}

impl ToPython for Stats {
    fn to_python(self, py: Python<'_>) -> Object {
        fn labelled(counts: BTreeMap<impl ToString, u64>) -> BTreeMap<String, u64> {
            counts.into_iter().map(|(label, count)| (label.to_string(), count)).collect()
        }
        let walks = self.walks.into_iter().map(|((id, result), n)| ((id.to_string(), result), n));
        record!(
            py,
            Stats {
                answers: labelled(self.answers),
                stale_answers: self.stale_answers,
                walks: walks.collect::<BTreeMap<_, _>>(),
                outcomes: labelled(self.outcomes),
                refusals: self.refusals,
                checks: self.checks,
                rediscoveries: self.rediscoveries,
                warm_evictions: self.warm_evictions,
                hot_evictions: self.hot_evictions,
                warm_targets: self.warm_targets,
                warm_bytes: self.warm_bytes,
                skills: self.skills,
                unhealthy_skills: self.unhealthy_skills,
                hot_bytes: self.hot_bytes,
                oldest_stale_age: self.oldest_stale_age,
                store_trouble: text(self.store.trouble),
                store_errors: self.store.errors,
                waiting_writes: self.store.waiting_writes,
                dropped_writes: self.store.dropped_writes,
            }
        )
    }
}
