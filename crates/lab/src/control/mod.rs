//! What both servers share: faults, holds, logs and stoppable tasks.

mod faults;
mod hold;
mod log;
mod tasks;

pub(crate) use faults::Faults;
pub use hold::Hold;
pub(crate) use hold::{Holds, Wait};
pub(crate) use log::Log;
pub(crate) use tasks::Tasks;
