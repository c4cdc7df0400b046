//! Writing for a person: in colour on a terminal, and never letting stored text steer it.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::base::text::printable;

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

/// `println!` that drops colour where it is not wanted, and returns the error of a closed pipe.
/// Pass text from elsewhere through `printable` first.
macro_rules! say {
    ($($line:tt)*) => {{
        use std::io::Write as _;
        writeln!(anstream::stdout(), $($line)*)
    }};
}
pub(super) use say;

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(&serde_json::to_string(value)?))
}
