//! The default model, from Hugging Face's cache folder or else from its hub.

use std::env;
use std::error::Error;
use std::iter::successors;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use agent_locus_core::{Problem, ProblemKind};
use hf_hub::progress::{DownloadEvent, Progress, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError};
use tokio::time::timeout;

use crate::files::{ModelFiles, TOKENIZER, WEIGHTS};
use crate::off_thread;

/// sentence-transformers' all-MiniLM-L6-v2, exported to ONNX with 8-bit weights.
const OWNER: &str = "Xenova";
const NAME: &str = "all-MiniLM-L6-v2";
const REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";
const DOWNLOAD_TIME: Duration = Duration::from_secs(600);
/// A machine that is offline should soon go on by words.
const RETRIES: usize = 2;
const BYTES_PER_REPORT: u64 = 5_000_000;

pub(crate) async fn default_model() -> Result<ModelFiles, Problem> {
    let builder = HFClient::builder().cache_dir(cache_folder()?).retry_max_attempts(RETRIES);
    let client = off_thread(|| builder.build().map_err(not_fetched)).await?;
    let tokenizer = file(&client, TOKENIZER).await?;
    let weights = file(&client, WEIGHTS[0]).await?;
    Ok(ModelFiles { weights, tokenizer, pooling: None })
}

async fn file(client: &HFClient, name: &str) -> Result<PathBuf, Problem> {
    let repository = client.model(OWNER, NAME);
    let request = repository.download_file().filename(name).revision(REVISION);
    match request.clone().local_files_only(true).send().await {
        Err(HFError::LocalEntryNotFound { .. }) => {}
        cached => return cached.map_err(not_fetched),
    }
    if env::var("HF_HUB_OFFLINE")
        .is_ok_and(|it| matches!(&*it.to_uppercase(), "1" | "ON" | "YES" | "TRUE"))
    {
        return Err(not_fetched("HF_HUB_OFFLINE is set"));
    }

    let folder = client.cache_dir().display();
    tracing::info!(target: "agent_locus::progress", "downloading {name} of {OWNER}/{NAME} to {folder}");
    let downloading = request.progress(Progress::new(ProgressLog::default())).send();
    timeout(DOWNLOAD_TIME, downloading).await.map_err(not_fetched)?.map_err(|error| {
        let causes = successors(Some(&error as &dyn Error), |&error| error.source());
        not_fetched(causes.last().map(ToString::to_string).unwrap_or_default())
    })
}

#[derive(Default)]
struct ProgressLog {
    reports: AtomicU64,
}

impl ProgressHandler for ProgressLog {
    fn on_progress(&self, event: &ProgressEvent) {
        let (done, total) = match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.first().map_or((0, 0), |file| (file.bytes_completed, file.total_bytes))
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed,
                total_bytes,
                ..
            }) => (*bytes_completed, *total_bytes),
            _ => return,
        };
        let due = done / BYTES_PER_REPORT;
        if self.reports.fetch_max(due, Ordering::Relaxed) < due {
            let [done, total] = [done, total].map(|bytes| bytes / 1_000_000);
            tracing::info!(target: "agent_locus::progress", "downloaded {done} of {total} MB");
        }
    }
}

/// The folder that Hugging Face's own tools use. Without `HOME`, hf-hub would trust one in `/tmp`.
fn cache_folder() -> Result<PathBuf, Problem> {
    let variable = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let caches = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let home = || variable("HF_HOME").or_else(|| Some(caches()?.join("huggingface")));
    let folder = variable("HF_HUB_CACHE").or_else(|| Some(home()?.join("hub")));
    folder.ok_or_else(|| not_fetched("there is no home folder, so set HF_HOME"))
}

fn not_fetched(cause: impl ToString) -> Problem {
    let cause = cause.to_string();
    let message = format!(
        "the model {OWNER}/{NAME} could not be fetched from Hugging Face ({cause}); \
         the setting `model` names a folder to use instead"
    );
    Problem::new(ProblemKind::Unreachable, message)
}
