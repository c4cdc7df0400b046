//! Discarding Wolverine's dead letters, and the part of replaying that is Wolverine's.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::address::{Address, permitted};
use crate::base::{Failure, Json, Result};
use crate::critter::DeadLetterFilter;
use crate::critter::wolverine::cluster::Liveness;
use crate::critter::wolverine::dead_letters::envelope_id;
use crate::critter::wolverine::selection::{Choice, Disposal, LARGEST_GROUP, Obstacle, Selected};
use crate::gate::Permit;
use crate::policy::Claim;
use crate::tools::{Call, Change, Plan, Report, Toolset, observe};

const MOST_IDS_SHOWN: usize = 10;

// Either `ids`, or one group of summarize_dead_letters with the count that it showed.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeadLetterSelection {
    #[serde(flatten)]
    pub address: Address,
    /// From query_dead_letters, or on Chronicle from list_failed_partitions.
    pub ids: Option<Vec<String>>,
    /// Instead of ids, for Wolverine: a group of summarize_dead_letters, with expectedCount. Needs a grant whose
    /// Targets is *, and whose MaxTargets is at least that count.
    pub message_type: Option<String>,
    /// Narrows the group.
    pub exception_type: Option<String>,
    /// Narrows the group.
    pub received_at: Option<String>,
    /// Required with messageType: the group's count. If it has another by now, nothing happens.
    #[schemars(range(min = 1, max = LARGEST_GROUP))]
    pub expected_count: Option<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Before<'a> {
    dead_letters: usize,
    by_message_type: BTreeMap<&'a str, u64>,
    /// Lets an approval notice that a group has other members than it had.
    fingerprint: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    left_out: Vec<LeftOut<'a>>,
}

#[derive(Serialize)]
struct LeftOut<'a> {
    why: Obstacle,
    count: usize,
    ids: &'a [Uuid],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Replayed {
    taken_by_a_node: u64,
    waiting: u64,
    failed_again: u64,
}

impl DeadLetterSelection {
    pub fn claim(&self) -> Result<Claim> {
        let names_a_group = self.message_type.is_some() || self.exception_type.is_some() || self.received_at.is_some();
        match (&self.ids, self.expected_count) {
            (Some(ids), None) if !names_a_group && !ids.is_empty() => {
                Ok(Claim::many(self.address.scope(), ids.clone()))
            }
            (None, Some(count)) if self.message_type.is_some() => {
                Ok(Claim::Group { scope: self.address.scope(), count })
            }
            _ => Err(Failure::invalid_argument("Give either ids, or messageType with expectedCount.")),
        }
    }

    pub async fn plan(&self, call: &Call<'_>, claim: &Claim, disposal: Disposal) -> Result<Plan<Selected>> {
        let choice = match claim {
            Claim::Group { count, .. } => Choice::Group(self.group(), *count),
            _ => Choice::Ids(claim.targets().iter().map(|id| envelope_id(id)).collect::<Result<_>>()?),
        };
        let selected = self
            .address
            .service
            .find(call)
            .await?
            .select_dead_letters(&self.address.place(), &choice, disposal)
            .await?;
        let before = before(&selected);
        let has_only = |obstacle| selected.left_out.keys().all(|each| *each == obstacle);
        if before.dead_letters == 0 && !has_only(Obstacle::AlreadyFlagged) {
            let failure = match has_only(Obstacle::NotFound) {
                true => Failure::not_found(
                    "No such dead letter is there. It may have been replayed or archived: see query_dead_letters.",
                ),
                false => Failure::refused("None of these can be replayed now: see leftOut."),
            };
            return Err(failure.with("leftOut", before.left_out));
        }
        let effect = match disposal {
            Disposal::Replay => {
                format!("Flags {} dead letters, for a node to move to the inbox and run again.", before.dead_letters)
            }
            Disposal::Discard => format!("Deletes {} dead letters for good.", before.dead_letters),
        };
        let (before, warnings) = (Json::of(&before), warnings(&selected));
        Ok(Plan::new(effect, &before, selected).warning(warnings))
    }

    pub async fn apply(&self, call: &Call<'_>, permit: Permit, selected: Selected) -> Result<Report> {
        let (changed, cut_short) = permitted(call, &permit)?.dispose(&permit, &selected).await?;
        let planned = selected.letters().count() as u64;
        let shortfall = match cut_short {
            Some(failure) => Some(format!("Only {changed} of {planned} were reached. {failure}")),
            None => (changed < planned)
                .then(|| format!("{} were taken or changed by something else first.", planned - changed)),
        };
        let report = match selected.disposal {
            Disposal::Replay => replayed(&selected, changed).await,
            Disposal::Discard if changed == 0 => {
                Report::unchanged("They were no longer there.", &BTreeMap::from([("discarded", 0)]))
            }
            Disposal::Discard => Report::changed(&BTreeMap::from([("discarded", changed)])),
        };
        Ok(report.warning(shortfall))
    }

