//! The RFC 2136 changes that take a domain's live records to the published ones.

use std::collections::BTreeSet;

use agent_locus_core::{Problem, ProblemKind};
use agent_locus_net::dns::{Flags, Txt, Upstream};
use agent_locus_net::jose::Signature;
use agent_locus_net::{Transport, internal};
use agent_locus_search::support::dns_aid::{SIG, index};
use agent_locus_search::support::has_aid_key;
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use hickory_resolver::proto::op::{Message, Query, ResponseCode};
use hickory_resolver::proto::rr::rdata::svcb::SvcParamValue;
use hickory_resolver::proto::rr::{Name, RData, Record, RecordType};

use crate::Error;
use crate::records::Records;
use crate::records::service::ServiceRecord;
use crate::records::text::{Quoted, TextKind};

const QUESTIONS_AT_ONCE: usize = 64;
/// An update has to fit in one DNS message, where it takes about as much room as its text.
const MAX_UPDATE_BYTES: usize = 48 << 10;

/// Changes to a domain's records.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Update {
    /// The input for `nsupdate`. It is empty if the live records are right.
    pub script: String,
    /// What the publisher should know before it is applied.
    pub notes: Vec<String>,
}

impl Update {
    pub(crate) async fn against_live(
        records: &Records,
        transport: &Transport,
    ) -> Result<Self, Error> {
        let upstream = Upstream::new(transport);
        let mut changes = Changes { records, record_sets: Vec::new(), notes: Vec::new() };

        // An agent's records come before the index lists it, and go after the index has dropped it.
        let owners: Vec<_> =
            records.services.iter().flat_map(|it| it.first()).map(|it| it.owner.clone()).collect();
        let live = Live::at_each(&upstream, &owners, RecordType::SVCB).await?;
        for (wanted, live) in records.services.iter().zip(&live) {
            changes.set_services(wanted, live)?;
        }
        let mut withdrawn = BTreeSet::new();
        for kind in TextKind::ALL {
            let live = Live::at(&upstream, &kind.owner(&records.domain), RecordType::TXT).await?;
            changes.set_texts(kind, &live)?;
            if kind == TextKind::Index {
                let entries =
                    live.texts(kind).into_iter().filter_map(|it| index::entries(&it)).flatten();
                let names = entries.filter_map(|entry| index::entry(&entry).0);
                withdrawn.extend(names.map(|name| format!("{name}.{}", records.domain)));
            }
        }
        for owner in &owners {
            withdrawn.remove(owner);
        }
        for owner in withdrawn {
            changes.notes.push(format!(
                "{owner} is in the live index and not in the manifest, so it is withdrawn"
            ));
            changes.record_sets.push(format!("update delete {owner}. SVCB\n"));
        }
        Ok(changes.into_update())
    }
}

struct Changes<'a> {
    records: &'a Records,
    /// The commands for each record set, which are sent together so that it is never seen empty.
    record_sets: Vec<String>,
    notes: Vec<String>,
}

impl Changes<'_> {
    fn set_services(&mut self, wanted: &[ServiceRecord], live: &Live) -> Result<(), Error> {
        let is_signed = |record: &Record| match &record.data {
            RData::SVCB(data) => data.svc_params.iter().any(|(key, _)| u16::from(*key) == SIG),
            _ => false,
        };
        if live.records.iter().any(is_signed)
            && wanted.iter().any(|it| !it.params.contains_key(&SIG))
        {
            return Err(downgrade(&live.owner, "a signature", "key"));
        }
        let is_listed = |id: &String| self.records.key_ids.contains(id);
        if !live.records.iter().filter_map(signing_key_id).all(|id| is_listed(&id)) {
            self.notes.push(format!(
                "{} is signed with a key that the new key set lacks, so clients that hold its live \
                 record cannot verify it; publish into the folder of the last run",
                live.owner
            ));
        }
        let mut is_right = live.has_ttl(self.records.ttl) && live.records.len() == wanted.len();
        for record in wanted {
            let data = RData::SVCB(record.to_svcb()?);
            is_right &= live.records.iter().any(|it| it.data == data);
        }
        if !is_right {
            let delete = format!("update delete {}. SVCB\n", live.owner);
            let adds =
                wanted.iter().map(|it| format!("update add {}\n", self.records.service_line(it)));
            self.push(live, delete + &adds.collect::<String>());
        }
        Ok(())
    }

    /// Records of other kinds at the same name are left alone.
    fn set_texts(&mut self, kind: TextKind, live: &Live) -> Result<(), Error> {
        let wanted: Vec<_> =
            self.records.texts.iter().filter(|it| it.0 == kind).map(|it| &it.1).collect();
        let present = live.texts(kind);
        let has_key = |text: &Txt| has_aid_key(&text.joined());
        if present.iter().any(has_key) && !wanted.iter().copied().any(has_key) {
            return Err(downgrade(&live.owner, "a key", "aid_key"));
        }
        let has_ttl = live.has_ttl(self.records.ttl);
        let mut commands = String::new();
        for text in present.iter().filter(|it| !wanted.iter().any(|wanted| wanted.0 == it.0)) {
            commands += &format!("update delete {}. TXT {}\n", live.owner, Quoted(text));
        }
        for text in
            wanted.iter().filter(|it| !has_ttl || !present.iter().any(|live| live.0 == it.0))
        {
            commands += &format!("update add {}\n", self.records.text_line(kind, text));
        }
        if !commands.is_empty() {
            self.push(live, commands);
        }
        Ok(())
    }

    fn push(&mut self, live: &Live, commands: String) {
        if live.is_alias {
            self.notes.push(format!(
                "{} is an alias (CNAME). No record can be added beside one, and if it comes from a \
                 wildcard, the new record will hide it",
                live.owner
            ));
        }
        self.record_sets.push(commands);
    }

    fn into_update(self) -> Update {
        let mut script = String::new();
        let mut unsent = 0;
        for commands in &self.record_sets {
            if unsent > 0 && unsent + commands.len() > MAX_UPDATE_BYTES {
                script += "send\n";
                unsent = 0;
            }
            script += commands;
            unsent += commands.len();
        }
        if unsent > 0 {
            script += "send\n";
        }
        Update { script, notes: self.notes }
    }
}

