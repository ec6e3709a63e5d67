//! One reading of a governed list.

use std::collections::HashMap;

use agent_locus_core::{Problem, Target};

use super::entry::{Entry, Subject};
use super::formats;
use crate::feeds::Remarks;

pub(crate) struct Approvals {
    /// Approved entries, by their [`Subject`] as it is displayed.
    entries: HashMap<String, Vec<Entry>>,
    pub(super) remarks: Remarks,
}

impl Approvals {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        let mut entries: HashMap<_, Vec<Entry>> = HashMap::new();
        let (mut withheld, mut unreadable) = (Vec::new(), Vec::new());
        let mut remarks = Remarks::default();
        for row in formats::rows(bytes)? {
            match Entry::read(&row) {
                Ok(entry) if entry.is_approved => {
                    entries.entry(entry.subject.to_string()).or_default().push(entry)
                }
                Ok(entry) => withheld.push(entry),
                Err(problem) => {
                    remarks.skip(problem.about(format_args!("{} is skipped", row.place)));
                    unreadable.extend(Subject::read(&row));
                }
            }
        }
        if entries.is_empty() && withheld.is_empty() {
            remarks
                .problems()
                .next()
                .map_or(Ok(()), |first| Err(first.about("no entry can be read")))?;
        }
        // Where two entries disagree, the one that withholds approval wins. It also leaves a key
        // behind, which keeps a wildcard from covering that name.
        for veto in withheld {
            entries.entry(veto.subject.to_string()).or_default().retain(|entry| {
                let is_other_version =
                    veto.card_version.is_some() && veto.card_version != entry.card_version;
                let is_other_protocol = !veto.protocols.is_empty()
                    && !entry.protocols.is_empty()
                    && !veto.protocols.iter().any(|it| entry.protocols.contains(it));
                (is_other_version && entry.card_version.is_some()) || is_other_protocol
            });
        }
        // A misspelt revocation must not fall under a wildcard either.
        for subject in unreadable {
            entries.entry(subject.to_string()).or_default();
        }
        Ok(Self { entries, remarks })
    }

    /// The approved entries for `target`. The narrowest name on the list decides.
    pub(crate) fn of(&self, target: &Target) -> &[Entry] {
        let shown = target.to_string();
        let host = match target {
            Target::Url(_) => {
                url::Url::parse(&shown).ok().and_then(|url| url.host_str().map(Into::into))
            }
            _ => None,
        };
        let host: &String = host.as_ref().unwrap_or(&shown);
        let mut wildcards = host.match_indices('.').map(|(at, _)| format!("*{}", &host[at..]));
        let exact = self.entries.get(&shown).or_else(|| self.entries.get(host));
        exact
            .or_else(|| wildcards.find_map(|key| self.entries.get(&key)))
            .map_or(&[], Vec::as_slice)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().flatten()
    }
}
