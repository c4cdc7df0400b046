//! How much of a service answered.

use serde::Serialize;

/// The databases (for Chronicle, the namespaces) that a read asked, and those that did not answer.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    pub announced: usize,
    pub silent: Vec<Silent>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Silent {
    /// A tenant's or database's name, never a connection string.
    pub database: String,
    pub reason: String,
}

impl Coverage {
    /// Of one database that answered.
    pub fn one() -> Self {
        Self { announced: 1, silent: Vec::new() }
    }

    /// Of one database that did not answer.
    pub fn silent(database: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { announced: 1, silent: vec![Silent { database: database.into(), reason: reason.into() }] }
    }

    pub fn absorb(&mut self, other: Self) {
        self.announced += other.announced;
        self.silent.extend(other.silent);
    }

    pub fn answered(&self) -> usize {
        self.announced.saturating_sub(self.silent.len())
    }

    pub fn is_partial(&self) -> bool {
        !self.silent.is_empty()
    }
}

/// Flatten it into an answer: `databasesAnnounced`, `databasesAnswered`, `partial`, and if so `unanswered` and `warning`.
impl Serialize for Coverage {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        const MOST_NAMED: usize = 5;
        let mut fields = serializer.serialize_map(None)?;
        fields.serialize_entry("databasesAnnounced", &self.announced)?;
        fields.serialize_entry("databasesAnswered", &self.answered())?;
        fields.serialize_entry("partial", &self.is_partial())?;
        if self.is_partial() {
            fields.serialize_entry("unanswered", self.silent.get(..MOST_NAMED).unwrap_or(&self.silent))?;
            fields
                .serialize_entry("warning", "Some databases did not answer. What they hold is unknown, not empty.")?;
        }
        fields.end()
    }
}
