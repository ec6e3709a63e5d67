use std::io::ErrorKind::ConnectionRefused;

use agent_locus_lab::{Lab, RecordType};
use tokio::{io::AsyncReadExt, net::TcpStream};

use crate::clients::{DnsConnection, https, status, texts};

#[tokio::test]
async fn an_outage_cuts_everything_and_a_restart_brings_the_same_world_back() {
    let lab = Lab::start().await.unwrap();
    let endpoint = lab.organisation("shop.test", 1).unwrap().remove(0);
    let client = https(&lab);
    let (web_hold, dns_hold) = (lab.web().hold_all(), lab.dns().hold_all());
    let call = tokio::spawn(client.get(&endpoint).send());
    let mut connection = DnsConnection::open(&lab).await;
    connection.send("shop.test", RecordType::A).await;
    tokio::join!(web_hold.reached(), dns_hold.reached());

    lab.stop().await;
    assert!(call.await.unwrap().is_err());
    assert!(connection.0.read_u8().await.is_err());
    for port in [lab.dns_addr().port(), lab.https_port(), lab.http_port()] {
        let refusal = TcpStream::connect(("127.0.0.1", port)).await.unwrap_err();
        assert_eq!(refusal.kind(), ConnectionRefused);
    }

    drop((web_hold, dns_hold));
    lab.restart().await.unwrap();
    assert_eq!(status(&client, &endpoint).await, 200);
    assert_eq!(texts(&lab, "_index._agents.shop.test").await, ["agents=a0:mcp"]);
}

#[tokio::test]
async fn dropping_the_lab_closes_its_connections() {
    let lab = Lab::start().await.unwrap();
    let hold = lab.web().hold_all();
    let call = tokio::spawn(https(&lab).get("https://shop.test/").send());
    let mut connection = DnsConnection::open(&lab).await;
    connection.send("shop.test", RecordType::A).await;
    tokio::join!(connection.receive(), hold.reached());

    drop(lab);
    assert!(call.await.unwrap().is_err());
    assert!(connection.0.read_u8().await.is_err());
}
