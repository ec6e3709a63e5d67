//! From a text to its vector. Everything here blocks.

use std::fmt::Display;
use std::fs;
use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;

use agent_locus_core::{Digest, Problem, ProblemKind};
use rayon::prelude::*;
use rten::{ModelOptions, RunOptions, ThreadPool, Value};
use tokenizers::{EncodeOptions, Override, Tokenizer};

use crate::files::ModelFiles;

/// A description says what a tool does at its start, and the time grows with every token.
const MAX_TOKENS: usize = 128;
const MAX_TEXT_BYTES: usize = 16 * MAX_TOKENS;
const MAX_THREADS: usize = 8;

pub(crate) struct Model {
    graph: rten::Model,
    tokenizer: Tokenizer,
    /// Whether a text's vector is that of its first token, and not the mean of all.
    pools_first_token: bool,
    /// rten's global pool would have no threads in a forked process.
    threads: Arc<ThreadPool>,
    identity: Digest,
}

impl Model {
    pub(crate) fn load(files: &ModelFiles) -> Result<Self, Problem> {
        let read = |path: &Path| fs::read(path).map_err(|error| unreadable(path, error));
        let weights = read(&files.weights)?;
        let tokenizer = read(&files.tokenizer)?;
        let pooling = files.pooling.as_deref().map(read).transpose()?.unwrap_or_default();
        let pooling = serde_json::from_slice::<serde_json::Value>(&pooling).unwrap_or_default();
        let pools_first_token = pooling["pooling_mode_cls_token"] == true;
        let identity = Digest::of([&weights[..], &tokenizer[..], &[u8::from(pools_first_token)]]);

        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let threads = Arc::new(ThreadPool::with_num_threads(cores.min(MAX_THREADS)));
        let (graph, tokenizer) = threads.run(|| {
            rayon::join(
                || ModelOptions::with_all_ops().prepack_weights(true).load(weights),
                || tokenizers::from_bytes(tokenizer),
            )
        });
        Ok(Self {
            graph: graph.map_err(|error| unreadable(&files.weights, error))?,
            tokenizer: tokenizer.map_err(|error| unreadable(&files.tokenizer, error))?,
            pools_first_token,
            threads,
            identity,
        })
    }

    pub(crate) fn identity(&self) -> Digest {
        self.identity
    }

    /// Each text is run by itself: with 8-bit weights, its vector would depend on the rest of a batch.
    pub(crate) fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, Problem> {
        self.threads.run(|| texts.par_iter().map(|text| self.embed_one(text)).collect())
    }

    fn embed_one(&self, text: &str) -> Result<Vec<f32>, Problem> {
        let ids = self.token_ids(text)?;
        let tokens = ids.len();
        let mut inputs = Vec::new();
        for &input in self.graph.input_ids() {
            let values = match self.graph.node_info(input).and_then(|info| info.name()) {
                Some("attention_mask") => vec![1; tokens],
                Some("token_type_ids") => vec![0; tokens],
                _ => ids.clone(),
            };
            inputs.push((input, Value::from_shape([1, tokens], values).map_err(failed)?.into()));
        }
        let output = self.graph.output_ids().first().ok_or_else(|| failed("it has no output"))?;
        let options = RunOptions::default().with_thread_pool(Some(Arc::clone(&self.threads)));
        let output = self.graph.run(inputs, &[*output], Some(options)).map_err(failed)?.pop();
        let output = output.ok_or_else(|| failed("it gave no output"))?;
        let ([_, _, dimensions], values) = output.into_shape_vec::<f32, 3>().map_err(failed)?;

        let mut sum = vec![0.0; dimensions];
        let pooled = if self.pools_first_token { 1 } else { tokens };
        for token in values.chunks_exact(dimensions.max(1)).take(pooled) {
            for (total, value) in sum.iter_mut().zip(token) {
                *total += value;
            }
        }
        let length = sum.iter().map(|value| value * value).sum::<f32>().sqrt();
        Ok(sum.into_iter().map(|value| value / length.max(f32::MIN_POSITIVE)).collect())
    }

    fn token_ids(&self, text: &str) -> Result<Vec<i32>, Problem> {
        let text = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
        let mut options = EncodeOptions::default();
        options.padding = Override::Off;
        options.truncation = Override::Off;
        // `[SEP]` in a description is text.
        options.encode_special_tokens = true;
        let encodings = self.tokenizer.encode(text, &options).wait().map_err(failed)?;
        let mut ids: Vec<_> =
            encodings.iter().flat_map(|it| it.ids()).map(|id| id.cast_signed()).collect();
        if ids.len() > MAX_TOKENS {
            // The last token marks the end.
            ids.drain(MAX_TOKENS - 1..ids.len() - 1);
        }
        Ok(ids)
    }
}

fn unreadable(file: &Path, cause: impl Display) -> Problem {
    let message = format!("the model's file {} cannot be read: {cause}", file.display());
    Problem::new(ProblemKind::Malformed, message)
}

fn failed(cause: impl Display) -> Problem {
    Problem::new(ProblemKind::Malformed, format!("the model cannot embed a text: {cause}"))
}
