//! What a caller needs around `invoke`: an operation's address, and a reply of bounded size.

use agent_locus::Outcome;
use agent_locus::http::{self, Operation};
use agent_locus_lab::Response;
use serde_json::{Value, json};

use crate::world::*;

const DESCRIPTION: &str = "\u{feff}openapi: 3.1.0\r
info: {title: Files, version: '1'}\r
servers: [{url: /v1/}]\r
paths:\r
  /files/{name}.{kind}: {put: {operationId: putFile}}\r
  /folders/{name}/: {get: {}}\r
";

#[tokio::test]
async fn an_operation_is_found_in_yaml_and_its_arguments_stay_in_their_places() {
    let world = World::new().await;
    let description = Response::ok("application/yaml", DESCRIPTION);
    world.lab.publish_document("https://shop.test/openapi.yaml", description).unwrap();
    let locus = world.locus();
    let found = locus.discover(&query(SHOP)).await.unwrap();
    let (api, server) = (&found.agents[0], &found.agents[0].endpoints[0].url);

    let put = Operation::find(api, "PUTFILE").await.unwrap();
    let url = put.url(server, &[("name", "../{kind}?"), ("kind", "txt"), ("by", "a&b")]).unwrap();
    assert_eq!(put.method, "PUT");
    assert_eq!(url.as_str(), "https://shop.test/v1/files/..%2F%7Bkind%7D%3F.txt?by=a%26b");
    assert!(put.url(server, &[("name", "a")]).unwrap_err().message.contains("\"kind\""));

    let get = Operation::find(api, "GET /folders/{name}/").await.unwrap();
    assert_eq!(get.url(server, &[("name", "a")]).unwrap().path(), "/v1/folders/a/");
    for name in ["", ".", ".."] {
        assert!(get.url(server, &[("name", name)]).is_err(), "{name}");
    }
    assert!(Operation::find(api, "nothing").await.unwrap_err().message.contains("no operation"));
}

#[tokio::test]
async fn a_reply_that_is_not_json_blames_the_endpoint_and_a_long_one_does_not() {
    let world = World::new().await;
    let client = world.locus().http_client().await.unwrap();
    for (response, expected) in [
        (Response::json("[1]"), Ok(json!([1]))),
        (Response::json("parked"), Err(Outcome::WrongProtocol)),
        (Response::json("[1]").endless(), Err(Outcome::AppError)),
    ] {
        world.lab.publish_document(OLD, response).unwrap();
        let reply = http::json::<Value>(http::call(client.get(OLD)).await.unwrap(), 64).await;
        assert_eq!(reply.map_err(|failure| failure.outcome), expected);
    }
}
