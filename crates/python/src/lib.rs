//! The native half of the Python package `agent_locus`.
//!
//! No thread of ours ever takes the GIL. Python's threads poll [`job`]s, and are woken through a
//! [`mailbox`], so nothing here can deadlock with the interpreter or outlive it badly.
//!
//! A forked child loads a copy of this module: see [`process`]. Each copy has classes of its own, so
//! those that users name are written in Python, and [`records`] fills them in.

mod agent_objects;
mod call;
mod command;
mod errors;
mod handle;
mod job;
mod keywords;
mod logs;
mod mailbox;
mod parker;
mod process;
mod query;
mod records;
mod results;
mod secrets;
mod settings;
mod skills;
mod stream;
mod tools;
mod transport;

/// The native half of `agent_locus`. Nothing in it is public.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        call::{Call, judge_response},
        command::run_command,
        handle::Handle,
        job::{Bell, Job},
        logs::{log_fileno, take_logs},
        process::{after_fork_in_child, after_fork_in_parent, before_fork},
        query::NativeQuery,
        results::{NativeDiscovery, NativeSkill},
        secrets::{SecretRequest, take_secret_requests},
        skills::Skills,
        stream::Stream,
        transport::{ResponseBody, Upload},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("ROUTE_HOST", agent_locus::router::HOST)?;
        module.add("SETTINGS", crate::settings::table())?;
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
