//! What is wrong with the settings. A fault names a path and a cause, and never a value.

use std::fmt;

use serde::Serialize;

use crate::base::text;

/// The section that holds all of our settings.
pub const SECTION: &str = "Cratis:Chronicle:Mcp";

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fault {
    /// A setting's whole path, or the name of a source.
    pub subject: String,
    pub cause: String,
}

impl Fault {
    /// `path` is below our section, such as `Authorization:Principal`.
    pub fn at(path: &str, cause: impl Into<String>) -> Self {
        let subject = if path.is_empty() { SECTION.to_owned() } else { format!("{SECTION}:{}", text::clip(path, 200)) };
        Self { subject, cause: cause.into() }
    }

    pub fn of_file(cause: impl Into<String>) -> Self {
        Self { subject: "the settings file".into(), cause: cause.into() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", text::printable(&self.subject), self.cause)
    }
}

/// Every fault that was found, one to a line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Faults(pub Vec<Fault>);

impl Faults {
    /// Leaves out those of a setting that is already at fault: a malformed value also counts as missing.
    pub fn add_new(&mut self, more: Self) {
        let known: std::collections::HashSet<_> = self.0.iter().map(|fault| fault.subject.clone()).collect();
        self.0.extend(more.0.into_iter().filter(|fault| !known.contains(&fault.subject)));
    }

    /// The value, if there are no faults.
    pub fn or<T>(self, value: T) -> Result<T, Self> {
        if self.0.is_empty() { Ok(value) } else { Err(self) }
    }
}

impl From<Fault> for Faults {
    fn from(fault: Fault) -> Self {
        Self(vec![fault])
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.iter().map(Fault::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Faults {}
