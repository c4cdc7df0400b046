//! Verdicts, the tools that span backends, and alerts.

mod verdicts;
