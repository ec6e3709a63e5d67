//! The addresses of hosts, which are kept for their TTL.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::store::Shelf;
use agent_locus_core::{AddressPolicy, Problem, ProblemKind};
use futures_util::FutureExt;
use hickory_resolver::proto::rr::RecordType;
use tokio::time::{Instant, timeout, timeout_at};
use url::{Host, Url};

use super::last_good::LastGood;
use super::{Lookup, Records, Resolver};
use crate::task::{Flight, SingleFlight, with_background};
use crate::walk::timed_out;

const MAX_HOSTS: usize = 4096;
const MAX_ADDRESSES_PER_FAMILY: usize = 8;
const MAX_TTL: Duration = Duration::from_secs(3600);
/// How long IPv6 addresses are waited for once there are IPv4 ones.
const IPV6_GRACE: Duration = Duration::from_millis(250);
/// How long after a look-up that timed out the last good addresses are used without another.
const SILENCE_LASTS: Duration = Duration::from_secs(30);
/// The same after any other failure, which takes less time to meet again.
const FAILURE_LASTS: Duration = Duration::from_secs(5);

pub(crate) struct Addresses {
    resolver: Arc<Resolver>,
    /// What callers may dial.
    policy: AddressPolicy,
    entries: SingleFlight<Key, Result<Lookup<IpAddr>, Problem>, Vec<String>>,
    last_good: LastGood,
}

/// A host, and whether the search list completes it.
type Key = (String, bool);

/// One look-up, shared by all who ask while it runs or its TTL lasts. Its `info` is the names that
/// it tries, in order.
type Entry = Flight<Result<Lookup<IpAddr>, Problem>, Vec<String>>;

/// Absence and failure are shared only while the look-up runs: remembering them is the job of
/// whoever keeps the answers.
fn is_current(entry: &Entry, since: Option<Instant>) -> bool {
    since.is_none_or(|since| entry.began >= since)
        && match entry.get() {
            None => true,
            Some(Ok(Lookup::Found(found))) => entry.began.elapsed() < found.ttl.min(MAX_TTL),
            Some(_) => false,
        }
}

fn failed_lately(entry: &Entry) -> bool {
    let Some(Err(problem)) = entry.get() else { return false };
    let lasts = if problem.kind == ProblemKind::Timeout { SILENCE_LASTS } else { FAILURE_LASTS };
    entry.began.elapsed() < lasts
}

impl Addresses {
    pub(crate) fn new(
        resolver: Arc<Resolver>,
        policy: AddressPolicy,
        shelf: Arc<dyn Shelf>,
    ) -> Self {
        Self {
            resolver,
            policy,
            entries: SingleFlight::new(MAX_HOSTS),
            last_good: LastGood::new(shelf, MAX_HOSTS),
        }
    }

    /// The addresses of the host of `url`, IPv4 first, as learned no earlier than `since`.
    ///
    /// The search list completes the host only if `policy` allows it by name. Otherwise a publisher
    /// could point at any internal service by its short name.
    pub(crate) async fn of(
        &self,
        url: &Url,
        policy: &AddressPolicy,
        since: Option<Instant>,
    ) -> Result<Lookup<IpAddr>, Problem> {
        let host = host_of(url);
        let fixed = self.without_dns(url).await?;
        if !fixed.is_empty() {
            let records = Records { owner: host.into(), data: fixed, ttl: MAX_TTL, proof: None };
            return Ok(Lookup::Found(records));
        }
        let (entry, _) = self.entry(host, &self.names(url, policy).await, since);
        self.result_of(&entry).await
    }

    /// The addresses of the host of `url`. If DNS fails, or has not answered within `max_wait`, they
    /// are those that it last had.
    pub(crate) async fn or_last_good(
        self: &Arc<Self>,
        url: &Url,
        policy: &AddressPolicy,
        max_wait: Duration,
    ) -> Result<Vec<IpAddr>, Problem> {
        let fixed = self.without_dns(url).await?;
        if !fixed.is_empty() {
            return Ok(fixed);
        }
        let host = host_of(url);
        let names = self.names(url, policy).await;
        let is_failing = self.entries.get(&key(host, &names)).is_some_and(|it| failed_lately(&it));
        if is_failing && let Some(addresses) = self.first_last_good(&names).await {
            return Ok(addresses);
        }
        let (entry, is_new) = self.entry(host, &names, None);
        if is_new {
            // It goes on without a caller who stops waiting, so that the next one need not wait.
            let addresses = Arc::clone(self);
            let entry = Arc::clone(&entry);
            tokio::spawn(async move { addresses.result_of(&entry).await }.boxed());
        }
        if entry.get().is_none()
            && timeout_at(entry.began + max_wait, self.result_of(&entry)).await.is_err()
            && let Some(addresses) = self.first_last_good(&names).await
        {
            return Ok(addresses);
        }
        match self.result_of(&entry).await {
            Ok(Lookup::Found(found)) => Ok(found.data),
            Ok(Lookup::Absent { .. }) => {
                // An earlier process may have kept some.
                for name in &names {
                    self.last_good.put(name, &[]);
                }
                Err(Problem::new(ProblemKind::Unreachable, format!("{host} has no address")))
            }
            Err(problem) => self.first_last_good(&names).await.ok_or(problem),
        }
    }

    /// Takes addresses that came with another answer, unless those of a look-up are at hand.
    pub(crate) fn add_from_additionals(
        &self,
        host: &str,
        mut found: Records<IpAddr>,
        since: Option<Instant>,
    ) {
        self.truncate(&mut found.data, 2 * MAX_ADDRESSES_PER_FAMILY);
        let (entry, is_new) = self.entry(host, &[host.to_owned()], since);
        if is_new {
            self.last_good.put(host, &found.data);
            entry.finish(Ok(Lookup::Found(found)));
        }
    }

