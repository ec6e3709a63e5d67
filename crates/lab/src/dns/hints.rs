//! What the lab's DNS server does with the agent-hint option.

use agent_locus_edns::{decode_hint, encode_echo};
use hickory_server::proto::op::Query;

use super::zone::{Answer, Zone};

/// What the DNS server does with a query's agent-hint option.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum HintMode {
    /// Nothing, like a stock server.
    #[default]
    Ignore,
    /// As `locus serve` does: applies `realm`, `transport` and `policy_required` to agents' SVCB and HTTPS records and to
    /// the TXT index, and echoes those that the hint had. Other queries, and malformed hints, are
    /// answered in full with no echo.
    Honour,
    /// Answers in full, with these bytes as the echo: malformed, perhaps, or a lie.
    EchoRaw(Vec<u8>),
}

/// Removes the agents that the hint does not want, and returns the echo.
pub(super) fn narrow(
    answer: &mut Answer,
    query: &Query,
    hint: &[u8],
    zone: &Zone,
) -> Option<Vec<u8>> {
    let selectors = decode_hint(hint).ok()?.selectors;
    let mut records_at = |name: &_, wanted| Some(zone.answer(name, wanted).records);
    let echo =
        agent_locus_dns::support::narrow(query, &mut answer.records, &selectors, &mut records_at)?;
    if answer.records.iter().all(|record| record.record_type() != query.query_type) {
        answer.soa.get_or_insert_with(|| zone.soa(&query.name));
    }
    encode_echo(&echo).ok()
}
