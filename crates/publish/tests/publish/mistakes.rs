//! Manifests as people write and save them.

use agent_locus_lab::SigningKey;
use agent_locus_publish::Error;

use crate::site::*;

#[tokio::test]
async fn a_mistake_is_reported_with_its_line_and_nothing_is_written() {
    let site = Site::new().await;
    site.write("rsa.pem", SigningKey::eddsa("other").unwrap().pem().unwrap());
    site.write(
        "card.json",
        r#"{"name": "x", "url": "https://shop.test/x", "skills": [{"id": "y"}]}"#,
    );
    let good = [SIGNED, BILLING].concat();
    let add = |line: &str| format!("{good}{line}\n");
    for (text, line, cause) in [
        (good.replace("\"shop.test\"", "\"https://shop.test\""), 1, "domain must be"),
        (good.replace("key.pem", "lost.pem"), 2, "cannot read"),
        (good.replace("key.pem", "rsa.pem"), 2, "not a P-256 key"),
        (good.replace("key.pem", "card.json"), 2, "not an unencrypted private key"),
        (good.replace("\"billing\"", "\"Billing Desk\""), 4, "one DNS label"),
        (good.replace("\"billing\"", "\"../x\""), 4, "one DNS label"),
        (good.replace("\"mcp\"", "\"grpc\""), 5, "mcp, a2a or openapi"),
        (good.replace("\"mcp\"", "mcp"), 5, "quoted"),
        (good.replace("protocol = \"mcp\"\n", ""), 3, "missing field `protocol`"),
        (good.replace("https://agents", "http://agents"), 6, "https"),
        (good.replace("/mcp\"", "/mcp?key=1\""), 6, "public"),
        (good.replace("agents.shop.test", "192.0.2.1"), 6, "DNS name"),
        (good.replace("/mcp\"", "/mcp;p=a2a\""), 6, "semicolon"),
        (good.replace("endpoints", "# endpoints"), 4, "needs endpoints"),
        (good.replace("capabilities", "capabilites"), 8, "unknown field `capabilites`"),
        (add("realm = \"a b\""), 9, "realm must be"),
        (add("policy = 'urn:a\" key65404=\"x'"), 9, "policy must be"),
        (add("auth = \"magic\""), 9, "auth must be one of"),
        (add("card = \"card.json\""), 9, "it is for a2a"),
        (add("card = \"key.pem\""), 9, "key.pem"),
        (add(BILLING), 10, "same name"),
        ([SIGNED, CONCIERGE, "card = \"card.json\""].concat(), 12, "other capabilities"),
        ([UNSIGNED, "ttl = 0\n", BILLING].concat(), 2, "ttl must be"),
    ] {
        match site.try_publish(&text) {
            Err(Error::Manifest { line: found, reason, .. }) => {
                assert!(found == line && reason.contains(cause), "{text}\nline {found}: {reason}");
            }
            other => panic!("{text}\n{other:?}"),
        }
        assert!(site.files().is_empty());
    }
}

#[tokio::test]
async fn a_manifest_gives_the_same_files_however_it_was_saved() {
    let site = Site::new().await;
    let text = [SIGNED, BILLING, CONCIERGE].concat();
    site.try_publish(&text).unwrap();
    let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let in_utf16 = from_windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let shouted = text.replace("\"shop.test\"", "\"Shop.Test.\"").replace("\"mcp\"", "\"MCP\"");
    for saved in [from_windows.into_bytes(), in_utf16, shouted.into_bytes()] {
        assert!(site.try_publish(saved).unwrap().changed_files().is_empty());
    }
    let in_latin1: Vec<u8> = text.chars().map(|c| c as u8).collect();
    assert!(
        site.try_publish(in_latin1).unwrap_err().to_string().contains("line 7: it is not UTF-8")
    );
}
