//! The echo that a hop sends back.

use agent_locus_core::Echo;

use crate::{
    Error,
    frame::{self, Kind},
};

/// Writes an echo. Fails if it has more than 255 codes.
pub fn encode_echo(echo: &Echo) -> Result<Vec<u8>, Error> {
    frame::write(Kind::Echo, echo.applied_selectors.len(), &echo.applied_selectors)
}

/// Reads an echo, keeping its codes as sent: in order, with repeats and unknown ones.
pub fn decode_echo(option: &[u8]) -> Result<Echo, Error> {
    let mut applied_selectors = Vec::new();
    frame::read(Kind::Echo, option, |item| item.byte().map(|code| applied_selectors.push(code)))?;
    Ok(Echo { applied_selectors })
}
