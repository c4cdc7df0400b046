//! What an event type's name says: which entity it is about, and where in that entity's life it falls.

use std::collections::BTreeMap;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Stage {
    Creation,
    Mutation,
    Activity,
    Correction,
    Termination,
}

const VERBS: [(Stage, &str); 4] = [
    (
        Stage::Creation,
        "added booked created drafted enrolled established filed founded hired imported initialized initiated invited \
         issued launched onboarded opened placed provisioned raised registered requested scheduled started submitted \
         subscribed signed-up",
    ),
    (
        Stage::Mutation,
        "activated adjusted assigned changed configured deactivated decreased disabled downgraded edited enabled \
         extended increased modified moved promoted reassigned relocated renamed renewed replaced repriced \
         rescheduled set transferred unassigned updated upgraded",
    ),
    (
        Stage::Correction,
        "amended compensated corrected fixed rectified redacted refunded reinstated reopened restored retracted \
         reversed reverted revised undone voided rolled-back",
    ),
    (
        Stage::Termination,
        "abandoned archived canceled cancelled closed completed decommissioned deleted deregistered discarded \
         discontinued ended expired finished offboarded purged removed retired revoked terminated unregistered \
         unsubscribed withdrawn written-off shut-down",
    ),
];
const IRREGULAR: &str = "begun bought broken brought built chosen cut done drawn forgotten found frozen given held \
    hidden kept left lent lost made met paid put read reset run seen sent set shown shut sold spent split taken undone \
    withdrawn won written";
const PARTICLES: &str = "up down in out on off back over away";

fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// Splits at separators and at changes of case, keeping an acronym whole: `HTTPCallFailed` is HTTP, Call, Failed.
pub fn words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in name.split(['-', '_', '.', ' ']).filter(|run| !run.is_empty()) {
        let (mut word, mut previous, mut letters) = (String::new(), None::<char>, run.chars().peekable());
        while let Some(letter) = letters.next() {
            let before_lower = letters.peek().is_some_and(|next| next.is_lowercase());
            if letter.is_uppercase() && previous.is_some_and(|previous| !previous.is_uppercase() || before_lower) {
                words.push(std::mem::take(&mut word));
            }
            word.push(letter);
            previous = Some(letter);
        }
        words.push(word);
    }
    words
}

pub fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The words that name the entity, and the stage that the verb after them stands for.
fn parse(event_type: &str) -> (Vec<String>, Stage) {
    let words: Vec<_> = words(event_type).iter().map(|word| capitalized(word)).collect();
    let (subject, verb, particle) = match words.as_slice() {
        [subject @ .., verb, particle] if among(PARTICLES, particle) => (subject, verb, Some(particle)),
        [subject @ .., verb] => (subject, verb, None),
        [] => return (vec![event_type.to_owned()], Stage::Activity),
    };
    if !verb.to_lowercase().ends_with("ed") && !among(IRREGULAR, verb) {
        return (words, Stage::Activity);
    }
    let stage_of = |verb: &str| VERBS.iter().find(|(_, verbs)| among(verbs, verb)).map(|(stage, _)| *stage);
    let phrasal = particle.and_then(|particle| stage_of(&format!("{verb}-{particle}")));
    let stage = phrasal.or_else(|| stage_of(verb)).unwrap_or(Stage::Activity);
    (if subject.is_empty() { words.clone() } else { subject.to_vec() }, stage)
}

pub fn stage(event_type: &str) -> Stage {
    parse(event_type).1
}

/// Groups things by the entity that their event type is about. Entities come by name, and their events by stage.
pub fn entities<T>(things: impl IntoIterator<Item = T>, name: impl Fn(&T) -> &str) -> Vec<(String, Vec<(Stage, T)>)> {
    let parsed: Vec<_> = things.into_iter().map(|thing| (parse(name(&thing)), thing)).collect();
    let key = |words: &[String]| words.join(" ").to_lowercase();
    let mut entities: BTreeMap<_, _> =
        parsed.iter().map(|((subject, _), _)| (key(subject), (subject.concat(), Vec::new()))).collect();
    for ((subject, stage), thing) in parsed {
        // `OrderLineAdded` belongs to Order, if there is one. It changes the order, and does not create it.
        let owner =
            (1..subject.len()).filter_map(|count| subject.get(..count)).map(key).find(|key| entities.contains_key(key));
        let stage = match stage {
            Stage::Creation | Stage::Termination if owner.is_some() => Stage::Mutation,
            stage => stage,
        };
        if let Some((_, events)) = entities.get_mut(&owner.unwrap_or_else(|| key(&subject))) {
            events.push((stage, thing));
        }
    }
    let mut entities: Vec<_> = entities.into_values().filter(|(_, events)| !events.is_empty()).collect();
    for (_, events) in &mut entities {
        events.sort_by_cached_key(|(stage, thing)| (*stage, name(thing).to_lowercase()));
    }
    entities
}
