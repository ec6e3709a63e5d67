//! Signatures on cards: finding their keys, and giving each agent the trust that it has earned.

mod form;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod publisher;
mod schema;
mod signed_card;
mod upgrade;

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{
    Agent, Finding, Freshness, Problem, ProblemKind, SignatureStatus, Timestamp,
};
use agent_locus_net::jose::{self, KeyLocation, KeySet, PublishedKeys};
use agent_locus_net::walk::Walk;
use aws_lc_rs::digest::{SHA256, digest};
use futures_util::future::join_all;
use serde_json::Value;
use smol_str::SmolStr;
use url::{Origin, Url};

use self::form::Form;
pub(crate) use self::publisher::Publisher;
pub(crate) use self::signed_card::SignedCard;
use self::signed_card::{Confirmed, Rejection, Verdict};
use crate::Inspection;
use crate::sources::distinct;

/// What a publisher has to sign for `card`, which is without its signatures: all of it, and the
/// forms that the 1.x SDKs verify if those differ.
pub fn card_payloads(card: &Value) -> Vec<Vec<u8>> {
    let upgraded = upgrade::upgraded(card);
    let forms = [(Form::Raw, card), (Form::Sdk1, card), (Form::Sdk1, &upgraded)];
    distinct(forms.into_iter().filter_map(|(form, card)| form.payload(card)))
}

/// How far the checking of a document's cards has got.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Checks {
    /// The cards that wait, each with the position of its agent.
    pub(in crate::sources) pending: Vec<(usize, Arc<SignedCard>)>,
    /// Why the keys of one of them could not be had.
    pub(crate) failure: Option<Problem>,
}

/// What came of the signed cards of a document.
#[derive(Clone, Copy)]
pub(crate) struct Checked {
    /// The limit that their keys set.
    pub(crate) freshness: Freshness,
    /// Whether one was judged and did not hold. An `ETag` often leaves signatures out, so a card
    /// that was said to be unchanged must then be fetched whole.
    pub(crate) has_rejections: bool,
}

impl Checked {
    pub(crate) const NOTHING: Self =
        Self { freshness: Freshness::ttl(Duration::MAX), has_rejections: false };

    pub(crate) fn and(self, other: Self) -> Self {
        let has_rejections = self.has_rejections || other.has_rejections;
        Self { freshness: self.freshness.and(other.freshness), has_rejections }
    }
}

impl Inspection {
    pub(crate) fn has_signatures(&self) -> bool {
        !self.checks.pending.is_empty()
    }

    /// Checks each signed card with the operator's keys, and then with those that it names in `publisher`.
    pub(crate) async fn verify(&mut self, walk: &Walk<'_>, publisher: &Publisher) -> Checked {
        let pending = std::mem::take(&mut self.checks.pending);
        let mut all = Checked::NOTHING;
        let judging: Vec<_> =
            pending.iter().map(|(_, card)| judge(walk, card, publisher)).collect();
        for ((position, _), judged) in pending.iter().zip(join_all(judging).await) {
            let Some(agent) = self.agents.get_mut(*position) else { continue };
            match judged {
                Ok(Ok((confirmed, signer))) => {
                    if confirmed.ends < Timestamp::MAX {
                        let time_left = confirmed.ends.since(walk.request.now);
                        all.freshness = all.freshness.lapsing_in(time_left);
                    }
                    let warning = walk.request.expiry_warning("the card's key", confirmed.ends);
                    self.problems.extend(warning.map(|it| it.about(&agent.name)));
                    *agent = signed(confirmed.agent, signer);
                }
                Ok(Err(rejection)) => {
                    all.has_rejections = true;
                    self.problems.push(unsigned(agent, rejection));
                }
                Err(problem) => {
                    agent.trust.signature = Some(SignatureStatus::NoKey);
                    let problem = problem.about(format_args!("the keys of {}", agent.name));
                    self.checks.failure.get_or_insert(problem);
                }
            }
        }
        all
    }

    /// Checks each signed card with `keys` alone. With none, a card has a status but no note.
    pub(crate) fn verify_offline(&mut self, keys: &KeySet, publisher: &Publisher, now: Timestamp) {
        for (position, card) in std::mem::take(&mut self.checks.pending) {
            let Some(agent) = self.agents.get_mut(position) else { continue };
            let note = match card.check(keys, None, publisher, now) {
                Ok(confirmed) => {
                    let note = coverage(&confirmed);
                    *agent = signed(confirmed.agent, Agent::CONFIGURED_SIGNER.into());
                    note
                }
                Err(rejection) => Some(unsigned(agent, rejection)),
            };
            self.problems.extend(note.filter(|_| !keys.is_empty()));
        }
    }

