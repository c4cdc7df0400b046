//! Writing for a person: in colour on a terminal, and never letting stored text steer it.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::base::Json;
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

/// A remark on stderr, which keeps it out of output that is piped on.
pub fn remark(text: &str) {
    writeln!(anstream::stderr(), "{CAUTION}note:{CAUTION:#} {}", printable(text)).ok();
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(&serde_json::to_string(value)?))
}

/// Prints rows in aligned columns, under their headings. Cells may hold text from elsewhere.
pub fn print_table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> io::Result<()> {
    let escaped = rows.into_iter().map(|row| row.map(|cell| printable(&cell).into_owned()));
    let rows: Vec<_> = std::iter::once(headings.map(str::to_uppercase)).chain(escaped).collect();
    let width = |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count()).max();
    let widths: [_; N] = std::array::from_fn(|column| width(column).unwrap_or(0).min(60));
    for (index, row) in rows.iter().enumerate() {
        let line: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        let style = if index == 0 { FAINT } else { Style::new() };
        say!("{style}{}{style:#}", line.trim_end())?;
    }
    Ok(())
}

/// Prints an object as an outline, with each line of a long text, such as a diff, on a line of its own.
pub fn print_outline(value: &Json, indent: usize) -> io::Result<()> {
    let items =
        || value.decode::<Vec<Json>>().map(|items| items.into_iter().map(|item| ("-".to_owned(), item)).collect());
    let named =
        value.fields().map(|fields| fields.into_iter().map(|(name, value)| (name + ":", value)).collect::<Vec<_>>());
    for (label, value) in named.or_else(items).unwrap_or_default() {
        let label = format!("{:indent$}{FAINT}{}{FAINT:#}", "", printable(&label));
        match value.decode::<String>() {
            Some(text) if text.contains('\n') => {
                say!("{label}")?;
                text.lines().try_for_each(|line| say!("{:indent$}  {FAINT}|{FAINT:#} {}", "", printable(line)))?;
            }
            Some(text) => say!("{label} {}", printable(&text))?,
            None if value.as_str().len() > 2 && value.as_str().starts_with(['{', '[']) => {
                say!("{label}")?;
                print_outline(&value, indent + 2)?;
            }
            None => say!("{label} {value}")?,
        }
    }
    Ok(())
}

pub fn shown(path: &std::path::Path) -> String {
    printable(&path.display().to_string()).into_owned()
}
