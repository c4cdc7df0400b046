//! Stdin and stdout for the runtime. A client gives us pipes or sockets, which the runtime can wait on itself.
//! Anything else goes through its blocking threads, and waking those costs more than a small call does.

use std::io;

use tokio::io::{AsyncRead, AsyncWrite};

pub(super) type Input = Box<dyn AsyncRead + Send + Unpin>;
pub(super) type Output = Box<dyn AsyncWrite + Send + Unpin>;

pub(super) fn input() -> io::Result<Input> {
    #[cfg(unix)]
    match unix::kind_of(io::stdin())? {
        unix::Kind::Pipe(pipe) => return Ok(Box::new(tokio::net::unix::pipe::Receiver::from_file(pipe)?)),
        unix::Kind::Socket(socket) => return Ok(Box::new(socket)),
        unix::Kind::Other => {}
    }
    Ok(Box::new(tokio::io::stdin()))
}

pub(super) fn output() -> io::Result<Output> {
    #[cfg(unix)]
    match unix::kind_of(io::stdout())? {
        unix::Kind::Pipe(pipe) => return Ok(Box::new(tokio::net::unix::pipe::Sender::from_file(pipe)?)),
        unix::Kind::Socket(socket) => return Ok(Box::new(socket)),
        unix::Kind::Other => {}
    }
    Ok(Box::new(tokio::io::stdout()))
}

#[cfg(unix)]
mod unix {
    use std::fs::File;
    use std::os::fd::{AsFd, OwnedFd};
    use std::os::unix::fs::FileTypeExt;

    pub enum Kind {
        Pipe(File),
        Socket(tokio::net::UnixStream),
        Other,
    }

    pub fn kind_of(stream: impl AsFd) -> std::io::Result<Kind> {
        let file = File::from(stream.as_fd().try_clone_to_owned()?);
        let kind = file.metadata()?.file_type();
        if kind.is_socket() {
            let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(file));
            socket.set_nonblocking(true)?;
            return Ok(Kind::Socket(socket.try_into()?));
        }
        Ok(if kind.is_fifo() { Kind::Pipe(file) } else { Kind::Other })
    }
}