fn signing_key_id(record: &Record) -> Option<String> {
    let RData::SVCB(data) = &record.data else { return None };
    let (_, value) = data.svc_params.iter().find(|(key, _)| u16::from(*key) == SIG)?;
    let SvcParamValue::Unknown(jws) = value else { return None };
    let (signature, _) = Signature::compact(str::from_utf8(&jws.0).ok()?)?;
    signature.key_id.map(Into::into)
}

fn downgrade(owner: &str, what: &str, setting: &str) -> Error {
    Error::Unsafe(format!(
        "{owner} has {what}, and clients that have seen it would refuse the new record; set `{setting}` \
         in the manifest, or delete the live record first"
    ))
}

/// The records of one name and type, as they are served now.
struct Live {
    owner: String,
    records: Vec<Record>,
    is_alias: bool,
    is_authoritative: bool,
}

impl Live {
    async fn at_each(
        upstream: &Upstream,
        owners: &[String],
        record_type: RecordType,
    ) -> Result<Vec<Self>, Problem> {
        let asking: Vec<_> =
            owners.iter().map(|owner| Self::at(upstream, owner, record_type)).collect();
        stream::iter(asking).buffered(QUESTIONS_AT_ONCE).try_collect().await
    }

    async fn at(
        upstream: &Upstream,
        owner: &str,
        record_type: RecordType,
    ) -> Result<Self, Problem> {
        let about = |problem: Problem| problem.about(format_args!("{record_type} {owner}"));
        let failed = |why: String| about(Problem::new(ProblemKind::Dns, why));
        let name = Name::from_ascii(format!("{owner}.")).map_err(internal)?;
        let query = Query::query(name.clone(), record_type);
        let bytes = upstream.ask(&query, Flags::default(), None).await.map_err(about)?;
        let reply = Message::from_vec(&bytes).map_err(|error| failed(error.to_string()))?;
        if !matches!(reply.response_code, ResponseCode::NoError | ResponseCode::NXDomain) {
            return Err(failed(format!("the server answered \"{}\"", reply.response_code)));
        }
        if !reply.authoritative && !reply.recursion_available {
            return Err(failed("the server is not its authority, and does not recurse".into()));
        }
        let is_authoritative = reply.authoritative;
        let (records, others): (Vec<_>, Vec<_>) = (reply.answers.into_iter())
            .filter(|record| record.name == name)
            .partition(|record| record.record_type() == record_type);
        let is_alias = others.iter().any(|record| record.record_type() == RecordType::CNAME);
        Ok(Self { owner: owner.into(), records, is_alias, is_authoritative })
    }

    fn texts(&self, kind: TextKind) -> Vec<Txt> {
        let text = |record: &Record| match &record.data {
            RData::TXT(text) => Some(Txt::from(text.clone())),
            _ => None,
        };
        self.records.iter().filter_map(text).filter(|text| kind.has(text)).collect()
    }

    /// A cache counts TTLs down, so there only one that is too long shows.
    fn has_ttl(&self, ttl: u32) -> bool {
        self.records.iter().all(|it| it.ttl == ttl || (it.ttl < ttl && !self.is_authoritative))
    }
}
