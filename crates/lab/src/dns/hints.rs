//! What a hint-aware server would do with the agent-hint option.

use agent_locus_core::{Echo, Selectors};
use agent_locus_edns::{Selector, decode_hint, encode_echo};
use hickory_server::proto::rr::{
    self, Name, RData, RecordType,
    rdata::svcb::{SVCB, SvcParamKey, SvcParamValue},
};

use super::{
    Record, Svcb,
    svcb::binding,
    zone::{Answer, Zone},
};

/// What the DNS server does with a query's agent-hint option.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum HintMode {
    /// Nothing, like a stock server.
    #[default]
    Ignore,
    /// Applies `realm`, `transport` and `policy_required` to agents' SVCB and HTTPS records and to
    /// the TXT index, and echoes those that the hint had. Other queries, and malformed hints, are
    /// answered in full with no echo.
    Honour,
    /// Answers in full, with these bytes as the echo: malformed, perhaps, or a lie.
    EchoRaw(Vec<u8>),
}

/// Removes the agents that the hint does not want, and returns the echo.
pub(super) fn narrow(
    answer: &mut Answer,
    name: &Name,
    wanted: RecordType,
    hint: &[u8],
    zone: &Zone,
) -> Option<Vec<u8>> {
    let selectors = decode_hint(hint).ok()?.selectors;
    let mut labels = name.iter();
    match (wanted, labels.next()?, labels.next()) {
        (RecordType::TXT, b"_index", Some(b"_agents")) => {
            let domain = name.base_name().base_name();
            for record in &mut answer.records {
                if let Some(narrowed) = narrow_index(record, &domain, &selectors, zone) {
                    *record = narrowed;
                }
            }
        }
        // These point at lists of agents, and have no realm or protocol of their own.
        (_, b"_index" | b"_catalog", _) => return None,
        (RecordType::SVCB | RecordType::HTTPS, ..) => {
            let offered = answer.records.len();
            answer.records.retain(|it| binding(it).is_none_or(|it| matches(it, &selectors)));
            let emptied = answer.records.iter().all(|record| record.record_type() != wanted);
            if emptied && answer.records.len() < offered {
                answer.soa = Some(zone.soa(name));
            }
        }
        _ => return None,
    }
    encode_echo(&echo(&selectors)).ok()
}

fn echo(selectors: &Selectors) -> Echo {
    let applied = [
        selectors.realm.is_some().then_some(Selector::Realm),
        selectors.transport.is_some().then_some(Selector::Transport),
        selectors.policy_required.then_some(Selector::PolicyRequired),
    ];
    Echo { applied_selectors: applied.into_iter().flatten().map(Selector::code).collect() }
}

/// Drops an entry only if the zone has records for it and none of them matches.
fn narrow_index(
    index: &rr::Record,
    domain: &Name,
    selectors: &Selectors,
    zone: &Zone,
) -> Option<rr::Record> {
    let RData::TXT(strings) = &index.data else { return None };
    let text = String::from_utf8(strings.txt_data.concat()).ok()?;
    let is_unwanted = |entry: &str| {
        let owner = domain.prepend_label(entry.split_once(':')?.0.trim()).ok()?;
        let bindings = zone.at(&owner).iter().filter_map(binding);
        bindings.map(|binding| !matches(binding, selectors)).reduce(|all, this| all && this)
    };
    let entries = text.strip_prefix("agents=")?.split(',');
    let kept: Vec<_> = entries.filter(|entry| is_unwanted(entry) != Some(true)).collect();
    Record::txt(format!("agents={}", kept.join(","))).ttl(index.ttl).owned_by(&index.name).ok()
}

fn matches(binding: &SVCB, selectors: &Selectors) -> bool {
    let Selectors { realm, transport, policy_required, .. } = selectors;
    let is_alias = binding.svc_priority == 0;
    is_alias
        || (realm.as_deref().is_none_or(|realm| text(binding, Svcb::REALM) == Some(realm))
            && transport.as_ref().is_none_or(|protocol| speaks(binding, protocol.as_str()))
            && (!policy_required || text(binding, Svcb::POLICY).is_some()))
}

fn speaks(binding: &SVCB, protocol: &str) -> bool {
    let is_it = |id: &str| id.eq_ignore_ascii_case(protocol);
    match (text(binding, Svcb::BAP), param(binding, SvcParamKey::Alpn)) {
        (Some(versioned), _) => versioned.split('=').next().is_some_and(is_it),
        (None, Some(SvcParamValue::Alpn(ids))) => ids.0.iter().any(|id| is_it(id)),
        _ => false,
    }
}

fn text(binding: &SVCB, key: u16) -> Option<&str> {
    let SvcParamValue::Unknown(value) = param(binding, key.into())? else { return None };
    str::from_utf8(&value.0).ok()
}

fn param(binding: &SVCB, key: SvcParamKey) -> Option<&SvcParamValue> {
    binding.svc_params.iter().find(|param| param.0 == key).map(|param| &param.1)
}
