//! Handing values to a Python thread without the GIL.

use std::io;

use parking_lot::Mutex;
pub(crate) use platform::Descriptor;
use platform::Socket;

/// A queue with a descriptor that is readable while anything is in it.
pub(crate) struct Mailbox<T> {
    items: Mutex<Vec<T>>,
    reader: Socket,
    writer: Socket,
}

impl<T> Mailbox<T> {
    pub(crate) fn new() -> io::Result<Self> {
        let (reader, writer) = platform::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        Ok(Self { items: Mutex::default(), reader, writer })
    }

    pub(crate) fn fileno(&self) -> Descriptor {
        platform::descriptor(&self.reader)
    }

    pub(crate) fn len(&self) -> usize {
        self.items.lock().len()
    }

    pub(crate) fn post(&self, item: T) {
        let mut items = self.items.lock();
        if items.is_empty() {
            _ = self.writer.send(&[0]);
        }
        items.push(item);
    }

    pub(crate) fn take(&self) -> Vec<T> {
        let mut items = self.items.lock();
        _ = self.reader.recv(&mut [0]);
        std::mem::take(&mut items)
    }
}

#[cfg(unix)]
mod platform {
    use std::io;
    use std::os::fd::AsRawFd as _;
    pub(crate) use std::os::fd::RawFd as Descriptor;
    pub(super) use std::os::unix::net::UnixDatagram as Socket;

    pub(super) fn pair() -> io::Result<(Socket, Socket)> {
        Socket::pair()
    }

    pub(super) fn descriptor(socket: &Socket) -> Descriptor {
        socket.as_raw_fd()
    }
}

#[cfg(windows)]
mod platform {
    use std::io;
    use std::net::Ipv4Addr;
    pub(super) use std::net::UdpSocket as Socket;
    use std::os::windows::io::AsRawSocket as _;
    pub(crate) use std::os::windows::io::RawSocket as Descriptor;

    /// Windows has no socket pairs. A socket that is connected to itself hears no one else.
    pub(super) fn pair() -> io::Result<(Socket, Socket)> {
        let socket = Socket::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.connect(socket.local_addr()?)?;
        Ok((socket.try_clone()?, socket))
    }

    pub(super) fn descriptor(socket: &Socket) -> Descriptor {
        socket.as_raw_socket()
    }
}
