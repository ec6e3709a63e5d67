//! How an answer is printed, and how it ends a command.

use std::io;

pub(crate) use agent_locus::json::{Answer, Basis, Listed, Raw};

use super::{Format, json, prose};
use crate::status::Status;

pub(crate) trait Present {
    fn status(&self) -> Status;
    fn print(&self, format: Format) -> io::Result<()>;
}

impl Present for Answer {
    fn status(&self) -> Status {
        match self.agents.is_empty() && !self.conclusive {
            true => Status::Failure,
            false => Status::matched(!self.agents.is_empty()),
        }
    }

    fn print(&self, format: Format) -> io::Result<()> {
        match format {
            Format::Text => prose::print(self),
            Format::Json => json::print(self),
        }
    }
}