    fn group(&self) -> DeadLetterFilter {
        DeadLetterFilter {
            message_type: self.message_type.clone(),
            exception_type: self.exception_type.clone(),
            received_at: self.received_at.clone(),
            ..DeadLetterFilter::default()
        }
    }
}

fn before(selected: &Selected) -> Before<'_> {
    let (mut by_message_type, mut digest) = (BTreeMap::new(), ring::digest::Context::new(&ring::digest::SHA256));
    for letter in selected.letters() {
        *by_message_type.entry(letter.message_type.as_str()).or_default() += 1;
        digest.update(letter.id.as_bytes());
    }
    let left_out = selected.left_out.iter().map(|(why, ids)| LeftOut {
        why: *why,
        count: ids.len(),
        ids: ids.get(..MOST_IDS_SHOWN).unwrap_or(ids),
    });
    let fingerprint = hex::encode(digest.finish().as_ref().get(..8).unwrap_or_default());
    Before { dead_letters: selected.letters().count(), by_message_type, fingerprint, left_out: left_out.collect() }
}

fn warnings(selected: &Selected) -> Vec<String> {
    let left_out: usize = selected.left_out.values().map(Vec::len).sum();
    let expired =
        selected.letters().filter(|letter| letter.is_past_delivery && selected.disposal == Disposal::Replay).count();
    let warnings = [
        (left_out > 0).then(|| format!("{left_out} are left as they are: see before.leftOut.")),
        (expired > 0)
            .then(|| format!("{expired} are past their deliver-by time, and will be marked handled without running.")),
        selected.hindrance.as_ref().map(ToString::to_string),
        selected.liveness.caveat().map(str::to_owned),
    ];
    warnings.into_iter().flatten().collect()
}

async fn replayed(selected: &Selected, flagged: u64) -> Report {
    let flagged_before = selected.left_out.get(&Obstacle::AlreadyFlagged).map_or(0, Vec::len) as u64;
    let all_waiting = Replayed { taken_by_a_node: 0, waiting: flagged + flagged_before, failed_again: 0 };
    if flagged == 0 {
        return Report::unchanged("None was left to flag: they were flagged already, or are gone.", &all_waiting);
    }
    if selected.liveness == Liveness::NoLiveNode {
        return Report::accepted("They are flagged, and wait: there is no live node to run them.", &all_waiting);
    }
    if let Some(hindrance) = &selected.hindrance {
        return Report::accepted(format!("They are flagged, and wait. {hindrance}"), &all_waiting);
    }
    let seen = observe(|| selected.count_remaining(), |(waiting, _)| *waiting == 0).await;
    let (waiting, failed_again) = seen.unwrap_or((flagged, 0));
    let failed_again = failed_again.saturating_sub((selected.letters().count() as u64).saturating_sub(flagged));
    let after = Replayed { taken_by_a_node: flagged.saturating_sub(waiting), waiting, failed_again };
    let next = "One that fails again comes back under the same id: check query_dead_letters in about 15 s.";
    match after {
        Replayed { waiting: 1.., .. } => {
            Report::accepted(format!("They are flagged, and a node takes them within about 5 s. {next}"), &after)
        }
        _ if failed_again >= flagged => {
            Report::unchanged("They ran, and failed again. query_dead_letters has the cause.", &after)
        }
        _ => Report::changed(&after).warning([format!("Gone from the dead letters is not yet handled. {next}")]),
    }
}

/// Deletes Wolverine dead letters for good, by their ids or as one summary group. The messages never run.
#[derive(Deserialize, JsonSchema)]
pub struct DiscardDeadLetters {
    #[serde(flatten)]
    selection: DeadLetterSelection,
}

impl Change for DiscardDeadLetters {
    const NAME: &str = "discard_dead_letters";
    const TOOLSETS: &[Toolset] = super::TOOLSETS;
    const DESTRUCTIVE: bool = true;
    type State = Selected;

    fn claim(&self, _: &Call) -> Result<Claim> {
        self.selection.claim()
    }

    async fn plan(&self, call: &Call<'_>, claim: &Claim) -> Result<Plan<Selected>> {
        self.selection.plan(call, claim, Disposal::Discard).await
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, selected: Selected) -> Result<Report> {
        self.selection.apply(call, permit, selected).await
    }
}
