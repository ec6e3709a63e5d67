//! The default model, from Hugging Face's cache folder or else from its hub.

use std::env;
use std::error::Error;
use std::iter::successors;
use std::path::PathBuf;
use std::time::Duration;

use agent_locus_core::{Problem, ProblemKind};
use hf_hub::api::tokio::ApiBuilder;
use hf_hub::{Cache, Repo, RepoType};
use tokio::time::timeout;

use crate::files::{ModelFiles, TOKENIZER, WEIGHTS};
use crate::off_thread;

/// sentence-transformers' all-MiniLM-L6-v2, exported to ONNX with 8-bit weights.
const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
const REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";
const DOWNLOAD_TIME: Duration = Duration::from_secs(600);

pub(crate) async fn default_model() -> Result<ModelFiles, Problem> {
    let cache = cache()?;
    let repository = Repo::with_revision(REPOSITORY.into(), RepoType::Model, REVISION.into());
    // Python's client leaves no `refs` file for a commit, and hf-hub's own look-up needs one.
    let snapshot = cache.path().join(repository.folder_name()).join("snapshots").join(REVISION);
    let files = ModelFiles {
        weights: snapshot.join(WEIGHTS[0]),
        tokenizer: snapshot.join(TOKENIZER),
        pooling: None,
    };
    let is_missing = move |name: &&str| !snapshot.join(name).is_file();
    let missing =
        move || Ok(Vec::from_iter([TOKENIZER, WEIGHTS[0]].into_iter().filter(is_missing)));
    let missing = off_thread(missing).await?;
    if missing.is_empty() {
        return Ok(files);
    }
    if env::var("HF_HUB_OFFLINE")
        .is_ok_and(|it| matches!(&*it.to_uppercase(), "1" | "ON" | "YES" | "TRUE"))
    {
        return Err(not_fetched("HF_HUB_OFFLINE is set"));
    }

    let folder = cache.path().display();
    tracing::info!(target: "agent_locus::progress", "downloading {REPOSITORY} (24 MB) to {folder}");
    let downloading = timeout(DOWNLOAD_TIME, download(cache, repository, missing)).await;
    downloading.map_err(not_fetched)?.map_err(|error| {
        let causes = successors(Some(&*error as &dyn Error), |&error| error.source());
        not_fetched(causes.last().map(ToString::to_string).unwrap_or_default())
    })?;
    Ok(files)
}

/// The client draws a progress bar if standard error is a terminal.
async fn download(
    cache: Cache,
    repository: Repo,
    names: Vec<&str>,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    // The client takes the process's provider, and this fails only if there is one already.
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let mut builder = ApiBuilder::from_cache(cache);
    if let Ok(endpoint) = env::var("HF_ENDPOINT") {
        builder = builder.with_endpoint(endpoint.trim_end_matches('/').to_owned());
    }
    let repository = tokio::task::spawn_blocking(|| builder.build()).await??.repo(repository);
    for name in names {
        // Another process may have fetched it in the meantime.
        repository.get(name).await?;
    }
    Ok(())
}

/// The folder that Hugging Face's own tools use. hf-hub reads only one of their variables, and panics
/// without a home folder.
fn cache() -> Result<Cache, Problem> {
    let variable = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let caches = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let home = || variable("HF_HOME").or_else(|| Some(caches()?.join("huggingface")));
    let folder = variable("HF_HUB_CACHE").or_else(|| Some(home()?.join("hub")));
    folder.map(Cache::new).ok_or_else(|| not_fetched("there is no home folder, so set HF_HOME"))
}

fn not_fetched(cause: impl ToString) -> Problem {
    let cause = cause.to_string();
    let message = format!(
        "the model {REPOSITORY} could not be fetched from Hugging Face ({cause}); \
         the setting `model` names a folder to use instead"
    );
    Problem::new(ProblemKind::Unreachable, message)
}
