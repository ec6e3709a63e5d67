//! The JSON API.

mod ard;
mod events;
mod keys;
mod lookup;
mod openapi;
mod parameters;
mod scopes;
mod skills;

use reqwest::{Method, Response};
use serde_json::Value;

use crate::stage::{Running, json};

async fn get(server: &Running, path: &str) -> (u16, Value) {
    read(server.get(path).await).await
}

async fn post(server: &Running, path: &str, body: Value) -> (u16, Value) {
    read(server.request(Method::POST, path).body(body.to_string()).send().await.unwrap()).await
}

async fn read(response: Response) -> (u16, Value) {
    (response.status().as_u16(), json(response).await)
}

/// One field of each item in a list.
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}

fn sorted(mut items: Vec<&str>) -> Vec<&str> {
    items.sort_unstable();
    items
}

/// The next message in a stream of server-sent events.
async fn next_message(stream: &mut Response) -> Option<String> {
    let mut message = Vec::new();
    while !message.ends_with(b"\n\n") {
        message.extend(stream.chunk().await.unwrap()?);
    }
    Some(String::from_utf8(message).unwrap())
}

async fn next_event(stream: &mut Response) -> Value {
    let message = next_message(stream).await.unwrap();
    serde_json::from_str(message.strip_prefix("data: ").unwrap()).unwrap()
}

async fn subscribe(server: &Running) -> Response {
    let mut stream = server.get("/v1/events").await;
    assert_eq!(next_message(&mut stream).await.unwrap(), ": subscribed\n\n");
    stream
}
