use agent_locus_lab::DnsFault;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::world::{Run, World};

async fn first_line(child: &mut Child) -> String {
    BufReader::new(child.stdout.as_mut().unwrap()).lines().next_line().await.unwrap().unwrap()
}

#[tokio::test]
async fn the_worst_target_decides_the_exit_code_and_spoils_no_other() {
    let world = World::new().await;
    world.run("discover shop.test empty.test").await.exits(1).prints("4 agents");
    let run = world.run("discover a..b empty.test shop.test").await.exits(2);
    run.remarks("\"a..b\" is not a domain").prints("4 agents");

    let answers = world.run("resolve shop.test a..b --json").await.exits(2).lines();
    assert_eq!((&answers[1]["target"], &answers[1]["agents"]), (&json!("a..b"), &json!([])));
    assert_eq!(answers[1]["problems"][0]["kind"], "malformed");
}

#[tokio::test]
async fn arguments_print_in_order_and_a_deadline_ends_the_wait() {
    let world = World::new().await;
    world.run("discover shop.test").await.exits(0);
    world.lab.dns().fail_all(DnsFault::Silence);
    let run =
        world.run("discover slow.test shop.test a..b --json --deadline-ms 300").await.exits(2);
    assert_eq!(run.column("target"), ["slow.test", "shop.test", "a..b"]);
    assert_eq!(run.lines()[0]["problems"][0]["kind"], "timeout");
}

#[tokio::test]
async fn a_list_prints_as_results_arrive() {
    let world = World::new().await;
    world.write("list", "slow.test\nshop.test\n");
    let hold = world.lab.dns().hold("_index._agents.slow.test").unwrap();
    let mut child = world.command("discover --from list --json").spawn().unwrap();
    assert!(first_line(&mut child).await.starts_with(r#"{"target":"shop.test""#));
    hold.release();
    let rest = Run::from(child.wait_with_output().await.unwrap()).exits(1);
    assert_eq!(rest.column("target"), ["slow.test"]);
}

#[cfg(unix)]
#[tokio::test]
async fn an_interrupted_batch_keeps_what_it_learned() {
    let world = World::new().await;
    world.write("list", "slow.test\nshop.test\n");
    let _hold = world.lab.dns().hold("_index._agents.slow.test").unwrap();
    let mut child = world.command("resolve --from list").spawn().unwrap();
    assert!(first_line(&mut child).await.starts_with("shop.test"));

    let interrupt = format!("kill -INT {}", child.id().unwrap());
    Run::of(tokio::process::Command::new("sh").args(["-c", &interrupt])).await.exits(0);
    let run = Run::from(child.wait_with_output().await.unwrap());
    run.exits(2).remarks("interrupted, with 1 target unanswered");
    assert_eq!(world.run("skills list --json").await.column("target"), ["shop.test"]);
}

#[tokio::test]
async fn a_closed_pipe_is_no_error() {
    let world = World::new().await;
    for arguments in ["resolve shop.test", "discover shop.test --json", "skills export"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let child = world.command(arguments).stdout(writer).spawn().unwrap();
        assert_eq!(Run::from(child.wait_with_output().await.unwrap()).exits(0).stderr, "");
    }
    assert_eq!(world.run("skills list --json").await.column("target"), ["shop.test"]);
}
