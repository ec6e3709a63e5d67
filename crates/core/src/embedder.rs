//! The trait behind semantic ranking.

use async_trait::async_trait;

use crate::{Digest, Problem};

/// A model that turns texts into vectors, which lie close together if the texts mean the same.
#[async_trait]
pub trait Embedder: Send + Sync + 'static {
    /// Loads the model if need be, and gives a digest that differs for any other model.
    async fn load(&self) -> Result<Digest, Problem>;

    /// A vector of length one for each text, in order. It does not block the thread that calls it.
    async fn embed(&self, texts: Vec<String>) -> Result<Vec<Vec<f32>>, Problem>;
}
