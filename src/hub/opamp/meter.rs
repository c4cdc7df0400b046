//! Bounds the memory of WebSocket messages across all sockets.
//!
//! The library makes room for a whole frame as soon as it sees the header, and keeps that buffer. So it is shown a long
//! message only when that has a turn, and never a byte past the present frame, which lets it be replaced between messages.

use std::io::{self, Cursor, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::time::{Sleep, sleep};
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::OpCode;

use crate::hub::door::{BODY_TIMEOUT, MAX_MESSAGE_BYTES, SHORT_BODY_BYTES, Turn, Turns};

/// Most messages are heartbeats, and thousands of sockets each hold a buffer.
pub const READ_BYTES: usize = 1024;

/// Fails with `FileTooLarge` for a message past the limit, and with `TimedOut` if a long one is not whole in time.
pub struct Meter<'a, R> {
    socket: R,
    turns: &'a Turns,
    unread: BytesMut,
    left_of_frame: u64,
    /// What the message's frames so far have declared.
    message_bytes: u64,
    claim: Claim<'a>,
}

enum Claim<'a> {
    None,
    Waiting(BoxFuture<'a, Option<Turn<'a>>>),
    Held { _turn: Turn<'a>, expiry: Pin<Box<Sleep>> },
}

impl<'a, R: AsyncRead + Unpin> Meter<'a, R> {
    pub fn new(socket: R, turns: &'a Turns) -> Self {
        Self { socket, turns, unread: BytesMut::new(), left_of_frame: 0, message_bytes: 0, claim: Claim::None }
    }

    /// Call it once a message has been dealt with.
    pub fn end_message(&mut self) {
        (self.message_bytes, self.claim) = (0, Claim::None);
    }

    /// Does nothing until the whole header is there.
    fn begin_frame(&mut self) -> io::Result<()> {
        let mut cursor = Cursor::new(&*self.unread);
        let parsed = FrameHeader::parse(&mut cursor).map_err(|_| ErrorKind::InvalidData)?;
        let Some((header, length)) = parsed else { return Ok(()) };
        let bytes = self.message_bytes.saturating_add(length);
        if bytes > MAX_MESSAGE_BYTES as u64 {
            return Err(ErrorKind::FileTooLarge.into());
        }
        if bytes > SHORT_BODY_BYTES && matches!(self.claim, Claim::None) {
            // Longer than a request waits: after a restart a whole fleet reports at once, and has no reply to retry on.
            self.claim = Claim::Waiting(self.turns.within(BODY_TIMEOUT).boxed());
        }
        if matches!(header.opcode, OpCode::Data(_)) {
            self.message_bytes = bytes;
        }
        self.left_of_frame = cursor.position() + length;
        Ok(())
    }

    fn poll_turn(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if let Claim::Waiting(turn) = &mut self.claim {
            let turn = ready!(turn.poll_unpin(context)).ok_or(ErrorKind::TimedOut)?;
            self.claim = Claim::Held { _turn: turn, expiry: Box::pin(sleep(BODY_TIMEOUT)) };
        }
        let is_late = match &mut self.claim {
            Claim::Held { expiry, .. } => expiry.poll_unpin(context).is_ready(),
            _ => false,
        };
        Poll::Ready(if is_late { Err(ErrorKind::TimedOut.into()) } else { Ok(()) })
    }

    fn poll_socket(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut chunk = [0; READ_BYTES];
        let mut chunk = ReadBuf::new(&mut chunk);
        ready!(Pin::new(&mut self.socket).poll_read(context, &mut chunk))?;
        self.unread.extend_from_slice(chunk.filled());
        Poll::Ready(if chunk.filled().is_empty() { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(()) })
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Meter<'_, R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            if self.left_of_frame == 0 {
                self.begin_frame()?;
            }
            ready!(self.poll_turn(context))?;
            if self.left_of_frame > 0 && !self.unread.is_empty() {
                let length = self.unread.len().min(buffer.remaining()).min(self.left_of_frame as usize);
                self.unread.copy_to_slice(buffer.initialize_unfilled_to(length));
                buffer.advance(length);
                self.left_of_frame -= length as u64;
                return Poll::Ready(Ok(()));
            }
            ready!(self.poll_socket(context))?;
        }
    }
}
