//! Everything that a manifest publishes, before any of it is written.

use std::collections::HashSet;
use std::path::PathBuf;

use agent_locus_core::{Protocol, Timestamp};
use agent_locus_search::support::dns_aid::SIG;
use url::Url;

use crate::documents::{self, CATALOGS, Document, KEY_SET, Place};
use crate::folder::Folder;
use crate::manifest::Entry;
use crate::records::text::{self, TextKind};
use crate::records::{self, Records};
use crate::signer::Signer;
use crate::{Error, Manifest, keys};

/// As much as the dns-aid SDK reads.
const MAX_DESCRIPTOR_BYTES: usize = 256_000;
/// A record set has to fit in one DNS message, with its name and any DNSSEC signature.
const MAX_RECORD_SET_BYTES: usize = 60_000;
const RECORD_OVERHEAD_BYTES: usize = 20;
/// BIND refuses more than 100 records of one name and type, and the name may have others.
const MAX_MCP_RECORDS: usize = 90;

pub(crate) struct Draft<'a> {
    manifest: &'a Manifest,
    folder: &'a Folder,
    signer: Option<Signer<'a>>,
    pub(crate) records: Records,
    /// Each comes after those that it names.
    pub(crate) documents: Vec<Document>,
    /// The protocols whose well-known card has been taken by an agent.
    has_first_card: HashSet<Protocol>,
    pub(crate) notes: Vec<String>,
}

impl<'a> Draft<'a> {
    pub(crate) fn of(
        manifest: &'a Manifest,
        folder: &'a Folder,
        earlier_zone: &'a str,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let domain = manifest.domain.clone();
        let key_url = Place::new(&domain, KEY_SET).url();
        let mut draft = Self {
            manifest,
            folder,
            signer: manifest
                .key
                .as_ref()
                .map(|it| Signer::new(&it.key, key_url, earlier_zone, now)),
            records: Records {
                domain,
                ttl: manifest.ttl,
                services: Vec::new(),
                texts: Vec::new(),
                key_ids: Vec::new(),
            },
            documents: Vec::new(),
            has_first_card: HashSet::new(),
            notes: Vec::new(),
        };
        draft.add_keys(now)?;
        for entry in &manifest.entries {
            draft.add_agent(entry)?;
        }
        draft.add_lists()?;
        Ok(draft)
    }

    fn add_keys(&mut self, now: Timestamp) -> Result<(), Error> {
        let domain = &self.manifest.domain;
        let current: Vec<_> = self.manifest.keys().map(|file| &file.key).collect();
        if current.is_empty() {
            return Ok(());
        }
        let place = Place::new(domain, KEY_SET);
        let earlier = self.folder.json_at(&place)?;
        if self.manifest.key.as_ref().is_some_and(|file| keys::is_unannounced(&file.key, &earlier))
        {
            self.notes.push(
                "this key is new to clients, and for up to an hour some may fail to verify what it signs; \
                 to avoid that, publish it as next_key an hour before it becomes the key"
                    .into(),
            );
        }
        let key_set = keys::key_set(&current, &earlier, now);
        self.records.key_ids = keys::ids_in(&key_set);
        self.documents.push(Document::new(place, &key_set));
        self.documents.push(Document::new(Place::of_record_keys(domain), &key_set));
        Ok(())
    }

