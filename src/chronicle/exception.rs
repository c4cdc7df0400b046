//! The text of a .NET exception. It can be read only with its credentials masked.

use std::fmt;

use crate::base::{mask, text};

/// How .NET starts the message of an exception that only wraps the real one.
const WRAPPERS: [&str; 2] = ["Exception has been thrown by the target of an invocation", "One or more errors occurred"];

#[derive(Clone, Default, PartialEq)]
pub struct Exception {
    messages: Vec<String>,
    stack_trace: String,
}

impl Exception {
    pub(super) fn new(messages: Vec<String>, stack_trace: String) -> Self {
        Self { messages, stack_trace }
    }

    /// Only to tell two exceptions apart.
    pub(super) fn unmasked_messages(&self) -> &[String] {
        &self.messages
    }

    pub fn message_count(&self) -> usize {
        self.messages.len()
    }

    /// Every message, outermost first, wrappers included.
    pub fn messages(&self) -> Vec<String> {
        self.messages.iter().map(|message| mask::credentials(message).into_owned()).collect()
    }

    /// What went wrong: the messages without .NET's wrappers, unless there is nothing else.
    pub fn cause(&self, max_bytes: usize) -> Option<String> {
        let filled = || self.messages.iter().map(|message| message.trim()).filter(|message| !message.is_empty());
        let mut causes: Vec<_> =
            filled().filter(|message| !WRAPPERS.iter().any(|start| message.starts_with(start))).collect();
        causes.dedup();
        if causes.is_empty() {
            causes.push(filled().next_back()?);
        }
        let cause = causes.into_iter().map(mask::credentials).collect::<Vec<_>>().join(" | ");
        Some(text::clip(&cause, max_bytes).into_owned())
    }

    pub fn stack_trace(&self) -> Option<String> {
        (!self.stack_trace.is_empty()).then(|| mask::credentials(&self.stack_trace).into_owned())
    }
}

impl fmt::Debug for Exception {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Exception").field(&self.cause(usize::MAX)).finish()
    }
}
