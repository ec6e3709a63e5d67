//! `locus dcv`

use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use agent_locus::dcv::{
    Challenge, ChallengeKey, ControlEvent, Expected, Verdict, Watch, WatchList,
};
use agent_locus::{Clock, Domain, SystemClock, Timestamp};
use anyhow::{Context as _, Result, bail};
use serde_json::{Value, json};
use tokio::signal::ctrl_c;

use crate::args::{Dcv, Setup};
use crate::input::{self, challenges};
use crate::output::log::{self, Detail};
use crate::output::{Format, terminal};
use crate::signal::told_to_stop;
use crate::status::Status;

const KEY_LIMIT_MIB: u64 = 1;

pub(super) fn run(command: Dcv, setup: &Setup, format: Format) -> Result<Status> {
    log::start(Detail::Warnings);
    let builder = setup.builder()?;
    match command {
        Dcv::Issue { domain, bnd_req, key, ttl } => {
            let locus = builder.no_store().build()?;
            let lifetime = Duration::from_secs(ttl);
            let challenge = match (&key, bnd_req) {
                (Some(file), Some(requester)) => {
                    locus.issue_challenge_with_key(domain, &read_key(file)?, requester, lifetime)?
                }
                (_, bnd_req) => locus.issue_challenge(domain, bnd_req, lifetime)?,
            };
            print_challenge(&challenge, key, format)
        }
        Dcv::Verify { domain, token, key, bnd_req, require_dnssec, every } => {
            let locus = builder.no_store().build()?;
            let expected = match (token, key, bnd_req) {
                (Some(token), _, None) => Expected::new(domain.clone(), token),
                (Some(token), _, Some(bnd_req)) => {
                    Expected::new(domain.clone(), token).bnd_req(bnd_req)
                }
                (None, Some(file), Some(requester)) => {
                    Expected::with_key(domain.clone(), &read_key(&file)?, requester)
                }
                (None, ..) => bail!("give --token, or --key and --bnd-req"),
            };
            let expected = expected.require_dnssec(require_dnssec);
            super::block_on(async move {
                match every.map(|seconds| Duration::from_secs(seconds.into())) {
                    None => {
                        print_verdict(&domain, &locus.verify_challenge(&expected).await, format)
                    }
                    Some(every) => {
                        follow(locus.watch_challenge(expected, every), &domain, format).await
                    }
                }
            })
        }
        Dcv::Watch { from, key, bnd_req, require_dnssec, every, once } => {
            let defaults =
                challenges::Defaults { key: key.as_deref().map(read_key).transpose()?, bnd_req };
            let listed = challenges::read(&from, &defaults)?;
            let listed = listed.into_iter().map(|it| it.require_dnssec(require_dnssec));
            let locus = builder.build()?;
            let watch = locus.watch_challenges(listed, Duration::from_secs(every.into()));
            super::with_workers()?.block_on(async {
                let status = follow_list(watch, once, format).await;
                locus.shutdown().await?;
                status
            })
        }
    }
}

fn read_key(file: &Path) -> Result<ChallengeKey> {
    ChallengeKey::new(input::read(file, KEY_LIMIT_MIB)?).with_context(|| input::name(file))
}

async fn follow_list(mut watch: WatchList, once: bool, format: Format) -> Result<Status> {
    let mut stop = pin!(told_to_stop()?);
    loop {
        let next =
            async { if once { watch.check_due().await } else { Some(watch.changed().await) } };
        tokio::select! {
            biased;
            () = &mut stop => return Ok(if once { Status::Failure } else { Status::Success }),
            event = next => match event {
                Some(event) => print_event(&event, format)?,
                None => break,
            },
        }
    }
    let (verified, all) = watch.verified();
    terminal::note(format_args!("control is shown for {verified} of {all} challenges"));
    Ok(Status::matched(verified == all))
}

async fn follow(mut watch: Watch, domain: &Domain, format: Format) -> Result<Status> {
    let mut status = Status::Failure;
    let mut interrupt = pin!(ctrl_c());
    loop {
        tokio::select! {
            // First, so that the handler is in place before anything is printed.
            biased;
            heard = &mut interrupt => return Ok(heard.map(|()| status)?),
            verdict = watch.changed() => status = print_verdict(domain, &verdict, format)?,
        }
    }
}

fn print_challenge(challenge: &Challenge, key: Option<PathBuf>, format: Format) -> Result<Status> {
    let Challenge { domain, token, bnd_req, expiry, .. } = challenge;
    let value = json!({
        "domain": domain,
        "name": challenge.name(),
        "text": challenge,
        "token": token.to_string(),
        "bnd_req": bnd_req.as_ref().map(ToString::to_string),
        "expiry": expiry.to_string(),
    });
    format.print(&value, challenge.zone_line())?;
    if format == Format::Text {
        let binding = bnd_req.as_ref().map(|it| format!(" --bnd-req {it}")).unwrap_or_default();
        let proof =
            key.map_or(format!("--token {token}"), |file| format!("--key {}", file.display()));
        let next = format!("locus dcv verify {domain} {proof}{binding}");
        terminal::note(format_args!("once that is published, run: {next}"));
    }
    Ok(Status::Success)
}

fn print_verdict(domain: &Domain, verdict: &Verdict, format: Format) -> Result<Status> {
    let value = verdict_json(domain, verdict, SystemClock.now());
    format.print(&value, format!("{domain}: {}: {verdict}", painted(verdict.name(), verdict)))?;
    let has_failed = matches!(verdict, Verdict::Failed(_));
    Ok(if has_failed { Status::Failure } else { Status::matched(verdict.is_verified()) })
}

fn print_event(event: &ControlEvent, format: Format) -> Result<()> {
    let ControlEvent { expected, change, verdict, at, .. } = event;
    let domain = expected.domain();
    let mut value = verdict_json(domain, verdict, *at);
    value["event"] = change.name().into();
    value["bnd_req"] = expected.requester().map(ToString::to_string).into();
    let requester = expected.requester().map(|it| format!(" ({it})")).unwrap_or_default();
    let change = painted(change.name(), verdict);
    Ok(format.print(&value, format!("{domain}{requester}: {change}: {verdict}"))?)
}

fn painted(name: &str, verdict: &Verdict) -> String {
    terminal::paint(if verdict.is_verified() { terminal::GOOD } else { terminal::DOUBTFUL }, name)
}

fn verdict_json(domain: &Domain, verdict: &Verdict, checked_at: Timestamp) -> Value {
    let (expiry, dnssec, problem) = match verdict {
        Verdict::Verified { expiry, dnssec } => (Some(expiry), *dnssec, None),
        Verdict::Expired { expiry } => (Some(expiry), false, None),
        Verdict::Failed(problem) => (None, false, Some(problem)),
        _ => (None, false, None),
    };
    json!({
        "domain": domain,
        "verified": verdict.is_verified(),
        "verdict": verdict.name(),
        "message": verdict.to_string(),
        "expiry": expiry.map(ToString::to_string),
        "dnssec": dnssec,
        "problem": problem,
        "checked_at": checked_at.to_string(),
    })
}
