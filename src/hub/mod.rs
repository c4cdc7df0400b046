//! The long-running server that collectors dial.
