//! What the hub knows of one collector, and what follows from it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedSender;
use uuid::Uuid;

use super::config::Definitions;
use super::report::{Components, ConfigStatus, Effective, Health, Report};
use super::rollout::{Observation, Progress, Revision, Timing, Vitals};
use crate::base::clock::Timestamp;
use crate::fleet::{Status, api};
use crate::otel::opamp::{Capability, ConfigState};

const NAME_LABELS: [&str; 3] = ["k8s.pod.name", "host.name", "service.name"];

/// The part that outlives a restart of the hub. A field added later needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Profile {
    pub labels: BTreeMap<String, String>,
    pub last_seen: Timestamp,
    pub said_goodbye: bool,
    /// The version before the present one, and when it changed.
    pub former_version: Option<(String, Timestamp)>,
    /// The hash of a configuration that it reported as failed, which is never offered again.
    pub rejected: Option<Uuid>,
    /// What its own files defined when it got its first push. After that they cannot be told from the push.
    #[serde(default)]
    pub local: Option<Definitions>,
}

/// An open WebSocket. Its task sends whatever is due to the collector whose id it receives.
#[derive(Clone, Debug)]
pub struct Socket {
    /// Higher for a later connection.
    pub number: u64,
    pub wake: UnboundedSender<Uuid>,
    /// When its last frame came, be it only a pong.
    pub last_frame: Arc<Mutex<Instant>>,
}

#[derive(Clone, Debug)]
pub enum Link {
    None,
    Polling { heard: Instant },
    Socket(Socket),
}

/// Where the conversation stands.
#[derive(Clone, Debug, Default)]
pub struct Session {
    pub sequence: Option<u64>,
    /// The last reply asked for its full state.
    pub asked: bool,
    /// Messages were missed, and its full state has yet to come. A heartbeat may well come first.
    pub awaits_state: bool,
    /// The last configuration sent, and the number of the message that it followed.
    pub offered: Option<(Uuid, Option<u64>)>,
    /// When a restart was requested that has not been sent.
    pub restart: Option<Instant>,
}

#[derive(Clone, Debug)]
pub struct Collector {
    pub id: Uuid,
    /// From its token, whatever it reports.
    pub environment: Arc<str>,
    pub profile: Profile,
    /// Whether the profile differs from the stored one.
    pub unsaved: bool,
    pub link: Link,
    pub session: Session,
    pub capabilities: u64,
    pub health: Option<Health>,
    pub starting_since: Option<Instant>,
    pub effective: Option<Effective>,
    pub config: Option<ConfigStatus>,
    pub packages: Vec<api::Package>,
    pub components: Option<Components>,
}

/// The moment at which collectors are judged.
#[derive(Clone, Copy)]
pub struct Moment {
    pub now: Instant,
    pub timing: Timing,
}

impl Profile {
    pub fn blank() -> Self {
        let last_seen = Timestamp::now();
        Self {
            labels: BTreeMap::new(),
            last_seen,
            said_goodbye: false,
            former_version: None,
            rejected: None,
            local: None,
        }
    }
}

impl Collector {
    pub fn new(id: Uuid, environment: Arc<str>, profile: Profile) -> Self {
        Self {
            id,
            environment,
            profile,
            unsaved: false,
            link: Link::None,
            session: Session::default(),
            capabilities: 0,
            health: None,
            starting_since: None,
            effective: None,
            config: None,
            packages: Vec::new(),
            components: None,
        }
    }

    /// Each part that the report has replaces the one known.
    pub fn absorb(&mut self, report: Report, now: Instant) {
        self.profile.last_seen = Timestamp::now();
        self.unsaved |= self.profile.said_goodbye != report.says_goodbye;
        self.profile.said_goodbye = report.says_goodbye;
        if report.capabilities != 0 {
            self.capabilities = report.capabilities;
        }
        if let Some(labels) = report.labels.filter(|labels| *labels != self.profile.labels) {
            let former = self.version().map(str::to_owned);
            self.profile.labels = labels;
            if let Some(former) = former.filter(|former| self.version().is_some_and(|version| version != former)) {
                self.profile.former_version = Some((former, self.profile.last_seen));
            }
            self.unsaved = true;
        }
        if let Some(health) = report.health {
            // A supervisor's first report is unhealthy with no error.
            let has_not_run = self.health.is_none() || self.starting_since.is_some();
            let starting = !health.healthy && health.error.is_none() && (has_not_run || health.says_starting);
            self.starting_since = starting.then(|| self.starting_since.unwrap_or(now));
            self.health = Some(health);
        }
        if let Some(status) = report.config {
            if status.state == ConfigState::Failed && status.hash.is_some() && status.hash != self.profile.rejected {
                self.profile.rejected = status.hash;
                self.unsaved = true;
            }
            self.config = Some(status);
        }
        self.effective = report.effective.or(self.effective.take());
        self.packages = report.packages.unwrap_or(std::mem::take(&mut self.packages));
        if let Some(components) = report.components.filter(|new| new.names.is_some() || self.lacks(new)) {
            self.components = Some(components);
        }
    }

