//! One client on standard input and output, with a message on each line.

use std::io;
use std::sync::Arc;

use agent_locus::Locus;
use rmcp::ServiceExt as _;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::{RoleServer, ServerInitializeError};
use rmcp::transport::Transport;
use rmcp::transport::io::{StdioReader, StdioWriter, stdio_pipes};
use serde::Serialize;
use tokio::io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader};
use tokio::sync::{Mutex, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::frame::{self, Rejection};
use crate::Error;
use crate::server::Server;

const MAX_FRAME_BYTES: usize = 16 << 20;

/// Serves one client until it closes standard input, or until `stop` completes.
///
/// When it returns, the sessions with other servers are closed, and every call's outcome has been
/// reported. [`Locus::shutdown`] is left to the caller.
pub async fn serve_stdio(locus: &Locus, stop: impl Future<Output = ()>) -> Result<(), Error> {
    let server = Arc::new(Server::new(locus.clone(), locus.router()));
    let served = tokio::select! {
        served = serve(Arc::clone(&server)) => served,
        () = stop => Ok(()),
    };
    server.remotes.close().await;
    served
}

async fn serve(server: Arc<Server>) -> Result<(), Error> {
    match server.serve(Stdio::open()).await {
        Ok(running) => running.waiting().await.map(drop).map_err(Error::new),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Error::new(format_args!("the MCP client did not start: {error}"))),
    }
}

struct Stdio {
    messages: mpsc::Receiver<ClientJsonRpcMessage>,
    output: Output,
    /// rmcp cancels `receive` at will, which must not leave an error half written.
    _reading: AbortOnDropHandle<()>,
}

impl Stdio {
    fn open() -> Self {
        let (input, output) = stdio_pipes();
        let output = Output(Arc::new(Mutex::new(output)));
        let (sender, messages) = mpsc::channel(1);
        let errors = output.clone();
        let reading = tokio::spawn(async move {
            if let Err(error) = read_messages(BufReader::new(input), &sender, &errors).await {
                tracing::warn!("the connection to the MCP client has failed: {error}");
            }
        });
        Self { messages, output, _reading: AbortOnDropHandle::new(reading) }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let output = self.output.clone();
        async move { output.write(message).await }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.messages.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Clone)]
struct Output(Arc<Mutex<StdioWriter>>);

impl Output {
    async fn write(&self, message: impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(&message)?;
        line.push(b'\n');
        let mut writer = self.0.lock().await;
        writer.write_all(&line).await?;
        writer.flush().await
    }
}

/// Passes on each valid message, and answers any other line itself.
async fn read_messages(
    mut input: BufReader<StdioReader>,
    messages: &mpsc::Sender<ClientJsonRpcMessage>,
    errors: &Output,
) -> io::Result<()> {
    loop {
        let line = read_line(&mut input).await?;
        if line.is_empty() {
            return Ok(());
        }
        let message = if is_cut(&line) {
            while is_cut(&read_line(&mut input).await?) {}
            Err(Rejection::too_long(&line, MAX_FRAME_BYTES))
        } else if line.trim_ascii().is_empty() {
            Ok(None)
        } else {
            frame::read(&line)
        };
        match message {
            Ok(Some(message)) => _ = messages.send(message).await,
            Ok(None) => {}
            Err(rejection) => errors.write(rejection.to_json()).await?,
        }
    }
}

/// The next line with its end, or its start if it is too long. It is empty at the end of the input.
async fn read_line(input: &mut BufReader<StdioReader>) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    input.take(MAX_FRAME_BYTES as u64 + 1).read_until(b'\n', &mut line).await?;
    Ok(line)
}

fn is_cut(line: &[u8]) -> bool {
    line.len() > MAX_FRAME_BYTES && !line.ends_with(b"\n")
}
