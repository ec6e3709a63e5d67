//! Composes a reply: look up, narrow by the hint, shuffle, add addresses, sign.

use agent_locus_core::Timestamp;
use agent_locus_dns::support::service_target;
use hickory_server::proto::op::Query;
use hickory_server::proto::rr::{Name, Record, RecordType};

use super::{
    DnsQuery, HintMode,
    dnssec::Signing,
    hints,
    resolver_cache::ResolverCache,
    zone::{Answer, Zone},
};

pub(super) struct Reply {
    pub(super) answer: Answer,
    /// NSEC records, and the signatures of the authority section.
    pub(super) proofs: Vec<Record>,
    pub(super) additionals: Vec<Record>,
    pub(super) echo: Option<Vec<u8>>,
    pub(super) authoritative: bool,
    pub(super) authentic: bool,
}

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        let proofs = Vec::new();
        let additionals = Vec::new();
        Self { answer, proofs, additionals, echo: None, authoritative: false, authentic: false }
    }
}

#[derive(Default)]
pub(super) struct Resolver {
    pub(super) zone: Zone,
    pub(super) signing: Signing,
    pub(super) cache: Option<ResolverCache>,
    pub(super) hint_mode: HintMode,
    pub(super) shuffler: Option<fastrand::Rng>,
    pub(super) omits_additionals: bool,
}

impl Resolver {
    pub(super) fn reply(&mut self, name: &Name, query: &DnsQuery, now: Timestamp) -> Reply {
        let wanted = query.record_type;
        let hint = query.hint.as_deref();
        let mut answer = self.look_up(name, wanted, now);
        let echo = hint.and_then(|hint| match &self.hint_mode {
            HintMode::Ignore => None,
            HintMode::Honour => {
                hints::narrow(&mut answer, &Query::query(name.clone(), wanted), hint, &self.zone)
            }
            HintMode::EchoRaw(bytes) => Some(bytes.clone()),
        });
        if let Some(shuffler) = &mut self.shuffler {
            // Aliases stay first and in order, or the chain could not be followed.
            let aliases = answer.records.iter().take_while(|it| it.record_type() != wanted).count();
            shuffler.shuffle(&mut answer.records[aliases..]);
        }
        let additionals =
            if self.omits_additionals { Vec::new() } else { self.target_addresses(&answer, now) };
        let authoritative = self.cache.is_none();
        let authentic = self.signing.claims_authentic;
        let mut reply = Reply { additionals, echo, authoritative, authentic, ..answer.into() };
        if query.dnssec_ok {
            self.signing.complete(&mut reply, (name, wanted), &self.zone, now);
        }
        reply
    }

    fn look_up(&self, name: &Name, wanted: RecordType, now: Timestamp) -> Answer {
        let ask = || self.zone.answer(name, wanted);
        self.cache.as_ref().map_or_else(ask, |cache| cache.recall_or((name, wanted), now, ask))
    }

    fn target_addresses(&self, answer: &Answer, now: Timestamp) -> Vec<Record> {
        let mut addresses = Vec::new();
        for target in answer.records.iter().filter_map(service_target) {
            for family in [RecordType::A, RecordType::AAAA] {
                for record in self.look_up(target, family, now).records {
                    if !addresses.contains(&record) {
                        addresses.push(record);
                    }
                }
            }
        }
        addresses
    }
}
