//! The keys under which responses, faults and holds are filed: a host, then perhaps a path and query.

use url::{Position, Url};

use crate::{Error, dns};

pub(super) fn of_url(text: &str) -> Result<String, Error> {
    let invalid = || Error::InvalidUrl(text.to_owned());
    let url = Url::parse(text).map_err(|_| invalid())?;
    let host = url.host_str().ok_or_else(invalid)?.trim_end_matches('.');
    Ok(format!("{host}{}", &url[Position::BeforePath..Position::AfterQuery]))
}

pub(super) fn of_url_or_host(text: &str) -> Result<String, Error> {
    if text.contains('/') { of_url(text) } else { dns::normalise(text) }
}
