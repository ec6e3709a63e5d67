//! One spelling for each DNS name.

use hickory_server::proto::rr::Name;

use crate::Error;

pub(super) fn parse(text: &str) -> Result<Name, Error> {
    let mut name = Name::from_ascii(text).map_err(|_| Error::InvalidName(text.to_owned()))?;
    name.set_fqdn(true);
    Ok(name.to_lowercase())
}

/// Lower case, without the final dot.
pub(super) fn spell(name: &Name) -> String {
    name.to_ascii().trim_end_matches('.').to_ascii_lowercase()
}

pub(crate) fn normalise(text: &str) -> Result<String, Error> {
    parse(text).map(|name| spell(&name))
}
