//! The socket on which connections arrive.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};

use super::ListenAddress;

/// A pool of workers connects all at once, and a connection that finds no room waits a second.
const BACKLOG: u32 = 4096;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(crate) enum Listener {
    Tcp(TcpListener),
    #[cfg(unix)]
    Unix(unix::PrivateSocket),
}

impl Listener {
    /// Also gives the address that it got, which differs if the port was 0.
    pub(crate) async fn bind(address: &ListenAddress) -> io::Result<(Self, ListenAddress)> {
        match address {
            ListenAddress::Tcp(address) => {
                let listener = bind_tcp(*address)?;
                let bound = ListenAddress::Tcp(listener.local_addr()?);
                Ok((Self::Tcp(listener), bound))
            }
            #[cfg(unix)]
            ListenAddress::Unix(path) => {
                Ok((Self::Unix(unix::PrivateSocket::bind(path).await?), address.clone()))
            }
            #[cfg(not(unix))]
            ListenAddress::Unix(_) => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    pub(super) async fn accept(&self) -> io::Result<Box<dyn Stream>> {
        match self {
            Self::Tcp(listener) => {
                let (stream, _) = listener.accept().await?;
                // It fails only if the client has gone, which the first read will show.
                _ = stream.set_nodelay(true);
                Ok(Box::new(stream))
            }
            #[cfg(unix)]
            Self::Unix(socket) => Ok(Box::new(socket.listener.accept().await?.0)),
        }
    }
}

fn bind_tcp(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows it would let another process take the port over.
    socket.set_reuseaddr(cfg!(unix))?;
    // A subscription can be silent for hours, and its client may have gone without a word.
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

#[cfg(unix)]
mod unix {
    use std::fs::{self, Permissions};
    use std::io::{self, ErrorKind};
    use std::os::unix::fs::{FileTypeExt as _, PermissionsExt as _};
    use std::path::{Path, PathBuf};

    use tokio::net::{UnixListener, UnixSocket, UnixStream};

    /// A socket that only its owner can connect to. Its file goes with it.
    pub(crate) struct PrivateSocket {
        pub(super) listener: UnixListener,
        path: PathBuf,
    }

    impl PrivateSocket {
        pub(super) async fn bind(path: &Path) -> io::Result<Self> {
            if is_abandoned(path).await {
                fs::remove_file(path)?;
            }
            let socket = UnixSocket::new_stream()?;
            socket.bind(path)?;
            // Nobody can connect before `listen`, so there is no moment at which it is open to all.
            fs::set_permissions(path, Permissions::from_mode(0o600))?;
            Ok(Self { listener: socket.listen(super::BACKLOG)?, path: path.into() })
        }
    }

    impl Drop for PrivateSocket {
        fn drop(&mut self) {
            _ = fs::remove_file(&self.path);
        }
    }

    /// Whether `path` is the socket of a process that was killed.
    async fn is_abandoned(path: &Path) -> bool {
        fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket())
            && UnixStream::connect(path)
                .await
                .is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
    }
}
