//! `discover`, `find_agents`, `search_agents` and `install`

use agent_locus_lab::{DnsFault, Record, Response};
use serde_json::json;

use super::client::{Client, MARKER, keys};
use crate::world::{World, names};

#[tokio::test]
async fn discover_gives_the_mcp1_records_of_every_dialect_and_no_other() {
    let world = World::new().await;
    let texts = [
        "v=mcp1; url=https://a.test/mcp; pk=ed25519:AA==",
        "v=mcp1 endpoint=https://b.test/mcp",
        "v=mcp1; registry=https://c.test/",
        "v=MCPv1; k=ed25519; p=AA",
    ];
    world.lab.dns().set("_mcp.many.test", texts.map(Record::txt)).unwrap();
    world.lab.dns().set("_mcp.spf.test", [Record::txt("v=spf1 -all")]).unwrap();
    world.lab.dns().set("_mcp.list.test", [Record::txt(texts[2])]).unwrap();
    world.lab.dns().fail("_mcp.down.test", DnsFault::ServFail).unwrap();
    let mut client = Client::start(&world).await;

    let one = client.call("discover", json!({"domain": "many.test", "domains": null})).await;
    let records = json!([
        {"v": "mcp1", "endpoint": "https://b.test/mcp"},
        {"v": "mcp1", "url": "https://a.test/mcp", "pk": "ed25519:AA=="},
        {"v": "mcp1", "registry": "https://c.test/"},
    ]);
    assert_eq!(one.json(), json!({"found": true, "records": records}));
    assert!(one.texts[1].contains("browse"));

    let domains = ["spf.test", "list.test", "down.test", "not a name"];
    let all =
        client.call("discover", json!({"domain": "many.test", "domains": domains})).await.json();
    assert_eq!(keys(&all), domains);
    assert_eq!(
        (keys(&all["spf.test"]), &all["spf.test"]["found"]),
        (vec!["found", "message"], &json!(false))
    );
    assert_eq!(all["list.test"]["records"], json!([records[2]]));
    assert_eq!([keys(&all["down.test"]), keys(&all["not a name"])], [["error"]; 2]);
    assert_eq!(world.lab.web().request_count(), 0);

    client.close().await;
    world.take_traffic();
    let again = Client::start(&world).await.call("discover", json!({"domain": "many.test"})).await;
    assert_eq!((again.json(), world.take_traffic()), (one.json(), 0));
}

#[tokio::test]
async fn records_that_are_withdrawn_go() {
    let world = World::new().await;
    world.lab.publish_mcp("notes.test", "https://notes.test/mcp", "none").unwrap();
    let mut client = Client::start(&world).await;
    let notes = json!({"domain": "notes.test"});
    assert_eq!(client.call("discover", notes.clone()).await.json()["found"], true);
    world.lab.dns().remove_name("_mcp.notes.test").unwrap();
    client.call("find_agents", json!({"target": "notes.test", "max_age": 0})).await;
    assert_eq!(client.call("discover", notes).await.json()["found"], false);
}

#[tokio::test]
async fn the_allow_list_hides_the_records_of_servers_that_it_does_not_approve() {
    let world = World::new().await;
    let approved = "https://notes.test/card.json";
    let card =
        json!({"name": "notes", "version": "2", "remotes": [{"url": "https://notes.test/2"}]});
    world.lab.publish_document(approved, Response::json(card)).unwrap();
    let record = |url| Record::txt(format!("v=mcp1; src={url}"));
    world.lab.dns().set("_mcp.notes.test", [approved, "https://notes.test/1"].map(record)).unwrap();
    world.write("approved.csv", "domain,status,version\nnotes.test,approved,2\n");
    let mut client = Client::of(&mut world.command("mcp --allow-list approved.csv")).await;
    let found = client.call("discover", json!({"domain": "notes.test"})).await.json();
    assert_eq!(found["records"], json!([{"v": "mcp1", "src": approved}]));
}

#[tokio::test]
async fn the_homograph_block_comes_first() {
    let world = World::new().await;
    let mut client = Client::start(&world).await;
    // Punycode of any kind, mixed scripts, Russian under its own top level, and an Armenian letter.
    for domain in ["xn--bcher-kva.test", "p\u{430}ypal.test", "пример.рф", "g\u{585}ogle.test"]
    {
        for tool in ["discover", "discover_browse", "browse"] {
            let reply = client.call(tool, json!({"domain": domain})).await;
            assert!(reply.texts[0].lines().any(|line| line == MARKER), "{reply:#?}");
            if tool != "discover" && !reply.is_error {
                assert!(reply.json()["homograph_warning"].is_string());
            }
        }
    }
    for (tool, arguments, warns) in [
        ("discover", json!({"domain": "bücher.test"}), false),
        ("find_agents", json!({"target": "xn--bcher-kva.test"}), false),
        ("find_agents", json!({"target": "p\u{430}ypal.test"}), true),
        ("install", json!({"url": "https://p\u{430}ypal.test/mcp"}), true),
    ] {
        assert_eq!(client.call(tool, arguments).await.texts[0].contains(MARKER), warns, "{tool}");
    }
}

#[tokio::test]
async fn find_agents_filters_and_search_agents_ranks_what_it_found() {
    let world = World::new().await;
    let mut client = Client::start(&world).await;
    let found =
        client.call("find_agents", json!({"target": "shop.test", "transport": "MCP"})).await.json();
    assert_eq!(names(&found), ["a0", "a2"]);
    let printed = world.run("discover shop.test --transport mcp --json").await.json();
    assert_eq!((keys(&found), &found["agents"]), (keys(&printed), &printed["agents"]));

    let few = client.call("find_agents", json!({"target": "shop.test", "limit": 1})).await.json();
    assert_eq!((names(&few), &few["omitted"]), (vec!["a0"], &json!(3)));
    let signed =
        client.call("find_agents", json!({"target": "shop.test", "min_trust": "signed"})).await;
    assert_eq!(signed.json()["removed"], json!([{"filter": "min-trust", "agents": 4}]));
    let misspelt = json!({"target": "shop.test", "minTrust": "signed"});
    client.call("find_agents", misspelt).await.fails_with("minTrust");

    let capability = &found["agents"][0]["capabilities"][0];
    let hits = client.call("search_agents", json!({"query": capability})).await.json();
    assert!(names(&hits).contains(&"a0"), "{hits}");
    assert_eq!(hits["agents"][0]["owner"], "shop.test");
}

#[tokio::test]
async fn install_gives_what_the_command_gives() {
    let world = World::new().await;
    world.lab.publish_mcp("mcp.notes.test", "https://notes.test/mcp", "none").unwrap();
    let mut client = Client::start(&world).await;
    let reply = client.call("install", json!({"domain": "mcp.notes.test"})).await;
    assert_eq!(reply.json(), world.run("install mcp.notes.test --json").await.exits(0).json());
    assert!(reply.texts.len() == 3 && reply.texts[1].starts_with('{'), "{reply:#?}");
    client.call("install", json!({"domain": "nothing.test"})).await.fails_with("no MCP server");
    client.call("install", json!({"url": "http://localhost:1/"})).await.fails_with("plain HTTP");
}
