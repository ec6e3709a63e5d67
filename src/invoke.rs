//! Resolve, call, report, and fail over.

use std::future::{Future, IntoFuture};
use std::time::Duration;

use agent_locus_cache::{Skill, Standing};
use agent_locus_core::{
    AgentId, Delivery, Failure, IntentClass, Outcome, Query, printable, without_secrets,
};
use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::Instrument as _;

use crate::pace::Pace;
use crate::{Error, Locus};

/// Three, so that an endpoint which takes three failures to be set aside still leaves one for its successor.
const MAX_RETRIES: u32 = 3;
/// Doubled each time that the same endpoint is called again.
const FIRST_PAUSE: Duration = Duration::from_millis(40);

/// A call that has not been made yet. Await it.
#[must_use = "nothing is called until it is awaited"]
pub struct Invocation<'a, F> {
    locus: &'a Locus,
    query: &'a Query,
    call: F,
    is_idempotent: bool,
    takes_any_match: bool,
}

impl Locus {
    /// Resolves `query`, passes the skill to `call`, and reports how that went.
    ///
    /// If the fault may lie with the address, `call` is tried again, at most three times and within the
    /// query's deadline: at the agent's next endpoint, or wherever it has moved to. That happens only if
    /// the failure was [`not_sent`](Failure::not_sent), or the call is [`idempotent`](Invocation::idempotent).
    /// It stays with the same agent and binding unless you ask for [`any_match`](Invocation::any_match).
    ///
    /// ```no_run
    /// use agent_locus::{Locus, Query, http};
    ///
    /// # async fn example(locus: Locus) -> Result<(), agent_locus::Error> {
    /// let query = Query::new("example.com")?.capability("draft");
    /// let client = locus.http_client().await?;
    /// let reply = locus.invoke(&query, |skill| http::call(client.post(skill.url()).body("{}"))).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn invoke<'a, F, Call, T>(&'a self, query: &'a Query, call: F) -> Invocation<'a, F>
    where
        F: FnMut(Skill) -> Call,
        Call: Future<Output = Result<T, Failure>>,
    {
        Invocation { locus: self, query, call, is_idempotent: false, takes_any_match: false }
    }
}

impl<F> Invocation<'_, F> {
    /// Says that making the call twice does no harm, so it is repeated even if it may have been acted on.
    pub fn idempotent(self) -> Self {
        Self { is_idempotent: true, ..self }
    }

    /// Lets the call go to another matching agent while the skill's own is down. The skill keeps its agent.
    pub fn any_match(self) -> Self {
        Self { takes_any_match: true, ..self }
    }
}

impl<'a, F, Call, T> IntoFuture for Invocation<'a, F>
where
    F: FnMut(Skill) -> Call + Send + 'a,
    Call: Future<Output = Result<T, Failure>> + Send,
    T: Send,
{
    type Output = Result<T, Error>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { locus, query, mut call, is_idempotent, takes_any_match } = self;
        let attempts = async move {
            let mut route =
                Route { locus, query, pace: Pace::of(query), takes_any_match, down: Vec::new() };
            let (mut skill, mut attempts, mut delivery) =
                (route.first().await?, 0, Delivery::NotSent);
            loop {
                attempts += 1;
                let result = route.in_time(|| call(skill.clone())).await;
                let mut failure = match result {
                    Some(Ok(reply)) => {
                        locus.report(&skill, Outcome::Ok);
                        return Ok(reply);
                    }
                    Some(Err(failure)) => {
                        locus.report(&skill, failure.outcome);
                        failure
                    }
                    None => Failure::new(
                        Outcome::Timeout,
                        "the deadline passed before the call was made",
                    )
                    .not_sent(),
                };
                tracing::debug!(attempts, outcome = %failure.outcome, "the call failed");
                if failure.delivery == Delivery::Maybe {
                    delivery = Delivery::Maybe;
                }
                let is_safe = is_idempotent || failure.delivery == Delivery::NotSent;
                if is_safe
                    && failure.outcome.blames_endpoint()
                    && attempts <= MAX_RETRIES
                    && let Some(next) = route.after(&skill, attempts).await
                {
                    skill = next;
                    continue;
                }
                failure.delivery = delivery;
                let endpoint = printable(&without_secrets(skill.url())).into_owned();
                return Err(Error::Call { endpoint, attempts, failure });
            }
        };
        Box::pin(attempts.instrument(tracing::info_span!("invoke", %query)))
    }
}

/// Where each attempt of one call goes.
struct Route<'a> {
    locus: &'a Locus,
    query: &'a Query,
    pace: Pace,
    takes_any_match: bool,
    /// The agents that have failed this call, or were down when it began.
    down: Vec<AgentId>,
}

impl Route<'_> {
    async fn first(&mut self) -> Result<Skill, Error> {
        let skill = self.locus.resolve(&self.metered()).await?;
        if skill.standing() == Standing::Healthy {
            return Ok(skill);
        }
        self.down.push(skill.agent_id());
        Ok(self.alternative().await.unwrap_or(skill))
    }

    /// Where to go after `failed`, or `None` if there is nowhere, or no time.
    async fn after(&mut self, failed: &Skill, attempts: u32) -> Option<Skill> {
        self.down.push(failed.agent_id());
        let is_same = |skill: &Skill| {
            skill.agent_id() == failed.agent_id()
                && skill.endpoint().binding == failed.endpoint().binding
        };
        let resolved = self
            .locus
            .resolve(&self.metered())
            .await
            .ok()
            .filter(|skill| self.takes_any_match || is_same(skill));
        let is_elsewhere = |skill: &Skill| match is_same(skill) {
            true => skill.standing() != Standing::Unhealthy && skill.url() != failed.url(),
            false => skill.standing() == Standing::Healthy,
        };
        let next = match resolved {
            Some(skill) if is_elsewhere(&skill) => skill,
            resolved => match self.alternative().await {
                Some(other) => other,
                None => {
                    let pause =
                        (FIRST_PAUSE * 2u32.pow(attempts - 1)).mul_f64(0.5 + fastrand::f64());
                    resolved
                        .as_ref()
                        .filter(|_| self.pace.time_left().is_none_or(|left| left > pause))?;
                    sleep(pause).await;
                    // Another caller may have found the agent meanwhile.
                    self.locus.hot(self.query).filter(is_same).or(resolved)?
                }
            },
        };
        (self.pace.time_left() != Some(Duration::ZERO)).then_some(next)
    }

    async fn alternative(&self) -> Option<Skill> {
        match self.takes_any_match {
            true => self.locus.tenancy.cache.alternative(&self.metered(), &self.down).await,
            false => None,
        }
    }

    /// Makes the call unless time has run out already. One that is cut short may have been acted on.
    async fn in_time<T, Call>(&self, call: impl FnOnce() -> Call) -> Option<Result<T, Failure>>
    where
        Call: Future<Output = Result<T, Failure>>,
    {
        let too_slow = |_| Err(Failure::new(Outcome::Timeout, "no reply before the deadline"));
        match self.pace.deadline {
            Some(deadline) if deadline <= Instant::now() => None,
            Some(deadline) => Some(timeout_at(deadline, call()).await.unwrap_or_else(too_slow)),
            None => Some(call().await),
        }
    }

    fn metered(&self) -> Query {
        self.pace.apply(self.query.clone()).intent_class(IntentClass::Invocation)
    }
}
