//! Files that the user names.

pub(crate) mod challenges;
pub(crate) mod list;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// The bytes of `file`, where `-` is standard input.
pub(crate) fn read(file: &Path, limit_mib: u64) -> Result<Vec<u8>> {
    let limit = limit_mib << 20;
    let mut bytes = Vec::new();
    open(file)
        .and_then(|reader| reader.take(limit + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", name(file)))?;
    ensure!(bytes.len() as u64 <= limit, "{} is over the limit of {limit_mib} MiB", name(file));
    Ok(bytes)
}

/// The same as text, with line feeds for its line ends.
fn read_text(file: &Path, limit_mib: u64) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read(file, limit_mib)?).0.replace("\r\n", "\n"))
}

/// What to call `file` in a message.
pub(crate) fn name(file: &Path) -> String {
    if is_standard_input(file) { "standard input".into() } else { file.display().to_string() }
}

fn open(file: &Path) -> io::Result<Box<dyn Read>> {
    Ok(if is_standard_input(file) { Box::new(io::stdin()) } else { Box::new(File::open(file)?) })
}

fn is_standard_input(file: &Path) -> bool {
    file.as_os_str() == "-"
}
