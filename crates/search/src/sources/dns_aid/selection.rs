//! What an agent's records alone say about whether a hint wants it, for servers that narrow answers.
//!
//! It reads them as the source does, so a server never leaves out an agent that a client would keep.

use agent_locus_core::{Protocol, Selectors};
use agent_locus_net::dns::Txt;
use hickory_resolver::proto::rr::rdata::svcb::SVCB;

use super::agent_txt::AgentTxt;
use super::params::Params;
use super::service::Service;

/// The parts of one SVCB record that a hint selects by.
#[derive(Debug)]
pub struct Selectable {
    protocol: Option<Protocol>,
    /// `None` if they are in TXT records that are not known.
    params: Option<Params>,
}

impl Selectable {
    /// `None` for an alias, a record that clients skip, and one that does not say that it is an agent's.
    /// `txt` gives the TXT records beside it, and is called only if they matter.
    pub fn of(record: &SVCB, txt: impl FnOnce() -> Option<Vec<Txt>>) -> Option<Self> {
        if record.svc_priority == 0 || !Service::is_marked(record) {
            return None;
        }
        // The target has no bearing on a selector.
        let service = Service::read(record, "host".into()).ok()?;
        let in_txt = || Params::read(&AgentTxt::read(&txt()?).svcb_params).ok();
        let params = service.params.clone().or_else(in_txt);
        Some(Self { protocol: params.as_ref().and_then(|it| service.protocol(it)), params })
    }

    /// Whether it names a protocol, a realm or a policy, as a mere pointer to a catalog does not.
    pub fn has_selectors(&self) -> bool {
        let has_either = |params: &Params| params.realm.is_some() || params.policy.is_some();
        self.protocol.is_some() || self.params.as_ref().is_some_and(has_either)
    }

    /// False only if it is certain that `selectors` do not want it.
    pub fn may_match(&self, selectors: &Selectors) -> bool {
        let Some(params) = &self.params else { return true };
        let protocols = selectors.transport.as_ref().zip(self.protocol.as_ref());
        protocols.is_none_or(|(wanted, own)| wanted == own)
            && (selectors.realm.is_none() || selectors.realm == params.realm)
            && (!selectors.policy_required || params.policy.is_some())
    }
}
