//! The private parsers, for the targets in `fuzz/`.

use crate::config::file::File;

/// Reads a configuration file without applying it.
pub fn config_file(bytes: &[u8], is_json: bool) -> Result<(), String> {
    File::parse(bytes, is_json).map(drop).map_err(|error| error.to_string())
}
