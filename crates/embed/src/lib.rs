//! The embedding model behind agent-locus's semantic search. It runs on rten, which is pure Rust.
//!
//! Programs depend on the `agent-locus` crate with its feature `semantic`.

mod files;
mod hub;
mod model;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Digest, Embedder, Problem, ProblemKind, async_trait};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use self::files::ModelFiles;
use self::model::Model;

/// Searches go on by words alone in the meantime, and none waits for a download that has just failed.
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// An ONNX model that is loaded, and if need be fetched, when it is first used.
pub struct OnnxEmbedder {
    folder: Option<PathBuf>,
    state: Mutex<State>,
}

enum State {
    Unused,
    Loaded(Arc<Model>),
    Failed(Problem, Instant),
}

impl OnnxEmbedder {
    /// For the model in `folder`, or else the default one from Hugging Face. This does no I/O.
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, state: Mutex::new(State::Unused) }
    }

    async fn model(&self) -> Result<Arc<Model>, Problem> {
        let mut state = self.state.lock().await;
        match &*state {
            State::Loaded(model) => return Ok(Arc::clone(model)),
            State::Failed(problem, at) if at.elapsed() < RETRY_AFTER => return Err(problem.clone()),
            State::Unused | State::Failed(..) => {}
        }
        let loaded = self.read().await.map(Arc::new);
        *state = match &loaded {
            Ok(model) => State::Loaded(Arc::clone(model)),
            Err(problem) => State::Failed(problem.clone(), Instant::now()),
        };
        loaded
    }

    async fn read(&self) -> Result<Model, Problem> {
        let files = match self.folder.clone() {
            Some(folder) => off_thread(move || ModelFiles::in_folder(&folder)).await?,
            None => hub::default_model().await?,
        };
        off_thread(move || Model::load(&files)).await
    }
}

#[async_trait]
impl Embedder for OnnxEmbedder {
    async fn load(&self) -> Result<Digest, Problem> {
        Ok(self.model().await?.identity())
    }

    async fn embed(&self, texts: Vec<String>) -> Result<Vec<Vec<f32>>, Problem> {
        let model = self.model().await?;
        off_thread(move || model.embed(&texts)).await
    }
}

/// A model's file can make rten panic, which this turns into a problem too.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    spawn_blocking(work)
        .await
        .map_err(|error| Problem::new(ProblemKind::Internal, error.to_string()))?
}
