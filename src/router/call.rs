//! One request, across its attempts.

use std::pin::pin;
use std::time::Duration;

use agent_locus_cache::Skill;
use agent_locus_core::{Delivery, Endpoint, Failure, Outcome, Problem, ProblemKind};
use futures_util::future::BoxFuture;
use http::Response;
use tokio::time::Instant;

use super::balance::InFlight;
use super::incoming::Incoming;
use super::liveness::Watch;
use super::protocol::ProtocolRequest;
use super::request::RoutedRequest;
use super::upstream::{Failed, NEXT_REPLICA_DELAY, Upstream, endpoint_url};
use super::{Balance, CallRecord, Error, Routing};
use crate::Locus;
use crate::failover::{FailedAttempt, Failover, Lookup};

/// An agent's reply, whatever its status.
pub(super) struct Reply {
    pub(super) response: Response<Incoming>,
    /// At the endpoint that answered.
    pub(super) skill: Skill,
    pub(super) attempts: u32,
    pub(super) in_flight: Option<InFlight>,
}

pub(super) struct Call<'a> {
    locus: &'a Locus,
    request: &'a RoutedRequest,
    pub(super) protocol: ProtocolRequest<'a>,
    record: Option<&'a CallRecord>,
}

impl<'a> Call<'a> {
    pub(super) fn new(locus: &'a Locus, request: &'a RoutedRequest, skill: &Skill) -> Self {
        let protocol = ProtocolRequest::new(request, skill, &locus.tenant.routing);
        Self { locus, request, protocol, record: None }
    }

    pub(super) fn recorded_in(self, record: Option<&'a CallRecord>) -> Self {
        Self { record, ..self }
    }

    /// Makes the call, starting from `skill`, which `lookup` has resolved.
    pub(super) async fn run(&self, lookup: Lookup<'_>, skill: Skill) -> Result<Reply, Error> {
        let suits = |endpoint: &Endpoint| self.suits(endpoint);
        let mut failover = Failover::new(lookup, &suits);
        let first = self.first_replica(&failover, skill);
        failover.begin(&first);
        let reply = self.attempts(&mut failover, first).await?;
        if reply.attempts <= failover.failed_attempts() {
            // The reply is not that of the last attempt to begin.
            self.note_attempt(&reply.skill, reply.attempts);
        }
        Ok(reply)
    }

    fn note_attempt(&self, skill: &Skill, number: u32) {
        if let Some(record) = self.record {
            record.note_attempt(skill, number);
        }
    }

    fn suits(&self, endpoint: &Endpoint) -> bool {
        self.protocol.is_understood_at(endpoint) && self.request.may_go_to(endpoint, self.routing())
    }

    fn first_replica(&self, failover: &Failover<'_>, skill: Skill) -> Skill {
        if skill.replicas().len() == 1 {
            return skill;
        }
        let cache = &self.locus.tenant.cache;
        if let Some(url) = self.protocol.pinned_replica()
            && let Some(pinned) = cache.replica_at(&skill, &url)
            && !self.has_lost_its_server(&pinned)
        {
            return pinned;
        }
        if self.request.known.route.balance == Balance::LeastLoaded {
            let equals = cache.equal_replicas(&skill).into_iter();
            if let Some(least) =
                self.routing().loads.least(equals.filter(|it| failover.is_ready(it)))
            {
                return least;
            }
        }
        failover.best_replica(skill)
    }

