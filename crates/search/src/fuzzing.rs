//! The private parsers, for the targets in `fuzz/`.

use agent_locus_core::{Agent, Problem, Timestamp};
use agent_locus_net::jose::{self, Algorithm, KeySet, Signature};
use url::Url;

use crate::Inspection;
use crate::dcv::{Expected, Verdict};
#[cfg(feature = "search")]
pub use crate::registries::fuzzing::{Row, list, page};
pub use crate::sources::a2a::signature::fuzzing::card_payloads;
pub use crate::sources::aid::proof::fuzzing::aid_proof;
pub use crate::sources::dns_aid::fuzzing as dns_aid;
#[cfg(feature = "probe")]
pub use crate::sources::mcp_probe::fuzzing::repaired_mcp_result;
use crate::sources::robots::RobotRules;
use crate::sources::{aid, mcp_dns, sitemap};
use agent_locus_net::parse::budget::Budget;
use agent_locus_net::{NetworkSettings, SetupError, Transport, TrustSettings};

pub const NOW: Timestamp = Timestamp::from_millis(1_800_000_000_000);

pub fn aid_records(texts: &[Vec<u8>]) -> Option<Result<Agent, Problem>> {
    Some(aid::select(texts, NOW)?.map(|record| record.agent("shop.test")))
}

pub fn mcp_records(texts: &[Vec<u8>]) -> Inspection {
    mcp_dns::records::read(texts, Some("shop.test"))
}

/// Whether `url` may be fetched, and the file's links.
pub fn robots(bytes: &[u8], url: &Url) -> (bool, Vec<Url>) {
    let rules = RobotRules::read(bytes, url);
    (rules.allow(url), [rules.sitemaps, rules.agentmaps].concat())
}

pub fn sitemap(bytes: &[u8], site: &Url) -> Result<Vec<Url>, Problem> {
    sitemap::xml::read(bytes, site, &Budget::default())
        .map(|links| [links.documents, links.sitemaps].concat())
}

pub fn dcv_records(expected: &Expected, texts: &[Vec<u8>]) -> Verdict {
    expected.judge(texts, false, NOW)
}

pub fn trust_anchors(file: &[u8]) -> Result<(), SetupError> {
    let trust = TrustSettings { trust_anchors: vec![file.into()], ..Default::default() };
    Transport::new(NetworkSettings { trust, ..Default::default() }).map(drop)
}

/// Whether a compact JWS with `header`, followed by `.` and `rest`, has an algorithm that is
/// accepted, and whether a P-256 or RSA key of `jwks` made it.
pub fn jws(header: &[u8], rest: &str, jwks: &[u8]) -> Result<Option<(bool, bool)>, Problem> {
    let set = KeySet::read(jwks)?;
    let keys: Vec<_> = set.of(Algorithm::Es256, NOW).chain(set.of(Algorithm::Rs256, NOW)).collect();
    Ok(Signature::compact(&format!("{}.{rest}", jose::encode(header)))
        .map(|(it, payload)| (it.algorithm.is_some(), it.signing_key(payload, &keys).is_some())))
}
