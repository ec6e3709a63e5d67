//! The addresses of hosts, which are kept for their TTL.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::store::Shelf;
use agent_locus_core::{Problem, ProblemKind};
use futures_util::FutureExt;
use hashlink::LruCache;
use hickory_resolver::proto::op::Query;
use hickory_resolver::proto::rr::RecordType;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout};
use url::{Host, Url};

use super::last_good::LastGood;
use super::lookup::qualified;
use super::{Lookup, Records, Resolver};
use crate::memo::beside;
use crate::walk::out_of_time;

const MAX_HOSTS: usize = 4096;
const MAX_ADDRESSES_PER_FAMILY: usize = 8;
const MAX_TTL: Duration = Duration::from_secs(3600);
/// How long IPv6 addresses are waited for once there are IPv4 ones.
const IPV6_GRACE: Duration = Duration::from_millis(250);
/// How long after a look-up that timed out the last good addresses are used without another.
const SILENCE_LASTS: Duration = Duration::from_secs(30);

pub(crate) struct Addresses {
    resolver: Arc<Resolver>,
    entries: Mutex<LruCache<String, Arc<Entry>>>,
    last_good: LastGood,
}

/// One look-up, shared by all who ask while it runs or its TTL lasts.
struct Entry {
    began: Instant,
    result: OnceCell<Result<Lookup<IpAddr>, Problem>>,
}

impl Entry {
    fn new(result: Option<Lookup<IpAddr>>) -> Arc<Self> {
        Arc::new(Self { began: Instant::now(), result: OnceCell::new_with(result.map(Ok)) })
    }

    /// Absence and failure are shared only while the look-up runs: remembering them is the job of
    /// whoever keeps the answers.
    fn serves(self: &Arc<Self>, since: Option<Instant>) -> bool {
        since.is_none_or(|since| self.began >= since)
            && match self.result.get() {
                None => Arc::strong_count(self) > 1,
                Some(Ok(Lookup::Found(found))) => self.began.elapsed() < found.ttl.min(MAX_TTL),
                Some(_) => false,
            }
    }

    fn timed_out_lately(&self) -> bool {
        matches!(self.result.get(), Some(Err(problem)) if problem.kind == ProblemKind::Timeout)
            && self.began.elapsed() < SILENCE_LASTS
    }
}

impl Addresses {
    pub(crate) fn new(resolver: Arc<Resolver>, shelf: Arc<dyn Shelf>) -> Self {
        Self {
            resolver,
            entries: Mutex::new(LruCache::new(MAX_HOSTS)),
            last_good: LastGood::new(shelf, MAX_HOSTS),
        }
    }

    /// The addresses of the host of `url`, IPv4 first, as learned no earlier than `since`.
    pub(crate) async fn of(
        &self,
        url: &Url,
        since: Option<Instant>,
    ) -> Result<Lookup<IpAddr>, Problem> {
        let host = host_of(url);
        let fixed = match url.host() {
            Some(Host::Ipv4(address)) => vec![address.into()],
            Some(Host::Ipv6(address)) => vec![address.into()],
            _ => self.without_dns(host).await?,
        };
        if !fixed.is_empty() {
            return Ok(Lookup::Found(Records {
                owner: host.into(),
                data: fixed,
                ttl: MAX_TTL,
                proof: None,
            }));
        }
        let (entry, _) = self.entry(host, since, None);
        entry.result.get_or_init(|| self.look_up(host)).await.clone()
    }

    /// The addresses of the host of `url`, or while DNS is failing those that it last had.
    pub(crate) async fn or_last_good(&self, url: &Url) -> Result<Vec<IpAddr>, Problem> {
        let host = host_of(url);
        let is_silent = self.entries.lock().get(host).is_some_and(|it| it.timed_out_lately());
        if is_silent && let Some(addresses) = self.last_good.get(host).await {
            return Ok(addresses);
        }
        match self.of(url, None).await {
            Ok(Lookup::Found(found)) => Ok(found.data),
            Ok(Lookup::Absent { .. }) => {
                // An earlier process may have kept some.
                self.last_good.put(host, &[]);
                Err(Problem::new(ProblemKind::Unreachable, format!("{host} has no address")))
            }
            Err(problem) => self.last_good.get(host).await.ok_or(problem),
        }
    }

    /// Takes addresses that came with another answer, unless those of a look-up are at hand.
    pub(crate) fn offer(&self, host: &str, mut found: Records<IpAddr>, since: Option<Instant>) {
        found.data.truncate(2 * MAX_ADDRESSES_PER_FAMILY);
        let addresses = found.data.clone();
        if let (_, true) = self.entry(host, since, Some(Lookup::Found(found))) {
            self.last_good.put(host, &addresses);
        }
    }

    /// Drops what was learned about the host of `url` before `moment`.
    pub(crate) fn forget_before(&self, url: &Url, moment: Instant) {
        let mut entries = self.entries.lock();
        if entries.peek(host_of(url)).is_some_and(|entry| entry.began < moment) {
            entries.remove(host_of(url));
        }
    }

    /// The entry that serves `host`, and whether it had to be made.
    fn entry(
        &self,
        host: &str,
        since: Option<Instant>,
        known: Option<Lookup<IpAddr>>,
    ) -> (Arc<Entry>, bool) {
        let mut entries = self.entries.lock();
        if let Some(entry) = entries.get(host).filter(|entry| entry.serves(since)) {
            return (entry.clone(), false);
        }
        let entry = Entry::new(known);
        entries.insert(host.to_owned(), entry.clone());
        (entry, true)
    }

    async fn without_dns(&self, host: &str) -> Result<Vec<IpAddr>, Problem> {
        if host.rsplit('.').next() == Some("localhost") {
            return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
        }
        let hosts = self.resolver.servers.hosts().await?;
        let listed = |record_type| {
            let lookup = hosts.lookup_static_host(&Query::query(qualified(host)?, record_type))?;
            Some(lookup.answers().iter().filter_map(|it| it.data.ip_addr()).collect::<Vec<_>>())
        };
        Ok([RecordType::A, RecordType::AAAA].into_iter().filter_map(listed).flatten().collect())
    }

    async fn look_up(&self, host: &str) -> Result<Lookup<IpAddr>, Problem> {
        let v6 = self.family(host, RecordType::AAAA).shared();
        let v4 = beside(self.family(host, RecordType::A), v6.clone()).await;
        let v6 = match v4 {
            Ok(Lookup::Found(_)) => timeout(IPV6_GRACE, v6).await.unwrap_or(Err(out_of_time())),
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
        let reply = self.resolver.ask(host, record_type, None, None, None).await?;
        let mut lookup = reply.lookup.select(|data| data.ip_addr());
        if let Lookup::Found(found) = &mut lookup {
            found.data.truncate(MAX_ADDRESSES_PER_FAMILY);
        }
        Ok(lookup)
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

fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}
