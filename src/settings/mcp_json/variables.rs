//! The `${...}` variables of all the clients. Their syntaxes do not clash, so any file may use any.

use std::cell::RefCell;
use std::collections::HashMap;
use std::env;
use std::path::{self, MAIN_SEPARATOR_STR, Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use super::server::{table, text};
use crate::settings::value;

#[derive(Clone)]
pub(super) struct Variables {
    workspace: PathBuf,
    /// What an entry gives its program in `envFile`, and over that in `env`.
    own: HashMap<String, Result<String, String>>,
    /// Shared with the variables of each entry.
    files_read: Rc<RefCell<Vec<PathBuf>>>,
}

impl Variables {
    pub(super) fn for_file(file: &Path) -> Self {
        let file = path::absolute(file).unwrap_or_else(|_| file.into());
        let folder = file.parent().unwrap_or(&file);
        let workspace = if folder.ends_with(".vscode") || folder.ends_with(".cursor") {
            folder.parent().unwrap_or(folder).into()
        } else if file.ends_with(".mcp.json") {
            folder.into()
        } else {
            // The file is a user's own, and serves whichever project is open.
            env::current_dir().unwrap_or_else(|_| folder.into())
        };
        Self { workspace, own: HashMap::new(), files_read: Rc::default() }
    }

    /// The files that were asked for, whether they could be read or not.
    pub(super) fn files_read(self) -> Vec<PathBuf> {
        self.files_read.take()
    }

    /// The variables as the program of `entry` would see them.
    pub(super) fn within(&self, entry: &Value) -> Result<Self, String> {
        let mut own = HashMap::new();
        if let Some(file) = text(entry, "envFile")? {
            let text = self.read(&self.expand(file)?)?;
            for (name, value) in text.split(['\n', '\r']).filter_map(assignment) {
                own.insert(name.to_owned(), Ok(value.to_owned()));
            }
        }
        for (name, value) in table(entry, "env")? {
            // One that cannot be expanded matters only if it is used.
            own.insert(name, self.expand(&value));
        }
        Ok(Self { own, ..self.clone() })
    }

    /// `text` with each `${...}` replaced. What takes its place is not expanded again.
    pub(super) fn expand(&self, text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${")
            && let Some((variable, after)) = after.split_once('}')
        {
            expanded += before;
            expanded += &self.value_of(variable)?;
            rest = after;
        }
        Ok(expanded + rest)
    }

    fn value_of(&self, variable: &str) -> Result<String, String> {
        if variable.contains("${") {
            return Err("it has a variable within a variable".into());
        }
        let as_text = |path: &Path| path.to_string_lossy().into_owned();
        match variable.split_once(':') {
            Some(("file", path)) => Ok(self.read(path)?.trim().to_owned()),
            Some(("env", name)) => match name.split_once(":-") {
                Some((name, default)) => Ok(from_process(name).unwrap_or_else(|_| default.into())),
                None => from_process(name),
            },
            Some(("input", id)) => Err(format!(
                "it needs the input \"{id}\", which only VS Code can prompt for; \
                 write ${{env:NAME}} in its place"
            )),
            Some((name, rest)) => match rest.strip_prefix('-') {
                Some(default) => Ok(self.named(name).unwrap_or_else(|_| default.into())),
                None => Err(format!("only its client can expand ${{{name}:...}}")),
            },
            None => match variable {
                "workspaceFolder" | "workspaceRoot" => Ok(as_text(&self.workspace)),
                "workspaceFolderBasename" => {
                    Ok(as_text(self.workspace.file_name().unwrap_or_default().as_ref()))
                }
                "userHome" => Ok(as_text(&home()?)),
                "pathSeparator" | "/" => Ok(MAIN_SEPARATOR_STR.into()),
                name => self.named(name),
            },
        }
    }

    fn named(&self, name: &str) -> Result<String, String> {
        self.own.get(name).cloned().unwrap_or_else(|| from_process(name))
    }

    /// The text of a file that an entry names.
    pub(super) fn read(&self, path: &str) -> Result<String, String> {
        let path = match Path::new(path).strip_prefix("~") {
            Ok(rest) => home()?.join(rest),
            Err(_) => self.workspace.join(path),
        };
        self.files_read.borrow_mut().push(path.clone());
        // A device or a pipe might never end.
        if path.metadata().is_ok_and(|it| !it.is_file()) {
            return Err(format!("{} is not a regular file", path.display()));
        }
        let bytes = value::read(&path).map_err(|error| error.to_string())?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }
}

fn from_process(name: &str) -> Result<String, String> {
    env::var(name).map_err(|error| match error {
        env::VarError::NotPresent => format!("the variable {name} is not set"),
        env::VarError::NotUnicode(_) => format!("the variable {name} is not UTF-8"),
    })
}

fn home() -> Result<PathBuf, String> {
    env::home_dir().ok_or_else(|| "the home folder is not known".into())
}

/// A line of an `envFile`. The clients allow spaces in a bare value and leave `$` alone, which the
/// dotenv crates do not.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=')?;
    let name = name.trim().trim_start_matches("export ").trim_start();
    let value = value.trim();
    let quoted =
        ['"', '\'', '`'].into_iter().find_map(|quote| value.strip_prefix(quote)?.split_once(quote));
    let (value, _) = quoted.or_else(|| value.split_once('#')).unwrap_or((value, ""));
    Some((name, value.trim_end()))
}
