//! The one path of every call: policy, limits, approval, audit. Only this module can make a [`Permit`].

pub mod approval;
mod change;
mod live;
mod passage;
mod permit;
pub mod proposal;
mod read_budgets;
mod watch;

pub use change::{ApprovalRule, Clearance, Intent, Mode};
pub use live::{LivePolicy, Reading};
pub use passage::Passage;
pub use permit::{Permit, Target};
pub use watch::watch;

use crate::base::clock::Timestamp;
use crate::base::{Json, Result};
use crate::settings::{Fault, Profile, StateSettings};
use crate::state::{Journal, State};

/// The records, proposals and budgets of a simulation are kept apart from real ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum World {
    Real,
    Simulated,
}

pub struct Gate {
    policy: LivePolicy,
    /// An edit can take changes away from a running server, but not give them.
    started_as: Profile,
    world: World,
    state: State,
    journal: Journal,
    read_budgets: read_budgets::ReadBudgets,
}

impl Gate {
    /// Under Mutation, fails if changes could not be recorded.
    pub fn new(policy: LivePolicy, started_as: Profile, world: World, state: StateSettings) -> Result<Self, Fault> {
        let state = State::new(state);
        if started_as == Profile::Mutation {
            state
                .check()
                .map_err(|failure| Fault::at("StateDirectory", format!("must be writable for Mutation: {failure}")))?;
        }
        Ok(Self {
            policy,
            started_as,
            world,
            journal: Journal::new(state.clone()),
            state,
            read_budgets: Default::default(),
        })
    }

    pub fn policy(&self) -> &LivePolicy {
        &self.policy
    }

    pub fn started_as(&self) -> Profile {
        self.started_as
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    fn deployment(&self) -> proposal::Deployment {
        proposal::Deployment {
            settings_file: self.policy.file().map(ToOwned::to_owned),
            addresses: self.policy.sources().digest_of_addresses(),
            simulated: self.world == World::Simulated,
        }
    }

    pub async fn mark_alert(&self, alert: Target<'_>, mark: Json) -> Result<()> {
        let id = alert.id().to_owned();
        self.state.offload(move |state| state.mark_alert(&id, &mark, Timestamp::now())).await
    }
}