    /// Its agents, and the notes on them. Keys or parts that could not be had make it a failure.
    pub(crate) fn into_finding(self, freshness: Freshness) -> (Finding, Vec<Problem>) {
        let finding = match self.checks.failure.or(self.omission) {
            Some(problem) => Finding::Failed { problem, partial: Some((self.agents, freshness)) },
            None => Finding::Found(self.agents, freshness),
        };
        (finding, self.problems)
    }
}

/// The signature that holds and its signer, or why none does; or else why there is no telling.
async fn judge(
    walk: &Walk<'_>,
    card: &Arc<SignedCard>,
    publisher: &Publisher,
) -> Result<Result<(Confirmed, SmolStr), Rejection>, Problem> {
    let mut rejection = match check(walk, card, publisher, walk.keys().configured(), None).await? {
        Ok(confirmed) => return Ok(Ok((confirmed, Agent::CONFIGURED_SIGNER.into()))),
        Err(rejection) => rejection,
    };
    let mut failures: Vec<(Origin, Problem)> = Vec::new();
    for url in card.key_urls() {
        let verdict = if publisher.has(url) {
            check_at(walk, card, publisher, url).await
        } else {
            Ok(Err(Rejection::ForeignKey))
        };
        match verdict {
            Ok(Ok(confirmed)) => {
                // An earlier origin may be the signer, and its outage must not look like a change.
                let earlier = failures.into_iter().find(|(origin, _)| *origin != url.origin());
                let signer = url.origin().ascii_serialization().into();
                return earlier.map_or(Ok(Ok((confirmed, signer))), |(_, problem)| Err(problem));
            }
            Ok(Err(other)) => rejection = rejection.max(other),
            Err(problem) => failures.push((url.origin(), problem)),
        }
    }
    failures.into_iter().next().map_or(Ok(Err(rejection)), |(_, problem)| Err(problem))
}

/// With the keys at `url`, and with newer ones if those do not confirm it.
async fn check_at(
    walk: &Walk<'_>,
    card: &Arc<SignedCard>,
    publisher: &Publisher,
    url: &Url,
) -> Result<Verdict, Problem> {
    let whole = |it: &PublishedKeys| it.failure.clone().map_or(Ok(it.keys.clone()), Err);
    let location = KeyLocation::Url(url.clone());
    let published = walk.keys().published(&location).await;
    let verdict = check(walk, card, publisher, &whole(&published)?, Some(url)).await?;
    if matches!(verdict, Err(Rejection::NoKey | Rejection::Invalid | Rejection::ExpiredKey))
        && let Some(newer) = walk.keys().newer(&location, &published).await
    {
        return check(walk, card, publisher, &whole(&newer)?, Some(url)).await;
    }
    Ok(verdict)
}

async fn check(
    walk: &Walk<'_>,
    card: &Arc<SignedCard>,
    publisher: &Publisher,
    keys: &Arc<KeySet>,
    served_at: Option<&Url>,
) -> Result<Verdict, Problem> {
    if keys.is_empty() {
        return Ok(Err(card.unchecked()));
    }
    let card = card.clone();
    let publisher = publisher.clone();
    let keys = keys.clone();
    let url = served_at.cloned();
    let now = walk.request.now;
    walk.keys().compute(move || card.check(&keys, url.as_ref(), &publisher, now)).await
}

fn signed(mut agent: Agent, signer: SmolStr) -> Agent {
    (agent.trust.signed, agent.signer) = (true, Some(signer));
    agent.trust.signature = Some(SignatureStatus::Verified);
    agent
}

/// Gives `agent` its status, and returns the note.
fn unsigned(agent: &mut Agent, rejection: Rejection) -> Problem {
    let (status, what) = rejection.report();
    agent.trust.signature = Some(status);
    Problem::new(ProblemKind::Unverified, format!("the card's signature {what}")).about(&agent.name)
}

/// For a publisher, whose signing library may cover less than it seems to.
fn coverage(Confirmed { agent, form, payload, .. }: &Confirmed) -> Option<Problem> {
    (*form != Form::Raw).then(|| {
        let form = form.name();
        let sha256 = jose::encode(digest(&SHA256, payload));
        let message = format!(
            "the signature covers the card's {form} form (SHA-256 {sha256}); the rest is ignored"
        );
        Problem::new(ProblemKind::Unverified, message).about(&agent.name)
    })
}
