//! `--semantic` and `--model`, with a model that is made here: a table with one axis for each topic.

use std::fs;

use agent_locus_lab::mcp::{Era, McpServer};
use serde_json::{Value, json};

use crate::tools::{DOCUMENTS, tool, world_with};
use crate::world::{Run, World};

const SPECIAL_TOKENS: [&str; 3] = ["[UNK]", "[CLS]", "[SEP]"];
const TOPICS: [&[&str]; 3] =
    [&["rain", "umbrella", "forecast"], &["invoice", "bill"], &["database"]];
const SEARCH: &str = "search --tools --json --explain --config mcp.json --model model";

/// One field of a protocol buffer that holds bytes.
fn field(number: u8, content: &[u8]) -> Vec<u8> {
    let mut bytes = vec![number << 3 | 2];
    let mut length = content.len();
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    [&bytes, &[length as u8][..], content].concat()
}

/// One that holds a number below 128.
fn small(number: u8, value: usize) -> Vec<u8> {
    vec![number << 3, value as u8]
}

fn write_model(world: &World) {
    let mut tokens = Vec::from(SPECIAL_TOKENS);
    let mut table = vec![[0.0_f32; TOPICS.len()]; tokens.len()];
    for (axis, words) in TOPICS.iter().enumerate() {
        for word in *words {
            tokens.push(word);
            table.push(std::array::from_fn(|other| f32::from(other == axis)));
        }
    }
    let values: Vec<_> = table.concat().into_iter().flat_map(f32::to_le_bytes).collect();
    // The field numbers are those of onnx.proto.
    let shape = [small(1, tokens.len()), small(1, TOPICS.len())].concat();
    let weights = [shape, small(2, 1), field(8, b"table"), field(9, &values)].concat();
    let gather =
        [field(1, b"table"), field(1, b"input_ids"), field(2, b"out"), field(4, b"Gather")];
    let graph = [
        field(1, &gather.concat()),
        field(5, &weights),
        field(11, &field(1, b"input_ids")),
        field(12, &field(1, b"out")),
    ];
    let model = [small(1, 8), field(7, &graph.concat()), field(8, &small(2, 17))].concat();

    let vocabulary: Value =
        tokens.iter().enumerate().map(|(id, token)| (*token, json!(id))).collect();
    let tokenizer = json!({
        "version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "BertPreTokenizer"},
        "normalizer": {"type": "Lowercase"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {
            "type": "WordPiece", "vocab": vocabulary, "unk_token": "[UNK]",
            "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
        },
    });
    fs::create_dir(world.path("model")).unwrap();
    world.write("model/model.onnx", model);
    world.write("model/tokenizer.json", tokenizer.to_string());
}

fn tools() -> [Value; 2] {
    [tool("forecast", "Says if it will rain"), tool("charge", "Sends an invoice to a customer")]
}

async fn with_model() -> World {
    let world = world_with(tools()).await;
    write_model(&world);
    world
}

fn names(run: &Run) -> Vec<String> {
    let tools = run.json()["tools"].as_array().unwrap().clone();
    tools.iter().map(|hit| hit["name"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn a_request_finds_a_tool_that_shares_no_word_with_it() {
    let world = with_model().await;
    world.run("search --tools umbrella --config mcp.json").await.exits(1);
    let run = world.run(&format!("{SEARCH} umbrella")).await.exits(0).prints("similar in meaning");
    assert_eq!(names(&run), ["forecast"]);
    world.run(&format!("{SEARCH} umbrella --semantic=false")).await.exits(1);
}

#[tokio::test]
async fn resolve_goes_by_meaning_and_refuses_what_only_shares_a_word() {
    let world = with_model().await;
    let resolve = "resolve --config mcp.json --model model --text";
    Run::of(world.command(resolve).arg("bill them")).await.exits(0).prints(DOCUMENTS);
    let wrong = Run::of(world.command(resolve).arg("customer database")).await;
    wrong.exits(1).prints("not near enough");
}

#[tokio::test]
async fn a_restart_embeds_only_what_has_changed() {
    let world = with_model().await;
    let search = format!("{SEARCH} bill --max-age 0");
    world.run(&search).await.exits(0).remarks("] 3 agents and tools were embedded");
    world.run(&search).await.exits(0).remarks("] 0 agents and tools were embedded");

    let [forecast, _] = tools();
    let server =
        McpServer::new("documents", Era::Modern).described_tools([forecast, tool("pay", "A bill")]);
    server.serve(world.lab.web(), DOCUMENTS).unwrap();
    let run = world.run(&search).await.exits(0).remarks("] 1 agents and tools were embedded");
    assert_eq!(names(&run), ["pay"]);
}

#[tokio::test]
async fn vectors_of_private_tools_stay_out_of_the_store() {
    let world = with_model().await;
    let server = json!({"url": DOCUMENTS, "headers": {"Authorization": "Bearer t0ken"}});
    world.write("mcp.json", json!({"mcpServers": {"documents": server}}).to_string());
    for _ in 0..2 {
        world
            .run(&format!("{SEARCH} bill"))
            .await
            .exits(0)
            .remarks("] 3 agents and tools were embedded");
    }
}

#[tokio::test]
async fn without_its_model_a_search_goes_by_words_and_says_why() {
    let world = with_model().await;
    let search = "search --tools rain --json --config mcp.json";
    let offline =
        Run::of(world.command(&format!("{search} --semantic")).env("HF_HUB_OFFLINE", "1")).await;
    world.run(&format!("{search} --model nowhere")).await.exits(2).remarks("no such folder");
    let missing = world.run(&format!("{search} --model .")).await;
    world.write("model/model.onnx", "version https://git-lfs.github.com/spec/v1");
    let damaged = world.run(&format!("{search} --model model")).await;
    let cases = [
        (offline, "HF_HUB_OFFLINE"),
        (missing, "has no model.onnx"),
        (damaged, "model.onnx cannot be read"),
    ];
    for (run, cause) in cases {
        let run = run.exits(0).prints("by words alone").prints(cause);
        assert_eq!(
            (names(&run), &run.json()["conclusive"]),
            (vec!["forecast".into()], &json!(false))
        );
    }
}

#[tokio::test]
async fn what_words_alone_chose_is_not_remembered() {
    let world = with_model().await;
    world.run(&format!("discover {DOCUMENTS}")).await.exits(0);
    let resolve = |model: &str| {
        let mut command = world.command(&format!("resolve --model {model} --text"));
        command.arg("sends customer");
        command
    };
    Run::of(&mut resolve("model")).await.exits(1);
    Run::of(&mut resolve(".")).await.exits(0);
    Run::of(&mut resolve("model")).await.exits(1);
}
