//! Where a model's files are.

use std::path::{Path, PathBuf};

use agent_locus_core::{Problem, ProblemKind};

pub(crate) const TOKENIZER: &str = "tokenizer.json";
/// As Hugging Face's ONNX exports name them, with the quicker one first.
pub(crate) const WEIGHTS: [&str; 4] =
    ["onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx"];

pub(crate) struct ModelFiles {
    pub(crate) weights: PathBuf,
    pub(crate) tokenizer: PathBuf,
    /// sentence-transformers' settings for how the tokens' vectors become one.
    pub(crate) pooling: Option<PathBuf>,
}

impl ModelFiles {
    /// It blocks.
    pub(crate) fn in_folder(folder: &Path) -> Result<Self, Problem> {
        let find = |name: &str| Some(folder.join(name)).filter(|path| path.is_file());
        let problem = |what: &str| {
            let message = format!("the model's folder {} {what}", folder.display());
            Problem::new(ProblemKind::Missing, message)
        };
        let weights = WEIGHTS.into_iter().find_map(find);
        Ok(Self {
            weights: weights.ok_or_else(|| {
                problem("has no model.onnx or model_quantized.onnx, in itself or in onnx/")
            })?,
            tokenizer: find(TOKENIZER).ok_or_else(|| problem("has no tokenizer.json"))?,
            pooling: find("1_Pooling/config.json"),
        })
    }
}
