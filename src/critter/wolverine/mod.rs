//! Wolverine's tables: messages, nodes and their workers, and schedules.

pub mod backlog;
mod body;
pub mod cluster;
mod content;
pub mod dead_letter_groups;
pub mod dead_letters;
mod disposal;
pub mod envelope;
pub mod recovery;
pub mod recurring;
pub mod rescheduling;
pub mod restrictions;
pub mod routing;
pub mod schedule_control;
pub mod scheduled;
pub mod selection;
pub mod worker;
pub mod worker_choice;
