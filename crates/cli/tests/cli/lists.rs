use crate::world::World;

const FROM_STDIN: &str = "discover --from - --json --source aid";

#[tokio::test]
async fn lists_are_read_as_people_save_them() {
    let world = World::new().await;
    let utf16 = |bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        "\u{feff}a.test\r\nb.test\r\n".encode_utf16().flat_map(bytes).collect()
    };
    let texts = [
        "a.test\nb.test",
        "a.test\r\nb.test\r\n",
        "a.test\rb.test\r",
        "\u{feff}a.test\n\u{feff}b.test\n",
        "# partners\n\n  a.test\t# ours\n \u{a0}\nb.test#theirs\n",
        "a.test\nA.Test.\nhttps://a.test/\nb.test\nb.test\n",
        "\"a.test\",\n'https://b.test/#top'\n,,\n",
    ];
    let encoded = [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
    for list in texts.map(Vec::from).into_iter().chain(encoded) {
        let mut targets = world.pipe(&list, FROM_STDIN).await.exits(1).column("target");
        targets.sort();
        assert_eq!(targets, ["a.test", "b.test"], "{}", list.escape_ascii());
    }
}

#[tokio::test]
async fn a_bad_line_is_named_and_spoils_only_itself() {
    let world = World::new().await;
    world.write("list", b"# partners\r\n\r\nnot a domain\r\nshop.test\r\nb\xfccher.test\r\n");
    let run = world.run("discover --from list").await.exits(2).prints("4 agents");
    run.remarks("list, line 3: \"not a domain\"").remarks("list, line 5:");
}

#[tokio::test]
async fn a_list_that_cannot_be_used_is_an_error() {
    let world = World::new().await;
    world.run("discover --from missing").await.exits(2).remarks("cannot read missing");
    world.pipe("# nobody\n", FROM_STDIN).await.exits(2).remarks("lists no targets");
    world.write("huge", vec![b'\n'; (16 << 20) + 1]);
    world.run("discover --from huge").await.exits(2).remarks("over the limit of 16 MiB");
}
