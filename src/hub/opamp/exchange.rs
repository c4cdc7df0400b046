//! One turn of OpAMP: what a collector's message changes, and what the hub says back.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use uuid::Uuid;

use crate::base::Result;
use crate::fleet::Phase;
use crate::hub::collector::{Collector, Link, Socket};
use crate::hub::registry::Registry;
use crate::hub::report::Report;
use crate::hub::rollout::{Progress, Revision};
use crate::otel::opamp::{self, Capability, ConfigState, ServerFlag, ServerToAgent};

/// Takes status reports, offers configurations, and takes effective configurations and package statuses.
const SERVER_CAPABILITIES: u64 = 0x1 | 0x2 | 0x4 | 0x10;

/// Over HTTP, a collector that repeats its request has not had the reply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LastReply {
    Delivered,
    Lost,
}

/// `socket` is `None` for a message that came over plain HTTP.
pub fn receive(
    registry: &mut Registry,
    environment: &Arc<str>,
    socket: Option<&Socket>,
    mut report: Report,
) -> Result<ServerToAgent> {
    let (id, now) = (report.id, registry.moment().now);
    let known = registry.collectors.get(&id);
    if report.wants_id || known.is_some_and(|known| is_clone(known, socket)) {
        let identification = opamp::Identification { new_instance_uid: Uuid::new_v4().into() };
        return Ok(ServerToAgent { identification: Some(identification), ..addressed(id) });
    }
    registry.admit(id, environment)?;
    registry.texts.share(&mut report);
    let Some(collector) = registry.collectors.get_mut(&id) else { return Ok(addressed(id)) };
    let is_retry = socket.is_none() && collector.session.sequence == Some(report.sequence);
    let last_reply = if is_retry { LastReply::Lost } else { LastReply::Delivered };
    let flags = listen(collector, report, socket, now);
    if collector.profile.said_goodbye {
        collector.disconnect();
    }
    registry.advance_for(id)?;
    if flags != 0 {
        return Ok(ServerToAgent { flags, ..addressed(id) });
    }
    Ok(due(registry, id, last_reply)?.unwrap_or_else(|| addressed(id)))
}

/// A socket that still speaks for an id after a newer one took it over belongs to a second collector.
fn is_clone(known: &Collector, socket: Option<&Socket>) -> bool {
    matches!((&known.link, socket), (Link::Socket(current), Some(socket)) if socket.number < current.number)
}

/// Takes in a report, and gives the flags that ask for what is still missing.
fn listen(collector: &mut Collector, report: Report, socket: Option<&Socket>, now: Instant) -> u64 {
    if socket.is_some_and(|new| !matches!(&collector.link, Link::Socket(old) if old.number == new.number)) {
        // The last offer may have been lost with the last socket.
        collector.session.offered = None;
    }
    let (sequence, session) = (report.sequence, &mut collector.session);
    let last = session.sequence.replace(sequence);
    let has_gap = match last {
        Some(last) => sequence != last && sequence != last.wrapping_add(1),
        None => sequence > 1 || report.labels.is_none(),
    };
    // Never twice in a row, unless it has restarted: the answer comes at once, so the two would spin.
    let may_ask = (!session.asked || Some(sequence) < last) && !report.says_goodbye;
    if has_gap && may_ask {
        // It may have lost its configuration too, which only a fresh status can tell.
        collector.config = None;
        session.offered = None;
    }
    session.awaits_state = has_gap && may_ask || session.awaits_state && report.labels.is_none();
    let newly_applied = report.config.as_ref().is_some_and(|status| status.state == ConfigState::Applied)
        && report.config != collector.config;
    let lacks_effective = (last.is_none() || newly_applied) && report.effective.is_none();
    let lacks_components = report.components.as_ref().is_some_and(|new| new.names.is_none() && collector.lacks(new));
    collector.link = socket.map_or(Link::Polling { heard: now }, |socket| Link::Socket(socket.clone()));
    collector.absorb(report, now);

    collector.session.asked =
        may_ask && (has_gap || lacks_effective && collector.can(Capability::ReportsEffectiveConfig));
    let flag = |flag: ServerFlag, wanted: bool| if wanted { flag as u64 } else { 0 };
    flag(ServerFlag::WantsFullState, collector.session.asked) | flag(ServerFlag::WantsComponents, lacks_components)
}

/// The restart or configuration that is due to a collector.
pub fn due(registry: &mut Registry, id: Uuid, last_reply: LastReply) -> Result<Option<ServerToAgent>> {
    let moment = registry.moment();
    let Some(collector) = registry.collectors.get_mut(&id).filter(|known| known.heard(moment).is_some()) else {
        return Ok(None);
    };
    if collector.session.restart.take().is_some_and(|requested| moment.now < requested + moment.timing.apply) {
        // Alone, since a collector ignores anything beside a command.
        let restart = ServerToAgent { instance_uid: id.into(), command: Some(opamp::Restart {}), ..Default::default() };
        return Ok(Some(restart));
    }
    let Some(revision) = registry.collectors.get(&id).and_then(|collector| offer(registry, collector, last_reply))
    else {
        return Ok(None);
    };
    let file =
        opamp::ConfigFile { body: registry.store.body(revision.number)?.into(), content_type: "text/yaml".into() };
    let is_trial = registry.step(id) == Some((revision, Phase::Due));
    if is_trial {
        registry.mark_sent(revision.number, id)?;
    }
    if let Some(collector) = registry.collectors.get_mut(&id) {
        collector.session.offered = Some((revision.hash, collector.session.sequence));
        // Should the trial fail, the last good revision deserves another try.
        collector.unsaved |= is_trial && collector.profile.rejected.take().is_some();
    }
    let config = opamp::ConfigFiles { files: HashMap::from([(String::new(), file)]) };
    let remote_config = opamp::RemoteConfig { config: Some(config), hash: revision.hash.into() };
    Ok(Some(ServerToAgent { remote_config: Some(remote_config), ..addressed(id) }))
}

/// With nothing wanted there is no offer at all, since an empty configuration stops a collector.
fn offer(registry: &Registry, collector: &Collector, last_reply: LastReply) -> Option<Revision> {
    let wanted = registry.wanted(collector).filter(|_| collector.can(Capability::AcceptsConfig))?;
    let offered = collector.session.offered.filter(|(hash, _)| *hash == wanted.hash);
    let was_lost =
        last_reply == LastReply::Lost && offered.is_some_and(|(_, sequence)| sequence == collector.session.sequence);
    let is_due = match registry.step(collector.id) {
        Some((_, Phase::Due)) => true,
        Some((_, Phase::Waiting)) | None => was_lost || offered.is_none() && collector.has_said_what_it_runs(),
        Some(_) => was_lost,
    };
    (is_due && collector.progress(wanted) == Progress::Elsewhere).then_some(wanted)
}

fn addressed(id: Uuid) -> ServerToAgent {
    ServerToAgent { instance_uid: id.into(), capabilities: SERVER_CAPABILITIES, ..Default::default() }
}
