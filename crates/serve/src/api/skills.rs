//! `/v1/skills` and `/v1/report`

use agent_locus::{Locus, Outcome, SkillInfo, Target};
use agent_locus_core::json::Reported;
use bytes::Bytes;
use futures_util::{StreamExt as _, TryFutureExt as _, stream};
use http::StatusCode;
use schemars::JsonSchema;
use tokio::sync::mpsc;

use super::call::{Call, refusal};
use super::encoder::{Encoder, streamed};
use super::operation::{JSON, Methods, Operation, Parameter, Reply};

use crate::response::{Refusal, Response};
use crate::workers::interrupted;

const CHUNK_BYTES: usize = 64 << 10;

const TARGET: Parameter = Parameter::optional::<String>("target", "Only this target's skills");
const ENDPOINT: Parameter = Parameter::required::<String>("endpoint", "The URL that was called");
const OUTCOME: Parameter = Parameter::required::<Outcome>("outcome", "How the call went");

pub(super) const LIST: Operation = Operation {
    parameters: &[TARGET],
    replies: &[Reply::json::<SkillList>(
        StatusCode::OK,
        "The skills, in the order of their queries",
    )],
    handler: Some(|call| Box::pin(list(call))),
    ..Operation::new("/v1/skills", "skills", "List the caller's skills")
};

pub(super) const REPORT: Operation = Operation {
    methods: Methods::Post,
    parameters: &[ENDPOINT, OUTCOME],
    replies: &[
        Reply::json::<Reported>(StatusCode::OK, "Some skills have been told"),
        Reply::json::<Reported>(StatusCode::NOT_FOUND, "No skill has that endpoint"),
    ],
    handler: Some(|call| Box::pin(report(call))),
    ..Operation::new("/v1/report", "report", "Say how a direct call to an endpoint went")
};

/// A tenant's skills, in memory and in the store.
#[derive(JsonSchema)]
struct SkillList {
    skills: Vec<SkillInfo>,
}

type Chunks = mpsc::Sender<Result<Bytes, Refusal>>;

/// There may be very many, so they are gathered, written and dropped on another thread.
async fn list(mut call: Call<'_>) -> Result<Response, Refusal> {
    let target = call.target(&TARGET)?;
    let locus = call.tenant.locus.clone();
    let encoder = call.encoder();
    let (sender, mut receiver) = mpsc::channel(1);
    let job = async move {
        let sent =
            async { SkillList::of(&locus, target.as_ref()).await?.send(&encoder, &sender).await };
        tokio::select! {
            biased;
            () = sender.closed() => {}
            result = sent => {
                if let Err(refusal) = result {
                    _ = sender.send(Err(refusal)).await;
                }
            }
        }
    };
    call.tenant.listings.spawn(job).await?;
    let first = receiver.recv().await.ok_or_else(interrupted)??;
    let rest = stream::poll_fn(move |context| receiver.poll_recv(context));
    Ok(streamed(JSON, stream::iter([Ok(first)]).chain(rest)))
}

impl SkillList {
    async fn of(locus: &Locus, target: Option<&Target>) -> Result<Self, Refusal> {
        let skills = match target {
            Some(target) => locus.skills().show(target).await,
            None => locus.skills().list().await,
        };
        Ok(Self { skills: skills.map_err(refusal)? })
    }

    async fn send(self, encoder: &Encoder, chunks: &Chunks) -> Result<(), Refusal> {
        let send = |chunk: Vec<u8>| chunks.send(Ok(chunk.into())).map_err(|_| interrupted());
        let mut chunk = br#"{"skills":["#.to_vec();
        for (position, skill) in self.skills.into_iter().enumerate() {
            if position > 0 {
                chunk.push(b',');
            }
            chunk.extend_from_slice(&encoder.encode(&skill)?);
            if chunk.len() >= CHUNK_BYTES {
                send(std::mem::take(&mut chunk)).await?;
            }
        }
        chunk.extend_from_slice(b"]}");
        send(chunk).await
    }
}

async fn report(mut call: Call<'_>) -> Result<Response, Refusal> {
    let shown: String = call.required(&ENDPOINT)?;
    let outcome = call.required(&OUTCOME)?;
    let locus = &call.tenant.locus;
    let shown = shown.trim();
    let hidden = locus.keyed_urls().endpoint_shown_as(shown, &call.origin());
    let endpoint = hidden.as_deref().unwrap_or(shown);
    let skills = locus.skills().report(endpoint, outcome).await.map_err(refusal)?;
    let status = if skills == 0 { StatusCode::NOT_FOUND } else { StatusCode::OK };
    call.encoder().response(status, &Reported { outcome, skills })
}
