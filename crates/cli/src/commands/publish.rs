//! `locus publish` and `locus keygen`

use std::path::Path;

use agent_locus::{Clock as _, SystemClock, printable};
use agent_locus_publish::{Manifest, Publication, generate_key};
use anyhow::Result;
use serde_json::json;

use crate::args::{Publish, Setup};
use crate::output::log::{self, Detail};
use crate::output::{Format, json, terminal};
use crate::status::Status;

pub(super) fn run(args: &Publish, setup: &Setup, format: Format) -> Result<Status> {
    log::start(Detail::Warnings);
    let mut manifest = Manifest::read(&args.manifest)?;
    let locus = setup.builder()?.no_store().build()?;
    super::block_on(async {
        if args.probe {
            manifest.probe(locus.network()).await?;
        }
        let publication = Publication::write(&manifest, &args.out, SystemClock.now())?;
        let mut notes = publication.notes().to_vec();
        let mut script = None;
        if args.nsupdate {
            let update = publication.update(locus.network().transport()).await?;
            notes.extend(update.notes);
            script = Some(update.script);
        }

        let changed: Vec<_> =
            publication.changed_files().iter().map(|it| it.to_string_lossy()).collect();
        if format == Format::Json {
            json::print(&json!({"changed": changed, "notes": notes, "nsupdate": script}))?;
            return Ok(Status::Success);
        }
        for note in notes {
            terminal::note(note);
        }
        match script.as_deref() {
            Some("") => terminal::note("the live records are up to date"),
            Some(script) => terminal::print(script.trim_end())?,
            None if changed.is_empty() => terminal::note("every file is up to date"),
            None => {
                for path in &changed {
                    terminal::print(&printable(path))?;
                }
            }
        }
        if !changed.is_empty() {
            terminal::note("serve the files under www before you change the records");
        }
        Ok(Status::Success)
    })
}

pub(super) fn keygen(file: &Path, format: Format) -> Result<Status> {
    let id = generate_key(file)?;
    let file = file.to_string_lossy();
    let text = format!("wrote the private key {id} to {}", printable(&file));
    format.print(&json!({"file": file, "kid": id}), text)?;
    Ok(Status::Success)
}
