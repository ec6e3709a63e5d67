//! A connection to an MCP server, in whichever era of the protocol it speaks.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Failure, Outcome, Problem};
use agent_locus_net::walk::timed_out;
use agent_locus_net::{HttpClient, NamedBy, Network};
use futures_util::future::join3;
use http::StatusCode;
use rmcp::model::{CallToolRequestParams, CallToolResult, Prompt, Resource, Tool};
use rmcp::model::{ClientCapabilities, ClientConfig, ErrorCode, Implementation, ProtocolVersion};
use rmcp::service::{ClientCacheConfig, ClientLifecycleMode, ClientServiceExt};
use rmcp::service::{Peer, RoleClient, RunningService, ServiceError};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use tokio::time::{Instant, timeout};
use url::Url;

use super::error::McpError;
pub use super::list::McpList;
use super::list::{self, ListItem};
use super::sender::{McpRouter, Sender};
use super::transport::HttpTransport;

pub(super) const MODERN: ProtocolVersion = ProtocolVersion::V_2026_07_28;
pub(super) const MAX_REDIRECTS: usize = 3;
/// Some older servers never answer a method that they do not know.
pub(super) const MAX_WAIT_FOR_DISCOVER: Duration = Duration::from_secs(10);

/// `None` if the server has no such list, and an error if its first page could not be read.
pub type McpListResult<T> = Option<Result<McpList<T>, ServiceError>>;

/// A connection over streamable HTTP. It caches nothing, and its caller sets any limit on time.
/// Dropping it ends it in the background.
pub struct McpSession {
    service: RunningService<RoleClient, ClientConfig>,
    http: HttpTransport,
}

impl McpSession {
    /// Connects to a URL that someone other than the operator has named. A failure is
    /// [`not_sent`](Failure::not_sent).
    pub async fn open(network: &Network, url: &Url) -> Result<Self, Failure> {
        Self::within(NamedBy::Publisher, network, url).await
    }

    /// Connects to an agent that the caller has chosen, as `client` would.
    #[doc(hidden)]
    pub async fn connect(client: &HttpClient, url: &str) -> Result<Self, Failure> {
        let url = client
            .check(url)
            .map_err(|refusal| Failure::new(Outcome::Unreachable, refusal).not_sent())?;
        Self::within(NamedBy::Operator, client.network(), &url).await
    }

    /// Connects through `router`, to which `url` names an agent.
    #[doc(hidden)]
    pub async fn routed(
        router: Arc<dyn McpRouter>,
        network: &Network,
        url: &Url,
    ) -> Result<Self, Failure> {
        let sender = |_| std::future::ready(Ok(Sender::Routed(Arc::clone(&router))));
        Self::following_redirects(network, url, sender).await
    }

    async fn within(named_by: NamedBy, network: &Network, url: &Url) -> Result<Self, Failure> {
        let sender =
            |url| async move { network.client_for(named_by, &url).await.map(Sender::Direct) };
        Self::following_redirects(network, url, sender).await
    }

    async fn following_redirects<F: Future<Output = Result<Sender, Problem>>>(
        network: &Network,
        url: &Url,
        sender_for: impl Fn(Url) -> F,
    ) -> Result<Self, Failure> {
        let mut url = url.clone();
        let mut redirects = 0;
        loop {
            let error = match sender_for(url.clone()).await {
                Ok(sender) => match Self::over(&sender, network, &url, MAX_WAIT_FOR_DISCOVER).await
                {
                    Ok(session) => return Ok(session),
                    Err(error) => error,
                },
                Err(problem) => McpError::NotConnected(problem),
            };
            match error.redirect_within_origin(&url) {
                Some(next) if redirects < MAX_REDIRECTS => url = next,
                _ => return Err(error.into_handshake_failure()),
            }
            redirects += 1;
        }
    }

    /// Tries `server/discover`, and then `initialize`. rmcp's own fallback follows only a JSON-RPC
    /// error or a 4xx, but older servers reject an unknown method in many more ways.
    pub(super) async fn over(
        sender: &Sender,
        network: &Network,
        url: &Url,
        wait_for_discover: Duration,
    ) -> Result<Self, McpError> {
        let discover = ClientLifecycleMode::Discover { preferred_versions: vec![MODERN] };
        let error =
            match timeout(wait_for_discover, Self::start(sender, network, url, discover)).await {
                Ok(Ok(session)) => return Ok(session),
                Ok(Err(error)) => error,
                Err(_) => McpError::Other(timed_out()),
            };
        if !error.may_be_of_an_older_server() {
            return Err(error);
        }
        let started = Self::start(sender, network, url, ClientLifecycleMode::Initialize).await;
        started.map_err(|later| error.or_later(later))
    }