    /// Whether these are other components than it has reported so far.
    pub fn lacks(&self, components: &Components) -> bool {
        self.components.as_ref().is_none_or(|known| known.hash != components.hash)
    }

    pub fn can(&self, capability: Capability) -> bool {
        self.capabilities & capability as u64 != 0
    }

    pub fn label(&self, name: &str) -> Option<&str> {
        self.profile.labels.get(name).map(String::as_str)
    }

    pub fn name(&self) -> &str {
        NAME_LABELS.iter().find_map(|label| self.label(label)).unwrap_or("unnamed")
    }

    pub fn version(&self) -> Option<&str> {
        self.label("service.version")
    }

    /// The last moment at which it was known to be there, unless it counts as gone.
    pub fn heard(&self, Moment { now, timing }: Moment) -> Option<Instant> {
        match &self.link {
            Link::Socket(socket) => Some(*socket.last_frame.lock()),
            Link::Polling { heard } => (now < *heard + timing.silence).then_some(*heard),
            Link::None => None,
        }
    }

    pub fn status(&self, moment: Moment) -> Status {
        match &self.health {
            _ if self.profile.said_goodbye => Status::Stopped,
            _ if self.heard(moment).is_none() => Status::Disconnected,
            None => Status::Unknown,
            Some(_) if self.starting_since.is_some_and(|since| moment.now < since + moment.timing.apply) => {
                Status::Starting
            }
            Some(Health { healthy: false, .. }) => Status::Unhealthy,
            Some(Health { error: Some(_), .. }) => Status::Degraded,
            Some(_) => Status::Healthy,
        }
    }

    pub fn error(&self) -> Option<&str> {
        self.health.as_ref()?.error.as_deref()
    }

    /// Whether it reports no remote configuration, so that its effective one is that of its own files.
    pub fn runs_own_files(&self) -> bool {
        self.config.as_ref().is_none_or(|status| status.state == ConfigState::Unset)
    }

    /// Of its effective configuration.
    pub fn fingerprint(&self) -> Option<&str> {
        self.effective.as_ref()?.fingerprint.as_deref()
    }

    pub fn has_said_what_it_runs(&self) -> bool {
        self.config.is_some() || !self.session.awaits_state
    }

    pub fn progress(&self, revision: Revision) -> Progress<'_> {
        match self.config.as_ref().filter(|status| status.hash == Some(revision.hash)) {
            Some(ConfigStatus { state: ConfigState::Applied, .. }) => Progress::Applied,
            Some(ConfigStatus { state: ConfigState::Failed, error, .. }) => Progress::Failed(error),
            Some(_) => Progress::Applying,
            None if self.profile.rejected == Some(revision.hash) => Progress::Failed("it reported it as failed"),
            None => Progress::Elsewhere,
        }
    }

    /// `None` while it is away, or has yet to say again what it runs.
    pub fn observe(&self, revision: Revision, moment: Moment) -> Option<Observation<'_>> {
        let heard = self.heard(moment).filter(|_| self.has_said_what_it_runs())?;
        let vitals = match self.status(moment) {
            Status::Healthy => Vitals::Fine,
            Status::Unknown if !self.can(Capability::ReportsHealth) => Vitals::Fine,
            Status::Unknown | Status::Starting => Vitals::Starting,
            _ => Vitals::Ailing(self.error().unwrap_or("it gave no error")),
        };
        let started = self.health.as_ref().map_or(0, |health| health.started);
        Some(Observation { progress: self.progress(revision), vitals, started, heard })
    }

    pub fn disconnect(&mut self) {
        if matches!(self.link, Link::Socket(_)) {
            self.profile.last_seen = Timestamp::now();
        }
        self.link = Link::None;
        self.unsaved = true;
    }

    /// Has its socket, if it has one, send whatever is due, or else ask for a sign of life.
    pub fn wake(&self) {
        if let Link::Socket(socket) = &self.link {
            // A socket that has just closed is noticed by its own task.
            socket.wake.send(self.id).ok();
        }
    }

    pub fn member(&self) -> api::Member {
        api::Member { id: self.id.to_string(), name: self.name().into() }
    }
}
