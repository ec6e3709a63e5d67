//! A publisher's folder, and servers for what is published there.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use agent_locus::{Builder, Clock as _, Locus, ManualClock, Query};
use agent_locus_dns::{Options, Server};
use agent_locus_lab::mcp::{Era, McpServer};
use agent_locus_lab::{Lab, Response};
use agent_locus_publish::{Error, Manifest, Publication, generate_key};
use serde_json::Value;
use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;

pub(crate) const DAY: Duration = Duration::from_secs(24 * 3600);
pub(crate) const SIGNED: &str = "domain = \"shop.test\"\nkey = \"key.pem\"\n";
pub(crate) const UNSIGNED: &str = "domain = \"shop.test\"\n";
pub(crate) const BILLING: &str = r#"[[agents]]
name = "billing"
protocol = "mcp"
endpoints = ["https://agents.shop.test/mcp"]
description = "Issues \"invoices\" in Zürich"
capabilities = ["invoice"]
"#;
pub(crate) const CONCIERGE: &str = r#"[[agents]]
name = "concierge"
protocol = "a2a"
endpoints = ["https://agents.shop.test/a2a", "https://spare.shop.test/rpc"]
capabilities = ["chat"]
realm = "prod"
jurisdiction = "eu"
policy = "https://shop.test/policy"
auth = "bearer"
"#;

pub(crate) struct Site {
    pub(crate) lab: Lab,
    pub(crate) clock: ManualClock,
    folder: TempDir,
    /// What answers with the published records, and passes other questions to the lab.
    dns: Option<(SocketAddr, AbortOnDropHandle<Infallible>)>,
}

impl Site {
    /// It has `key.pem`, and the servers of [`BILLING`] and [`CONCIERGE`] are running.
    pub(crate) async fn new() -> Self {
        let clock = ManualClock::default();
        let lab = Lab::start_with_clock(Arc::new(clock.clone())).await.unwrap();
        for url in ["https://agents.shop.test/a2a", "https://spare.shop.test/rpc"] {
            lab.publish_document(url, Response::new(405)).unwrap();
        }
        lab.publish_host("shop.test").unwrap();
        let server = McpServer::new("billing", Era::Legacy).tools(["invoice"]);
        server.serve(lab.web(), "https://agents.shop.test/mcp").unwrap();
        let site = Self { lab, clock, folder: TempDir::new().unwrap(), dns: None };
        generate_key(site.path("key.pem")).unwrap();
        site
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn manifest(&self, text: impl AsRef<[u8]>) -> Result<Manifest, Error> {
        self.write("agents.toml", text);
        Manifest::read(self.path("agents.toml"))
    }

    pub(crate) fn try_publish(&self, text: impl AsRef<[u8]>) -> Result<Publication, Error> {
        Publication::write(&self.manifest(text)?, self.path("out"), self.clock.now())
    }

    pub(crate) fn publish(&self, parts: &[&str]) -> Publication {
        self.try_publish(parts.concat()).unwrap()
    }

    /// Everything in the output folder, by its path there.
    pub(crate) fn files(&self) -> BTreeMap<String, String> {
        let mut files = BTreeMap::new();
        collect(&self.path("out"), "", &mut files);
        files
    }

    pub(crate) fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.files()[&format!("www/shop.test/.well-known/{path}")]).unwrap()
    }

    pub(crate) fn serve_files(&self) {
        for (path, content) in self.files() {
            if let Some(place) = path.strip_prefix("www/") {
                self.lab.web().serve(&format!("https://{place}"), Response::json(content)).unwrap();
            }
        }
    }

    /// Serves the records as they are now, at the address that served any earlier ones.
    pub(crate) async fn serve_records(&mut self) {
        let mut address = "127.0.0.1:0".parse().unwrap();
        if let Some((earlier, server)) = self.dns.take() {
            server.abort();
            _ = server.await;
            address = earlier;
        }
        fs::copy(self.path("out/records.zone"), self.path("live.zone")).unwrap();
        let mut options = Options::new(address);
        options.zones = vec![self.path("live.zone").to_str().unwrap().parse().unwrap()];
        options.clock = Arc::new(self.clock.clone());
        let upstream = Locus::builder().dns(self.lab.dns_addr()).build().unwrap();
        let server = Server::bind(options, upstream.network().transport()).await.unwrap();
        self.dns = Some((server.address(), AbortOnDropHandle::new(tokio::spawn(server.run()))));
    }

    pub(crate) async fn deploy(&mut self, parts: &[&str]) -> Publication {
        let publication = self.publish(parts);
        self.serve_files();
        self.serve_records().await;
        publication
    }

    pub(crate) fn builder(&self) -> Builder {
        let dns = self.dns.as_ref().map_or(self.lab.dns_addr(), |(address, _)| *address);
        let builder = Locus::builder().clock(self.clock.clone()).dns(dns);
        let builder =
            builder.root_certificates(self.lab.ca_pem()).https_port(self.lab.https_port());
        builder.allow("127.0.0.0/8".parse().unwrap())
    }

    pub(crate) fn locus(&self) -> Locus {
        self.builder().build().unwrap()
    }

    /// What `locus check` objects to.
    pub(crate) async fn faults(&self) -> Vec<String> {
        let checkup = self.locus().check(shop().target()).await.unwrap();
        assert!(!checkup.agents.is_empty());
        let disagreements = checkup.disagreements.iter().map(ToString::to_string);
        checkup.problems.iter().map(ToString::to_string).chain(disagreements).collect()
    }
}

pub(crate) fn shop() -> Query {
    Query::new("shop.test").unwrap()
}

fn collect(folder: &Path, prefix: &str, files: &mut BTreeMap<String, String>) {
    for entry in fs::read_dir(folder).into_iter().flatten().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() {
            collect(&entry.path(), &format!("{name}/"), files);
        } else {
            files.insert(name, fs::read_to_string(entry.path()).unwrap());
        }
    }
}

pub(crate) const NO_FAULTS: [&str; 0] = [];