    async fn attempts(
        &self,
        failover: &mut Failover<'_>,
        mut skill: Skill,
    ) -> Result<Reply, Error> {
        // An agent's own error is more use to the caller than ours about a later attempt.
        let mut last_reply = None;
        loop {
            let begun = Instant::now();
            let attempts = failover.failed_attempts() + 1;
            self.note_attempt(&skill, attempts);
            let in_flight = self.begin_load(&skill);
            let result = {
                let attempt = pin!(self.attempt(&skill, AttemptLimits::of(failover, self, &skill)));
                tokio::select! {
                    biased;
                    result = attempt => result,
                    Some(reply) = self.rescue(failover, &skill, begun) => return Ok(reply),
                }
            };
            let Failed { failure, response } = match result {
                Ok(response) => {
                    self.locus.report(&skill, Outcome::Ok);
                    return Ok(Reply { response, skill, attempts, in_flight });
                }
                Err(failed) => failed,
            };
            drop(in_flight);
            if let Some(cause) = self.request.body.take_error() {
                return Err(Error::request_body(cause));
            }
            let retry_after = response.as_ref().and_then(|response| {
                failover.pause_asked_by(response.status(), response.headers())
            });
            let is_gateway_error = retry_after.is_none()
                && response.as_ref().is_some_and(|it| matches!(it.status().as_u16(), 502 | 503));
            self.routing().gateway_errors.insert(skill.url().to_owned(), is_gateway_error);
            if let Some(response) = response {
                let skill = skill.clone();
                last_reply = Some(Reply { response: *response, skill, attempts, in_flight: None });
            }
            let failed = FailedAttempt { skill: &skill, failure: &failure, retry_after, begun };
            match Box::pin(self.next_replica(failover, failed)).await {
                Some(next) => skill = next,
                None => {
                    // A reply to an earlier attempt would hide that a later one may have been acted on.
                    let is_last_word = |reply: &Reply| {
                        reply.attempts == attempts || failure.delivery == Delivery::NotSent
                    };
                    let reply = last_reply.filter(is_last_word);
                    return reply.ok_or_else(|| failover.error(&skill, failure).into());
                }
            }
        }
    }

    async fn attempt(
        &self,
        skill: &Skill,
        limits: AttemptLimits,
    ) -> Result<Response<Incoming>, Failed> {
        let refused = |problem| Failure::new(Outcome::AppError, problem).not_sent();
        let url = endpoint_url(skill, self.routing()).map_err(refused)?;
        if !self.request.may_go_to(skill.endpoint(), self.routing()) {
            let reason = "the request has an Authorization or Cookie header of its own, and this \
                          host is neither in the target's domain nor configured for it";
            return Err(refused(Problem::new(ProblemKind::Forbidden, reason)).into());
        }
        let AttemptLimits { has_spare, is_last, time_to_connect, deadline } = limits;
        let upstream =
            Upstream { locus: self.locus, skill, url, has_spare, is_last, time_to_connect };
        let sending = self.protocol.send(&upstream);
        match deadline {
            None => sending.await,
            Some(deadline) => {
                tokio::time::timeout_at(deadline, sending).await.unwrap_or_else(|_| {
                    Err(Failure::own_timeout("no reply before the deadline").into())
                })
            }
        }
    }

    /// Reports a failed attempt, and waits until the next is due, if there is to be one.
    async fn next_replica(
        &self,
        failover: &mut Failover<'_>,
        failed: FailedAttempt<'_>,
    ) -> Option<Skill> {
        failover.report(&failed);
        let failure = failed.failure;
        let may_have_arrived = failure.delivery == Delivery::Maybe;
        let has_timed_out =
            may_have_arrived && failure.is_own_timeout && failure.outcome == Outcome::Timeout;
        if has_timed_out || self.request.body.is_used_up() || self.protocol.ends_with_replica() {
            return None;
        }
        let is_idempotent = may_have_arrived && self.is_idempotent(&failed).await;
        failover.retry(&failed, is_idempotent, self.is_pinned_to(failed.skill)).await
    }

    async fn is_idempotent(&self, failed: &FailedAttempt<'_>) -> bool {
        let could_be_retried =
            failed.failure.outcome.blames_endpoint() || failed.retry_after.is_some();
        if let ProtocolRequest::Mcp(request) = &self.protocol
            && could_be_retried
        {
            request.learn_about_tool(|listing| call_for_router(self.locus, listing)).await;
        }
        self.request.body.is_kept() && self.protocol.is_idempotent() == Some(true)
    }

    /// Runs beside an attempt at `skill`. If that endpoint stops answering, it is reported, and a
    /// call that may be repeated goes on elsewhere. The attempt itself can still answer first.
    async fn rescue(
        &self,
        failover: &mut Failover<'_>,
        skill: &Skill,
        begun: Instant,
    ) -> Option<Reply> {
        let limits = [self.request.timeouts.read, failover.budget().time_left()];
        let watch = Watch::within(limits.into_iter().flatten().min());
        watch.until_late(begun).await;
        self.rescue_late_call(failover, skill, watch).await
    }

