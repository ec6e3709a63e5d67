use crate::world::World;

#[tokio::test]
async fn the_demo_runs_on_servers_and_a_store_of_its_own() {
    let world = World::new().await;
    let run = world.run("demo --json").await.exits(0);
    assert_eq!(
        run.column("step"),
        ["cold", "warm", "hot", "restart", "move", "recovery", "search", "failover"]
    );
    let asked_dns: Vec<_> = run.lines().iter().map(|step| step["dns_queries"] != 0).collect();
    assert_eq!(asked_dns[..7], [true, false, false, false, true, false, true]);
    assert_eq!((world.take_traffic(), world.path("store").exists()), (0, false));
}
