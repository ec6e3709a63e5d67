//! `_mcp` records.

use agent_locus_core::ProblemKind;
use agent_locus_lab::Record;
use agent_locus_search::inspect;

use crate::world::*;

#[tokio::test]
async fn every_dialect_is_a_server_and_nothing_else_is() {
    let world = World::start().await;
    for text in [
        "v=mcp1; src=https://shop.test/a; endpoint=https://shop.test/loses; auth=oauth2",
        "V=mcp1; Endpoint=https://shop.test/b; registry=https://shop.test/registry",
        "v=mcp1; url=https://shop.test/c; proto=sse; priority=5",
        "v=mcp1 endpoint=https://shop.test/d",
        "v=mcp1; registry=https://shop.test/registry",
        "v=MCPv1; k=ed25519; p=AAAA",
        "v=spf1 -all",
        "v=mcp1; src=http://shop.test/plain",
        "v=mcp1; url=https://shop.test/.well-known/mcp.json",
    ] {
        world.add("_mcp", Record::txt(text));
    }

    let answer = world.look_up("mcp-dns").await;
    let found = agents(&answer);
    assert_eq!(found.iter().map(|it| &it.name).collect::<Vec<_>>(), ["a", "b", "d", "c"]);
    assert_eq!(found[0].auth, ["oauth2"]);
    assert_eq!(found[3].endpoints[0].binding, Some("sse".into()));
    assert_eq!(kinds(&answer.notes), [ProblemKind::Malformed]);
    assert_eq!(kinds(&answer.items[1].notes), [ProblemKind::Missing]);
    world.dns().set_shuffle(Some(1));
    assert_eq!(world.look_up("mcp-dns").await, answer);
}

#[test]
fn a_name_has_its_host_only_when_two_would_be_alike() {
    let names = |urls: &[&str]| {
        let text: String = urls.iter().map(|url| format!("v=mcp1; src=https://{url}\n")).collect();
        let found = inspect(text.as_bytes(), Some(&"https://shop.test".parse().unwrap()));
        found.agents.iter().map(|agent| agent.name.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(names(&["a.test/mcp"]), [DOMAIN]);
    assert_eq!(names(&["b.test", "b.test/public/"]), [DOMAIN, "public"]);
    assert_eq!(names(&["a.test/x", "b.test/x", "b.test/y"]), ["x@a.test", "x@b.test", "y"]);
}