    /// Drops what was learned about the host of `url` before `moment`.
    pub(crate) fn forget_before(&self, url: &Url, moment: Instant) {
        for is_completed in [false, true] {
            self.entries.forget_before(&(host_of(url).to_owned(), is_completed), moment);
        }
    }

    /// The entry that serves `host`, and whether it had to be made.
    fn entry(&self, host: &str, names: &[String], since: Option<Instant>) -> (Arc<Entry>, bool) {
        let mut is_new = false;
        let is_usable = |entry: &Entry| entry.info == names && is_current(entry, since);
        let entry = self.entries.join(key(host, names), is_usable, || {
            is_new = true;
            names.to_vec()
        });
        (entry, is_new)
    }

    async fn without_dns(&self, url: &Url) -> Result<Vec<IpAddr>, Problem> {
        let host = host_of(url);
        Ok(match url.host() {
            Some(Host::Ipv4(address)) => vec![address.into()],
            Some(Host::Ipv6(address)) => vec![address.into()],
            _ if is_localhost(url) => {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            _ => self.resolver.config.hosts().await?.addresses(host),
        })
    }

    /// The names that the host of `url` may stand for. A final dot marks it as complete.
    async fn names(&self, url: &Url, policy: &AddressPolicy) -> Vec<String> {
        let host = host_of(url);
        if url.host_str() == Some(host) && policy.names(url) {
            self.resolver.config.completions(host).await
        } else {
            vec![host.to_owned()]
        }
    }

    pub(crate) fn inherit_last_good(&self, previous: &Self) {
        self.last_good.inherit_from(&previous.last_good);
    }

    async fn first_last_good(&self, names: &[String]) -> Option<Vec<IpAddr>> {
        for name in names {
            if let Some(addresses) = self.last_good.get(name).await {
                return Some(addresses);
            }
        }
        None
    }

    async fn result_of(&self, entry: &Entry) -> Result<Lookup<IpAddr>, Problem> {
        // Boxed, so that a caller who finds the addresses cached carries none of the look-up.
        entry.run(|| self.search(&entry.info).boxed()).await.clone()
    }

    /// The addresses of the first of `names` that has any. Absence takes a denial of each.
    ///
    /// As in the C library, a name that fails is passed over. But not one that is known to have had
    /// addresses, or an outage would send its calls to another host.
    async fn search(&self, names: &[String]) -> Result<Lookup<IpAddr>, Problem> {
        let mut failure = None;
        let mut ttl = Duration::MAX;
        for (place, name) in names.iter().enumerate() {
            match self.look_up(name).await {
                Ok(Lookup::Absent { ttl: own, .. }) => ttl = ttl.min(own),
                Ok(found) => return Ok(found),
                Err(problem) => {
                    if place + 1 == names.len()
                        || problem.kind == ProblemKind::Timeout
                        || self.last_good.get(name).await.is_some()
                    {
                        return Err(problem);
                    }
                    failure.get_or_insert(problem);
                }
            }
        }
        failure.map_or(Ok(Lookup::Absent { ttl, name_exists: false, proof: None }), Err)
    }

    async fn look_up(&self, host: &str) -> Result<Lookup<IpAddr>, Problem> {
        let v6 = self.family(host, RecordType::AAAA).shared();
        let v4 = with_background(self.family(host, RecordType::A), v6.clone()).await;
        let v6 = match v4 {
            Ok(Lookup::Found(_)) => timeout(IPV6_GRACE, v6).await.unwrap_or(Err(timed_out())),
            _ => v6.await,
        };
        let lookup = both(v4, v6)?;
        match &lookup {
            Lookup::Found(found) => self.last_good.put(host, &found.data),
            Lookup::Absent { .. } => self.last_good.withdraw_if_written(host),
        }
        Ok(lookup)
    }

    async fn family(&self, host: &str, record_type: RecordType) -> Result<Lookup<IpAddr>, Problem> {
        let reply = self.resolver.query(host, record_type, None, None, None).await?;
        let mut lookup = reply.lookup.select(|data| data.ip_addr());
        if let Lookup::Found(found) = &mut lookup {
            self.truncate(&mut found.data, MAX_ADDRESSES_PER_FAMILY);
        }
        Ok(lookup)
    }

    /// If the policy forbids any of `addresses`, one of those stays, or a long list could hide it.
    fn truncate(&self, addresses: &mut Vec<IpAddr>, length: usize) {
        let forbidden = addresses.iter().position(|&address| !self.policy.covers(address));
        if let Some(place) = forbidden.filter(|&place| place >= length) {
            addresses.swap(length - 1, place);
        }
        addresses.truncate(length);
    }
}

/// One family's addresses are enough, but absence takes both.
fn both(
    v4: Result<Lookup<IpAddr>, Problem>,
    v6: Result<Lookup<IpAddr>, Problem>,
) -> Result<Lookup<IpAddr>, Problem> {
    match (v4, v6) {
        (Ok(Lookup::Found(mut v4)), Ok(Lookup::Found(v6))) => {
            v4.data.extend(v6.data);
            v4.ttl = v4.ttl.min(v6.ttl);
            Ok(Lookup::Found(v4))
        }
        (found @ Ok(Lookup::Found(_)), _) | (_, found @ Ok(Lookup::Found(_))) => found,
        (v4, v6) => v4.and(v6),
    }
}

fn key(host: &str, names: &[String]) -> Key {
    (host.to_owned(), names.len() > 1)
}

pub(crate) fn is_localhost(url: &Url) -> bool {
    host_of(url).rsplit('.').next() == Some("localhost")
}

fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}
