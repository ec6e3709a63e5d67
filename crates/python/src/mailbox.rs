//! Handing values to a Python thread without the GIL.

use std::io::{self, Read as _, Write as _};
use std::os::fd::{AsRawFd as _, RawFd};
use std::os::unix::net::UnixStream;

use parking_lot::Mutex;

/// A queue with a descriptor that is readable while anything is in it.
pub(crate) struct Mailbox<T> {
    items: Mutex<Vec<T>>,
    reader: UnixStream,
    writer: UnixStream,
}

impl<T> Mailbox<T> {
    pub(crate) fn new() -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        Ok(Self { items: Mutex::default(), reader, writer })
    }

    pub(crate) fn fileno(&self) -> RawFd {
        self.reader.as_raw_fd()
    }

    pub(crate) fn len(&self) -> usize {
        self.items.lock().len()
    }

    pub(crate) fn post(&self, item: T) {
        let mut items = self.items.lock();
        if items.is_empty() {
            _ = (&self.writer).write(&[0]);
        }
        items.push(item);
    }

    pub(crate) fn take(&self) -> Vec<T> {
        let mut items = self.items.lock();
        _ = (&self.reader).read(&mut [0]);
        std::mem::take(&mut items)
    }
}
