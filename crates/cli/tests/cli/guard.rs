use crate::world::{Run, World};

#[tokio::test]
async fn the_environments_proxy_is_not_used_unasked() {
    let world = World::new().await;
    let front = world.lab.open_proxy(None).unwrap();
    let proxy = format!("http://{}", front.addr());

    let mut command = world.command("discover shop.test");
    let usual = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"].map(|name| (name, &proxy));
    Run::of(command.envs(usual)).await.exits(0);
    assert_eq!(front.connection_count(), 0);

    world.run(&format!("discover shop.test --proxy {proxy}")).await.exits(0);
    assert_ne!(front.connection_count(), 0);
}
