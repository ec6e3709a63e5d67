//! `aid`: the TXT record at `_agent.{domain}`, and `aid-web`, its well-known fallback.

mod follow;
mod policy;
pub(crate) mod record;
mod select;
mod web;

use agent_locus_core::{Answer, Domain, Freshness, Item, Listing, Request, Source, SourceId};
use agent_locus_core::{Stage, Target, async_trait};
pub use policy::AidPolicy;
pub(crate) use select::select;
pub(super) use web::AidWeb;

use super::nothing_to_say;
use crate::Network;
use crate::walk::Walk;

const ID: SourceId = SourceId::new("aid");

pub(super) struct Aid(pub(super) Network);

#[async_trait]
impl Source for Aid {
    fn id(&self) -> SourceId {
        ID
    }

    fn stage(&self) -> Stage {
        Stage::Dns
    }

    fn carries_hints(&self) -> bool {
        true
    }

    fn describe(&self, target: &Target) -> String {
        format!("TXT _agent.{target}")
    }

    async fn look_up(&self, request: &Request) -> Answer {
        let Some(domain) = request.target.domain() else { return nothing_to_say() };
        let walk = Walk::begin(&self.0, request);
        let answer = read(&walk, domain).await;
        walk.finish(answer)
    }
}

async fn read(walk: &Walk<'_>, domain: &Domain) -> Answer {
    let name = format!("_agent.{domain}");
    let (texts, lease) = match walk.joined_txt(&name).await {
        Ok(found) => found,
        Err(problem) => return Answer::failed(problem.about("ERR_DNS_LOOKUP_FAILED")),
    };
    let ttl = lease.ttl;
    match select(&texts, walk.request.now) {
        None => Answer::absent(ttl),
        // The listing stands, so that the fallback is not asked in place of a broken record.
        Some(Err(problem)) => {
            Answer::new(Listing::Complete(ttl), vec![Item::new("", problem.about(name))])
        }
        Some(Ok(record)) => {
            let mut answer =
                follow::answer(walk, &record, record.agent(domain.as_str()), Freshness::ttl(ttl))
                    .await;
            answer.items.iter_mut().for_each(|item| lease.vouch_for(&mut item.finding));
            answer
        }
    }
}
