//! The library's errors as the exceptions in `_errors.py`.

use std::fmt::Display;

use agent_locus::{Delivery, Error};
use pyo3::prelude::*;

use crate::records::ToPython as _;

pyo3::import_exception!(agent_locus._errors, CallError);
pyo3::import_exception!(agent_locus._errors, ClosedError);
pyo3::import_exception!(agent_locus._errors, DialError);
pyo3::import_exception!(agent_locus._errors, InconclusiveError);
pyo3::import_exception!(agent_locus._errors, InvalidArgumentsError);
pyo3::import_exception!(agent_locus._errors, LocusError);
pyo3::import_exception!(agent_locus._errors, NoMatchError);
pyo3::import_exception!(agent_locus._errors, QueryError);
pyo3::import_exception!(agent_locus._errors, SettingError);
pyo3::import_exception!(agent_locus._errors, StoreError);
pyo3::import_exception!(agent_locus._errors, TooManyScopesError);
pyo3::import_exception!(agent_locus._errors, ToolCallError);
pyo3::import_exception!(agent_locus._errors, UnknownToolError);

pub(crate) fn exception(py: Python<'_>, error: Error) -> PyErr {
    let message = error.to_string();
    let (raised, details) = match error {
        Error::NoMatch(found) => {
            (NoMatchError::new_err(message), vec![("discovery", found.to_python(py))])
        }
        Error::Inconclusive(found) => {
            (InconclusiveError::new_err(message), vec![("discovery", found.to_python(py))])
        }
        Error::Call { endpoint, attempts, failure, .. } => {
            let details = vec![
                ("endpoint", endpoint.to_python(py)),
                ("attempts", attempts.to_python(py)),
                ("outcome", failure.outcome.to_string().to_python(py)),
                ("not_sent", (failure.delivery == Delivery::NotSent).to_python(py)),
            ];
            (CallError::new_err(message), details)
        }
        Error::UnknownTool { conclusive, .. } => {
            (UnknownToolError::new_err(message), vec![("conclusive", conclusive.to_python(py))])
        }
        Error::InvalidArguments { field, .. } => {
            (InvalidArgumentsError::new_err(message), vec![("field", field.to_python(py))])
        }
        Error::ToolCall { delivery, .. } => {
            let not_sent = delivery == Delivery::NotSent;
            (ToolCallError::new_err(message), vec![("not_sent", not_sent.to_python(py))])
        }
        Error::Dial(problem) => {
            (DialError::new_err(message), vec![("problem", problem.to_python(py))])
        }
        Error::Target(_) | Error::NoTarget | Error::UnknownSource { .. } | Error::Hint(_) => {
            return bad_query(message);
        }
        Error::Allowance(_) | Error::Setting { .. } => return SettingError::new_err(message),
        Error::Store(_) => return StoreError::new_err(message),
        Error::ShutDown => return ClosedError::new_err(message),
        Error::TooManyScopes(_) => return TooManyScopesError::new_err(message),
        _ => return LocusError::new_err(message),
    };
    for (name, value) in details {
        if let Err(error) = value.and_then(|value| raised.value(py).setattr(name, value)) {
            return error;
        }
    }
    raised
}

pub(crate) fn bad_query(cause: impl Display) -> PyErr {
    QueryError::new_err(cause.to_string())
}

pub(crate) fn bad_setting(name: &str, cause: impl Display) -> PyErr {
    SettingError::new_err(format!("{name}: {cause}"))
}

pub(crate) fn begun_before_fork() -> PyErr {
    ClosedError::new_err("it was begun before a fork, and belongs to the parent process")
}

pub(crate) fn internal(cause: impl Display) -> PyErr {
    LocusError::new_err(format!("a fault in agent_locus: {cause}"))
}