    /// Boxed, since it leads back to [`attempts`](Self::attempts).
    fn rescue_late_call<'r>(
        &'r self,
        failover: &'r mut Failover<'_>,
        skill: &'r Skill,
        watch: Watch,
    ) -> BoxFuture<'r, Option<Reply>> {
        Box::pin(async move {
            let has_spare = failover.has_spare_replica(skill);
            if !has_spare && self.protocol.is_idempotent() == Some(false) {
                return None;
            }
            // A session's server may only be busy, and its state is worth waiting for.
            let must_answer = has_spare && !self.is_pinned_to(skill);
            let url = endpoint_url(skill, self.routing()).ok()?;
            let (failure, begun) = watch.until_lost(self.locus, &url, must_answer).await;
            self.routing().gateway_errors.insert(skill.url().to_owned(), false);
            let failed = FailedAttempt { skill, failure: &failure, retry_after: None, begun };
            let next = self.next_replica(failover, failed).await?;
            let reply = self.attempts(failover, next).await.ok();
            reply.filter(|reply| !reply.response.status().is_server_error())
        })
    }

    fn is_pinned_to(&self, skill: &Skill) -> bool {
        self.protocol.pinned_replica().is_some_and(|url| url == skill.url())
            && !self.has_lost_its_server(skill)
    }

    /// A replica behind a gateway can still be reached when its server, and all its state, has gone.
    fn has_lost_its_server(&self, skill: &Skill) -> bool {
        self.routing().gateway_errors.get(skill.url()) == Some(true)
            && self.locus.tenant.cache.is_ejected(skill)
    }

    /// A stream that stays open is neither load nor latency.
    fn begin_load(&self, skill: &Skill) -> Option<InFlight> {
        let is_measured =
            self.request.known.route.balance == Balance::LeastLoaded && !self.protocol.listens();
        is_measured.then(|| self.routing().loads.begin(skill))
    }

    fn routing(&self) -> &Routing {
        &self.locus.tenant.routing
    }
}

/// What the call's progress so far leaves to one attempt.
struct AttemptLimits {
    has_spare: bool,
    is_last: bool,
    time_to_connect: Duration,
    deadline: Option<Instant>,
}

impl AttemptLimits {
    fn of(failover: &Failover<'_>, call: &Call<'_>, skill: &Skill) -> Self {
        let time_left = failover.budget().time_left();
        // A retry that is due at the last moment still gets the time to learn why it fails.
        let least =
            if failover.failed_attempts() > 0 { NEXT_REPLICA_DELAY } else { Duration::ZERO };
        Self {
            has_spare: failover.has_spare_replica(skill) && !call.is_pinned_to(skill),
            is_last: failover.is_last_attempt(),
            time_to_connect: (failover.time_to_connect().max(least))
                .min(time_left.map_or(Duration::MAX, |left| left / 2)),
            deadline: failover.budget().deadline(),
        }
    }
}

/// Resolves the request's route, within the time that its client gives a connection.
pub(super) async fn resolve<'a>(
    locus: &'a Locus,
    request: &'a RoutedRequest,
) -> Result<(Lookup<'a>, Skill), Error> {
    let query = &request.known.route.query;
    let limit = request.timeouts.connect.unwrap_or(Duration::MAX);
    let mut lookup = Lookup::new(locus, query).connect_timeout(limit);
    let skill = tokio::time::timeout(limit, lookup.first_skill()).await.map_err(|_| {
        Error::new(super::ErrorKind::ConnectTimeout, format!("{query} was not found in {limit:?}"))
    })??;
    Ok((lookup, skill))
}

/// Makes a request of the router's own like any other call, and gives its reply if that is a success.
pub(super) fn call_for_router(
    locus: &Locus,
    request: RoutedRequest,
) -> BoxFuture<'_, Option<Reply>> {
    Box::pin(async move {
        let (lookup, skill) = resolve(locus, &request).await.ok()?;
        let reply = Call::new(locus, &request, &skill).run(lookup, skill).await.ok();
        reply.filter(|reply| reply.response.status().is_success())
    })
}
