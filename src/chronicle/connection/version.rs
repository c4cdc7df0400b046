//! Tells the two wire generations apart.

use bytes::Bytes;

use super::{Connection, Fault, Http};
use crate::chronicle::wire::{VersionInfo, rpc};

/// A package that only the newer generation declares.
const NEWER_PACKAGE: &str = "Cratis.Chronicle.Contracts.Sequences";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    /// Chronicle 16.
    V16,
    /// Chronicle 18 and later.
    V19,
}

#[derive(Clone, Debug)]
pub struct ServerVersion {
    pub version: String,
    pub commit_sha: String,
    pub generation: Generation,
}

impl Generation {
    pub fn number(self) -> u8 {
        match self {
            Self::V16 => 16,
            Self::V19 => 19,
        }
    }
}

impl ServerVersion {
    pub fn new(info: VersionInfo, generation: Generation) -> Self {
        Self { version: info.version, commit_sha: info.commit_sha, generation }
    }

    /// Major, minor and patch; zero where the text has none.
    pub fn numbers(&self) -> [u32; 3] {
        numbers(&self.version)
    }
}

pub async fn detect(connection: &Connection, http: &Http) -> Result<ServerVersion, Fault> {
    let info = connection.decode(&rpc::VERSION, connection.ask(http, rpc::VERSION.path, Bytes::new()).await?)?;
    let generation = match numbers(&info.version) {
        [16, ..] => Generation::V16,
        [(18..), ..] => Generation::V19,
        // Chronicle 17 was released in both shapes, and a local build calls itself 1.0.0.
        _ => {
            let reply = connection.ask(http, rpc::DESCRIPTOR_SET.path, Bytes::new()).await?;
            let declared = connection.decode(&rpc::DESCRIPTOR_SET, reply)?;
            if declared.schema_definition.contains(NEWER_PACKAGE) { Generation::V19 } else { Generation::V16 }
        }
    };
    Ok(ServerVersion::new(info, generation))
}

fn numbers(version: &str) -> [u32; 3] {
    let mut parts = version.split(['.', '-', '+']).map(|part| part.parse().unwrap_or_default());
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}
