//! DNS-AID's domain control validation: whoever can publish a token in a domain's DNS controls it.

mod challenge;
mod key;
mod record;
mod verdict;

use std::time::Duration;

use agent_locus_core::{Domain, Request, Timestamp};
use agent_locus_net::Network;
use agent_locus_net::walk::Walk;
pub use challenge::{BindingRequest, Challenge, InvalidChallenge, Token};
pub use key::ChallengeKey;
pub use verdict::{Expected, Verdict};

const TIMEOUT: Duration = Duration::from_secs(4);

/// Asks DNS, past every cache of this process, whether what is `expected` is published.
pub async fn verify(network: &Network, expected: &Expected, now: Timestamp) -> Verdict {
    let request = Request::new(expected.domain().clone().into(), now, TIMEOUT);
    let walk = Walk::begin(network, &request).with_dnssec(expected.requires_dnssec);
    match walk.joined_txt(&owner_name(expected.domain())).await {
        Ok((texts, validity)) => expected.judge(&texts, validity.proof.is_some(), walk.now()),
        Err(problem) => Verdict::Failed(problem),
    }
}

fn owner_name(domain: &Domain) -> String {
    format!("_agents-challenge.{domain}")
}
