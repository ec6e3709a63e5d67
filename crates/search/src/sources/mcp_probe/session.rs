//! A connection to an MCP server, in whichever era of the protocol it speaks.

use agent_locus_core::Failure;
use futures_util::future::{OptionFuture, join3};
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::model::{Prompt, Resource, Tool};
use rmcp::service::{ClientCacheConfig, ClientLifecycleMode, ClientServiceExt};
use rmcp::service::{MergedList, Peer, RoleClient, RunningService, ServiceError};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use url::Url;

use super::rebuff::Rebuff;
use crate::Network;
use crate::network::Reach;

const MAX_PAGES: usize = 32;
const MAX_MESSAGE_BYTES: usize = 2 << 20;
pub(super) const MODERN: ProtocolVersion = ProtocolVersion::V_2026_07_28;

/// Every page of a list, or `None` if the server has no such list.
pub type McpList<T> = Option<Result<MergedList<T>, ServiceError>>;

/// A connection over streamable HTTP. It caches nothing, and its caller sets any limit on time.
/// Dropping it ends it in the background.
pub struct McpSession(RunningService<RoleClient, ClientConfig>);

impl McpSession {
    /// Connects to a URL that someone other than the operator has named.
    pub async fn open(network: &Network, url: &Url) -> Result<Self, Failure> {
        Self::within(Reach::Published, network, url).await
    }

    pub(crate) async fn within(
        reach: Reach,
        network: &Network,
        url: &Url,
    ) -> Result<Self, Failure> {
        let client = network.client_for(reach, url).await.map_err(Rebuff::Failed)?;
        Ok(Self::over(client, url).await?)
    }

    pub(super) async fn over(client: reqwest::Client, url: &Url) -> Result<Self, Rebuff> {
        let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        config.max_json_response_size = MAX_MESSAGE_BYTES;
        config.max_sse_event_size = MAX_MESSAGE_BYTES;
        let transport = StreamableHttpClientTransport::with_client(client, config);
        let we = Implementation::new("agent-locus", env!("CARGO_PKG_VERSION"));
        let either_era = ClientLifecycleMode::Auto {
            preferred_versions: vec![MODERN],
            legacy_version: Some(ProtocolVersion::V_2025_11_25),
        };
        let starting = ClientConfig::new(ClientCapabilities::default(), we)
            .serve_with_lifecycle(transport, either_era);
        let session = Box::pin(starting).await.map_err(|error| Rebuff::at_start(&error))?;
        session.peer().set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(Self(session))
    }

    /// The server, to send requests to.
    pub fn server(&self) -> &Peer<RoleClient> {
        self.0.peer()
    }

    /// Its tools, prompts and resources.
    pub async fn lists(&self) -> (McpList<Tool>, McpList<Prompt>, McpList<Resource>) {
        let server = self.server();
        let has = server.peer_info().map(|info| info.capabilities.clone()).unwrap_or_default();
        let prompts = has.prompts.map(|_| server.list_all_prompts_with_max_pages(MAX_PAGES));
        let resources = has.resources.map(|_| server.list_all_resources_with_max_pages(MAX_PAGES));
        Box::pin(join3(
            OptionFuture::from(has.tools.map(|_| self.tools())),
            OptionFuture::from(prompts),
            OptionFuture::from(resources),
        ))
        .await
    }

    /// Its tools alone.
    pub async fn tools(&self) -> Result<MergedList<Tool>, ServiceError> {
        self.server().list_all_tools_with_max_pages(MAX_PAGES).await
    }

    /// What the error of a request says about the endpoint, in words that quote no URL.
    pub fn failure(error: &ServiceError) -> Failure {
        Rebuff::of_request(error).into()
    }
}
