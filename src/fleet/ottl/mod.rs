//! A subset of OTTL, the collector's language for conditions and statements.
//!
//! The grammar is read whole, so a syntax error is [`Fault::Invalid`]. Meaning is known only for the subset that
//! `docs/fleet.md` states; anything else is [`Fault::NotChecked`], and never passes as valid.

mod check;
mod evaluate;
mod lexer;
mod parser;
mod pattern;
mod vocabulary;

pub use evaluate::{Condition, Record};
use schemars::JsonSchema;
use serde::Deserialize;
pub use vocabulary::LEVELS;

/// The longest text that is read, in bytes.
pub const MAX_LENGTH: usize = 8192;

/// The kind of record that an expression is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schemars(inline)]
pub enum Context {
    Log,
    Span,
    Metric,
    Datapoint,
}

/// Why an expression is not known to be valid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("invalid: {0}")]
    Invalid(String),
    #[error("not checked: {0}")]
    NotChecked(String),
}

/// Compiles a condition, such as a filter processor's.
pub fn condition(text: &str, context: Context) -> Result<Condition, Fault> {
    check::Checker::new(context).condition(&parser::condition(&lexer::tokens(text)?)?)
}

/// Checks a statement, such as a transform processor's.
pub fn statement(text: &str, context: Context) -> Result<(), Fault> {
    check::Checker::new(context).statement(&parser::statement(&lexer::tokens(text)?)?)
}

/// Checks the grammar alone, of a statement or a condition.
pub fn syntax(text: &str) -> Result<(), Fault> {
    let tokens = lexer::tokens(text)?;
    if parser::opens_with_editor(&tokens) {
        parser::statement(&tokens).map(drop)
    } else {
        parser::condition(&tokens).map(drop)
    }
}

/// Whether the text opens as a statement does, with a call to a lowercase name.
pub fn is_statement(text: &str) -> bool {
    lexer::tokens(text).is_ok_and(|tokens| parser::opens_with_editor(&tokens))
}
