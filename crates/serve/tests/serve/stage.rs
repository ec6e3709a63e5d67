//! A lab, and a server that can reach nothing else.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use agent_locus::Locus;
use agent_locus::settings::Settings;
use agent_locus_lab::Lab;
use agent_locus_serve::{Error, Options, Server};
use reqwest::redirect::Policy;
use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

/// The settings file that every server reads.
pub(crate) const CONFIG: &str = "locus.toml";

pub(crate) struct Stage {
    pub(crate) lab: Lab,
    folder: TempDir,
}

impl Stage {
    /// `shop.test` has the agents `a0` to `a3`, and the settings file is empty.
    pub(crate) async fn new() -> Self {
        let stage = Self { lab: Lab::start().await.unwrap(), folder: TempDir::new().unwrap() };
        stage.lab.organisation("shop.test", 4).unwrap();
        stage.write("ca.pem", stage.lab.ca_pem());
        stage.write(CONFIG, "");
        stage
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// The default options, on any free port.
    pub(crate) fn options() -> Options {
        let mut options = Options::default();
        options.listen = "127.0.0.1:0".parse().unwrap();
        options
    }

    pub(crate) async fn serve(&self) -> Running {
        self.serve_with(Self::options()).await.unwrap()
    }

    pub(crate) async fn serve_with(&self, options: Options) -> Result<Running, Error> {
        let variables: [(&str, OsString); 5] = [
            ("LOCUS_CONFIG", self.path(CONFIG).into()),
            ("LOCUS_CA_FILE", self.path("ca.pem").into()),
            ("LOCUS_DNS", self.lab.dns_addr().to_string().into()),
            ("LOCUS_HTTPS_PORT", self.lab.https_port().to_string().into()),
            ("LOCUS_ALLOW", "127.0.0.0/8".into()),
        ];
        let load = move || {
            let lookup = |wanted: &str| {
                variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.clone())
            };
            Ok((Locus::builder(), Settings::default().over_environment(lookup)?))
        };
        let server = Server::bind(options, load).await?;
        let url = server.address().url();
        let (stop, stopped) = oneshot::channel();
        let task = tokio::spawn(server.run(async { _ = stopped.await }));
        let client = Client::builder().no_proxy().redirect(Policy::none()).tls_certs_only([]);
        Ok(Running { url, client: client.build().unwrap(), stop, task })
    }
}

/// A server, which stops when this is dropped.
pub(crate) struct Running {
    pub(crate) url: String,
    client: Client,
    stop: oneshot::Sender<()>,
    task: JoinHandle<Result<(), Error>>,
}

impl Running {
    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub(crate) async fn get(&self, path: &str) -> Response {
        self.request(Method::GET, path).send().await.unwrap()
    }

    /// Tells it to stop. The result ends when it has.
    pub(crate) fn stop(self) -> JoinHandle<Result<(), Error>> {
        drop(self.stop);
        self.task
    }
}

pub(crate) async fn json(response: Response) -> Value {
    serde_json::from_slice(&response.bytes().await.unwrap()).unwrap()
}