    async fn start(
        sender: &Sender,
        network: &Network,
        url: &Url,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Self, McpError> {
        let http = HttpTransport::new(sender.clone(), network.clone());
        // The caller limits its calls. rmcp would queue any behind 16 slow ones.
        let settings = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .max_concurrent_requests(usize::MAX);
        let transport = StreamableHttpClientTransport::with_client(http.clone(), settings);
        let we = Implementation::new("agent-locus", env!("CARGO_PKG_VERSION"));
        let mut config = ClientConfig::new(ClientCapabilities::default(), we);
        config.protocol_version = ProtocolVersion::V_2025_11_25;
        let started = Box::pin(config.serve_with_lifecycle(transport, lifecycle)).await;
        let service = started.map_err(|error| match http.take_notification_error() {
            Some(error) => McpError::AfterInitialize(error.into()),
            None => McpError::from(&error),
        })?;
        service.peer().set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(Self { service, http })
    }

    /// The server, to send requests to.
    pub fn server(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    /// Its tools, prompts and resources, as far as each can be read within `time_limit`.
    pub async fn lists(
        &self,
        time_limit: Duration,
    ) -> (McpListResult<Tool>, McpListResult<Prompt>, McpListResult<Resource>) {
        let deadline = Instant::now().checked_add(time_limit);
        let info = self.server().peer_info();
        let has = info.map(|info| info.capabilities.clone()).unwrap_or_default();
        Box::pin(join3(
            self.list(has.tools.is_some(), deadline),
            self.list(has.prompts.is_some(), deadline),
            self.list(has.resources.is_some(), deadline),
        ))
        .await
    }

    async fn list<T: ListItem>(
        &self,
        is_offered: bool,
        deadline: Option<Instant>,
    ) -> McpListResult<T> {
        if !is_offered {
            return None;
        }
        match list::read(self.server(), deadline).await {
            // Some servers claim a capability that they do not implement.
            Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => None,
            result => Some(result),
        }
    }

    /// Its tools alone. A fault after the first page is in [`McpList::cut_short`].
    pub async fn tools(&self) -> Result<McpList<Tool>, ServiceError> {
        list::read(self.server(), None).await
    }

    /// A tool's schema may want arguments copied to headers, which rmcp does once it has seen the list.
    /// A server refuses a call without them before it acts, so that call is made again.
    pub async fn call_tool(
        &self,
        params: CallToolRequestParams,
    ) -> Result<CallToolResult, ServiceError> {
        match self.server().call_tool(params.clone()).await {
            Err(ServiceError::McpError(error)) if error.code == ErrorCode::HEADER_MISMATCH => {
                self.tools().await?;
                self.server().call_tool(params).await
            }
            result => result,
        }
    }

    /// Whether the server has given it an id, and so may keep state for it.
    #[doc(hidden)]
    pub fn has_state(&self) -> bool {
        self.http.has_session_id()
    }

    /// Ends the session, and waits until the server has been told.
    #[doc(hidden)]
    pub async fn close(self) {
        _ = self.service.cancel().await;
    }

    /// Whether the request that failed with `error` never left this process.
    #[doc(hidden)]
    pub fn was_not_sent(error: &ServiceError) -> bool {
        matches!(McpError::from(error), McpError::NotConnected(_) | McpError::NoCredential(_))
    }

    /// Whether the server rejected the request, without acting on it, as it does once it has lost
    /// this session or has been replaced by a server of another revision.
    #[doc(hidden)]
    pub fn is_obsolete(&self, error: &ServiceError) -> bool {
        match McpError::from(error) {
            McpError::Status(StatusCode::NOT_FOUND, _) => self.http.has_lost_session(),
            McpError::UnknownSession
            | McpError::Rpc(
                ErrorCode::UNSUPPORTED_PROTOCOL_VERSION | ErrorCode::HEADER_MISMATCH,
                _,
            ) => true,
            _ => false,
        }
    }

    /// What the error of a request says about the endpoint, in words that quote no URL.
    /// The request may have been acted on.
    pub fn failure(error: &ServiceError) -> Failure {
        match error {
            // rmcp has no time limit but the one that the caller has set on the request.
            ServiceError::Timeout { .. } => Failure::own_timeout(timed_out().message),
            _ => McpError::from(error).into_request_failure(),
        }
    }
}