    fn add_agent(&mut self, entry: &Entry) -> Result<(), Error> {
        let Manifest { domain, source, .. } = self.manifest;
        let agent = &entry.agent;
        let mut card = documents::card_of(entry, domain, &mut self.notes)
            .map_err(|reason| source.mistake_at(entry.offset, reason))?;
        let owner = format!("{}.{domain}", agent.name);
        if entry.urls().iter().any(|url| url.host_str() == Some(&owner)) {
            self.notes.push(format!(
                "{owner} gets an SVCB record, so it needs addresses of its own: it cannot be a CNAME, \
                 and a wildcard will no longer cover it"
            ));
        }

        let mut services = Vec::new();
        for endpoint in entry.urls() {
            let descriptor = documents::descriptor(domain, agent, &card, &endpoint);
            if descriptor.bytes.len() > MAX_DESCRIPTOR_BYTES {
                let reason = "its capabilities take more than the 256,000 bytes that clients read";
                return Err(source.mistake_at(entry.offset, reason));
            }
            let mut record = records::service(domain, agent, &endpoint, &descriptor);
            if let Some(signer) = &self.signer {
                record.params.insert(SIG, signer.sign_record(&record)?);
            }
            services.push(record);
            self.documents.push(descriptor);
        }
        self.records.services.push(services);

        let place = Place::of_card(domain, &agent.name, &agent.protocol);
        if let Some(signer) = self.signer.as_ref().filter(|_| agent.protocol == Protocol::A2a) {
            signer.sign_card(&mut card, &self.folder.json_at(&place).unwrap_or_default())?;
        }
        self.documents.push(Document::new(place, &card));
        if self.has_first_card.insert(agent.protocol.clone()) {
            for place in Place::of_first_card(domain, &agent.protocol) {
                self.documents.push(Document::new(place, &card));
            }
        }
        Ok(())
    }

    /// The catalog and the TXT records.
    fn add_lists(&mut self) -> Result<(), Error> {
        let Manifest { domain, entries, aid_key, source, .. } = self.manifest;
        let agents = || entries.iter().map(|entry| &entry.agent);
        let catalog = documents::catalog(domain, agents());
        self.documents
            .extend(CATALOGS.map(|path| Document::new(Place::new(domain, path), &catalog)));

        let index = text::index_of(agents());
        if index.joined().len() > MAX_RECORD_SET_BYTES {
            return Err(source.mistake_at(0, "the agents' names do not fit in one DNS message"));
        }
        if let [first, _, ..] = &index.0[..] {
            let read = first.split(|byte| *byte == b',').count();
            self.notes
                .push(format!("the dns-aid SDK reads only the first {read} agents of the index"));
        }
        self.records.texts.push((TextKind::Index, index));

        if let Some(entry) = entries.first() {
            let agent = &entry.agent;
            let card = || Place::of_card(domain, &agent.name, &agent.protocol).url();
            let uri = mcp_endpoint(entry).map_or_else(card, Into::into);
            self.records.texts.push((TextKind::Aid, text::aid(agent, &uri, aid_key.as_deref())));
        }
        self.add_mcp_records();
        Ok(())
    }

    /// Clients take each record for another server, so a replica gets none.
    fn add_mcp_records(&mut self) {
        let mut endpoints = HashSet::new();
        let mut bytes = 0;
        for entry in &self.manifest.entries {
            let Some(endpoint) = mcp_endpoint(entry).filter(|it| !endpoints.contains(it)) else {
                continue;
            };
            let record = text::mcp(&entry.agent, &endpoint);
            bytes += RECORD_OVERHEAD_BYTES + record.joined().len();
            if endpoints.len() == MAX_MCP_RECORDS || bytes > MAX_RECORD_SET_BYTES {
                self.notes.push(format!(
                    "only the first {} MCP servers have an _mcp record",
                    endpoints.len()
                ));
                return;
            }
            endpoints.insert(endpoint);
            self.records.texts.push((TextKind::Mcp, record));
        }
    }

    /// The cards of agents that an earlier run published and this one does not.
    pub(crate) fn withdrawn_cards(&self) -> Result<Vec<PathBuf>, Error> {
        let domain = &self.manifest.domain;
        let catalog = self.folder.json_at(&Place::new(domain, CATALOGS[0]))?;
        let mut kept: HashSet<_> =
            self.documents.iter().map(|it| self.folder.path_of(&it.place)).collect();
        let mut withdrawn = Vec::new();
        for (name, protocol) in documents::agents_in(&catalog, domain) {
            let mut places = Place::of_first_card(domain, &protocol);
            places.push(Place::of_card(domain, name, &protocol));
            let paths = places.iter().map(|place| self.folder.path_of(place));
            withdrawn.extend(paths.filter(|path| kept.insert(path.clone()) && path.exists()));
        }
        Ok(withdrawn)
    }
}

fn mcp_endpoint(entry: &Entry) -> Option<Url> {
    entry.urls().into_iter().next().filter(|_| entry.agent.protocol == Protocol::Mcp)
}
