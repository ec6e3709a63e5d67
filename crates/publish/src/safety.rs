//! Refusing a run that would leak a key, overwrite someone's work, or take away what clients rely on.

use std::collections::HashSet;
use std::path::PathBuf;

use agent_locus_core::Domain;
use serde_json::Value;

use crate::documents::{self, CATALOGS, KEY_SET, Place};
use crate::folder::Folder;
use crate::records::text::TextKind;
use crate::{Error, Manifest};

pub(crate) fn check(manifest: &Manifest, folder: &Folder, earlier_zone: &str) -> Result<(), Error> {
    if let Some(key) = manifest.keys().find(|key| folder.holds(&key.path)) {
        return Err(Error::Unsafe(format!(
            "the private key {} is inside the output folder, which is meant to be published; move one of them",
            key.path.display()
        )));
    }
    check_overwrites_only_its_own(&manifest.domain, folder, earlier_zone)?;
    check_is_no_downgrade(manifest, folder, earlier_zone)?;
    check_keeps_capabilities(manifest, &folder.json_at(&Place::new(&manifest.domain, CATALOGS[0]))?)
}

fn check_overwrites_only_its_own(
    domain: &Domain,
    folder: &Folder,
    earlier_zone: &str,
) -> Result<(), Error> {
    let refuse = |path: PathBuf| {
        Err(Error::Unsafe(format!(
            "{} has entries that were not published for {domain}, and would be overwritten; choose another folder",
            path.display()
        )))
    };
    let text_owners = TextKind::ALL.map(|kind| format!("{}.", kind.owner(domain)));
    let descriptors = Place::new(domain, documents::AGENTS_FOLDER).url();
    let is_ours = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [] => true,
        [owner, _, _, "TXT", ..] => text_owners.iter().any(|it| it == owner),
        [_, _, _, "SVCB", ..] => line.contains(&descriptors),
        _ => line.starts_with(';'),
    };
    if !earlier_zone.lines().all(is_ours) {
        return refuse(folder.zone_path());
    }
    for place in CATALOGS.map(|path| Place::new(domain, path)) {
        let catalog = folder.json_at(&place)?;
        if documents::agents_in(&catalog, domain).len() < entries_of(&catalog).len() {
            return refuse(folder.path_of(&place));
        }
    }
    Ok(())
}

fn check_is_no_downgrade(
    manifest: &Manifest,
    folder: &Folder,
    earlier_zone: &str,
) -> Result<(), Error> {
    let key_set = folder.path_of(&Place::new(&manifest.domain, KEY_SET));
    if manifest.key.is_none() && key_set.exists() {
        return Err(Error::Unsafe(format!(
            "these agents were signed, and clients that have seen that refuse them unsigned; give the \
             manifest a key, or delete {} to publish them unsigned all the same",
            key_set.display()
        )));
    }
    let owner = TextKind::Aid.owner(&manifest.domain);
    let line = earlier_zone.lines().find(|line| line.starts_with(&format!("{owner}. ")));
    // The key is the record's last field, and may run on into another string.
    let text = line.unwrap_or_default().replace("\" \"", "");
    if let Some((_, key)) = text.trim_end().trim_end_matches('"').rsplit_once(";k=")
        && manifest.aid_key.as_deref() != Some(key)
    {
        return Err(Error::Unsafe(format!(
            "the AID record had the key {key}, and clients that have seen it refuse another key or none; \
             keep `aid_key`, or delete the line of {owner} from {} to change it all the same",
            folder.zone_path().display()
        )));
    }
    Ok(())
}

/// As when a run that probed the servers is followed by one that does not.
fn check_keeps_capabilities(manifest: &Manifest, earlier_catalog: &Value) -> Result<(), Error> {
    let capable = entries_of(earlier_catalog).iter().filter(|it| it["capabilities"].is_array());
    let capable: HashSet<_> = capable.filter_map(|it| it["displayName"].as_str()).collect();
    let mut lacking = manifest.entries.iter().filter(|entry| entry.lacks_capabilities());
    let Some(entry) = lacking.find(|entry| capable.contains(entry.agent.name.as_str())) else {
        return Ok(());
    };
    let reason = "this agent would lose the capabilities that it was published with; list them, \
                  probe its server, or write `capabilities = []`";
    Err(manifest.source.mistake_at(entry.offset, reason))
}

fn entries_of(catalog: &Value) -> &[Value] {
    catalog["entries"].as_array().map_or(&[], Vec::as_slice)
}
