//! From the file, the environment and the flags to typed settings.

mod authorization;
pub mod chronicle;
mod endpoint;
mod fault;
pub mod file;
pub mod fleet;
mod layers;
mod rules;
mod section;
mod server;
pub mod services;
mod sources;
pub mod traces;

pub use authorization::{Approval, Approver, Authorization, Capability, Grant, Reach, ReadGrant, Token};
pub use endpoint::Endpoint;
pub use fault::{Fault, Faults, SECTION};
pub use layers::Origin;
pub use rules::{Limits, Profile, Rules};
pub use section::Section;
pub use server::{HttpSettings, StateSettings};
pub use sources::{InFile, Sources};

/// Everything but `rules` is fixed at start.
#[derive(Debug)]
pub struct Settings {
    pub rules: Rules,
    pub state: StateSettings,
    pub http: HttpSettings,
    pub chronicle: chronicle::ChronicleSettings,
    pub services: Vec<(String, services::ServiceSettings)>,
    pub fleet: Option<fleet::FleetSettings>,
    pub traces: traces::TraceSettings,
    pub in_file: InFile,
    pub warnings: Vec<Fault>,
    /// Where each setting that was given came from, by its path.
    pub origins: Vec<(String, Origin)>,
    /// The paths that were looked for, which the published schema must match.
    pub known: Vec<String>,
}

impl Settings {
    fn read(root: &mut Section<'_>) -> Self {
        Self {
            rules: Rules::read(root),
            state: StateSettings::read(root),
            http: root.section("Http", HttpSettings::read).unwrap_or_default(),
            chronicle: chronicle::ChronicleSettings::read(root),
            services: root.named("Services", services::ServiceSettings::read),
            fleet: root.section("Fleet", fleet::FleetSettings::read).flatten(),
            traces: root.section("Traces", traces::TraceSettings::read).unwrap_or_default(),
            in_file: InFile::default(),
            warnings: Vec::new(),
            origins: Vec::new(),
            known: Vec::new(),
        }
    }

    /// Merging by index can join the halves of two grants into one that nobody wrote.
    fn mixed_grants(&self) -> Vec<Fault> {
        let mut origins = std::collections::BTreeMap::new();
        for (path, origin) in self.origins.iter().filter(|(path, _)| path.starts_with("Authorization:Grants:")) {
            let grant = path.split(':').take(3).collect::<Vec<_>>().join(":");
            origins
                .entry(grant)
                .and_modify(|sole: &mut Option<_>| *sole = sole.filter(|sole| *sole == origin))
                .or_insert(Some(origin));
        }
        let mixed = origins.into_iter().filter(|(_, sole)| sole.is_none());
        mixed.map(|(grant, _)| Fault::at(&grant, "is partly from the file and partly from the environment")).collect()
    }

    /// With none of these, Chronicle is looked for in its usual places.
    pub fn names_another_backend_than_chronicle(&self) -> bool {
        !self.services.is_empty() || self.fleet.is_some() || self.traces.is_configured()
    }
}
