//! A server's life: from binding its socket to writing its store.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use agent_locus::Builder;
use agent_locus::router::LoopMarker;
use agent_locus::settings::Settings;

use crate::config::LiveConfig;
use crate::handler::Handler;
use crate::hosts::OwnHosts;
use crate::observe::{CallLog, Metrics, Observer};
use crate::transport::{Connections, Listener};
use crate::{Error, ListenAddress, Options};

/// A server that is listening, and answers once it is [run](Self::run).
pub struct Server {
    listener: Listener,
    address: ListenAddress,
    connections: Connections,
    config: Arc<LiveConfig>,
    observer: Observer,
    drain_time: Duration,
}

impl Server {
    /// Reads the settings and starts to listen. It needs no network.
    ///
    /// `load` gives a builder, and the settings to apply to it. It is called again whenever a file
    /// that those settings came from has changed.
    pub async fn bind(
        mut options: Options,
        load: impl Fn() -> Result<(Builder, Settings), agent_locus::Error> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let metrics = Arc::new(Metrics::new());
        let call_log = options.call_log.take().map(CallLog::start).transpose();
        let observer = Observer::new(Arc::clone(&metrics), call_log.map_err(Error::Thread)?);
        let marker = LoopMarker::random();
        let marker_to_send = marker.clone();
        let load = move || {
            let (builder, settings) = load()?;
            Ok((builder.loop_marker(marker_to_send.clone()), settings))
        };
        let config = Arc::new(LiveConfig::load(&options, Box::new(load), observer.clone()).await?);
        let (listener, address) = Listener::bind(&options.listen)
            .await
            .map_err(|source| Error::Listen { address: options.listen, source })?;

        let hosts = OwnHosts::new(address.clone(), options.allowed_hosts);
        let handler = Arc::new(Handler::new(hosts, marker, Arc::clone(&config), metrics));
        let connections = Connections::new(handler, options.max_connections.get() as usize);
        let drain_time = options.drain_time;
        Ok(Self { listener, address, connections, config, observer, drain_time })
    }

    /// Where it listens. If it was asked for port 0, this has the port that it got.
    pub fn address(&self) -> &ListenAddress {
        &self.address
    }

    /// Serves until `stop` completes. It then lets the calls in flight finish, and writes the store.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Result<(), Error> {
        tokio::select! {
            () = stop => {}
            never = self.connections.accept_from(self.listener) => match never {},
            never = self.config.maintain() => match never {},
        }
        self.config.end_subscriptions();
        let unfinished = self.connections.drain(self.drain_time).await;
        if unfinished > 0 {
            let time = self.drain_time;
            tracing::warn!("closed {unfinished} connection(s) that were still busy after {time:?}");
        }
        let stored = self.config.shut_down().await;
        self.observer.flush().await;
        stored
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}
