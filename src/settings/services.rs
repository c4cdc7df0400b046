//! How to reach a Marten or Wolverine service.

use secrecy::SecretString;

use super::Section;

#[derive(Clone, Debug)]
pub struct ServiceSettings {
    pub connection_string: Option<SecretString>,
}

impl ServiceSettings {
    pub(super) fn read(section: &mut Section<'_>) -> Self {
        Self { connection_string: section.secret("ConnectionString") }
    }
}
