//! `openapi`: an API's description, from 2.0 to 3.2, in JSON or YAML.

mod arguments;
mod components;
pub(super) mod description;
pub(super) mod files;
pub(crate) mod operation;
pub(super) mod outline;
mod reference;
pub(crate) mod request;
mod schema;
mod servers;
pub(crate) mod syntax;
mod tools;

/// The specification suggests file names and no path, so these are guesses.
pub(super) const PATHS: &[&str] = &["/openapi.json", "/openapi.yaml", "/swagger.json"];
