//! The output folder. What an earlier run left there is all the state that publishing has.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Error;
use crate::documents::Place;

const ZONE_FILE: &str = "records.zone";

pub(crate) struct Folder(pub(crate) PathBuf);

impl Folder {
    /// Whether `file` is somewhere in it, whatever links lead to either.
    pub(crate) fn holds(&self, file: &Path) -> bool {
        let Ok(folder) = self.0.canonicalize() else { return false };
        // The file itself may be a link from within the folder.
        let places = [file.canonicalize(), file.with_file_name(".").canonicalize()];
        places.into_iter().flatten().any(|place| place.starts_with(&folder))
    }

    pub(crate) fn zone_path(&self) -> PathBuf {
        self.0.join(ZONE_FILE)
    }

    pub(crate) fn path_of(&self, place: &Place) -> PathBuf {
        self.0.join("www").join(&place.host).join(&place.path)
    }

    /// The JSON at `place`, or null if there is no such file.
    pub(crate) fn json_at(&self, place: &Place) -> Result<Value, Error> {
        let path = self.path_of(place);
        let Some(bytes) = read(&path)? else { return Ok(Value::Null) };
        serde_json::from_str(&agent_locus_net::parse::decode(&bytes))
            .map_err(|error| Error::File { path, cause: error.into() })
    }
}

/// `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::File { path: path.into(), cause }),
    }
}

/// Replaces the file in one step, since a web server may be reading it. False if it had these bytes.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<bool, Error> {
    if read(path)?.is_some_and(|earlier| earlier == bytes) {
        return Ok(false);
    }
    let temporary = path.with_added_extension("tmp");
    fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| fs::write(&temporary, bytes))
        .and_then(|()| fs::rename(&temporary, path))
        .map_err(Error::file(path))?;
    Ok(true)
}
