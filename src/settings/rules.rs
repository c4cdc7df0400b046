//! The settings that are read again on every call: the policy and the limits.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::authorization::max_targets;
use super::{Authorization, Section};

use crate::base::redact::Redaction;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
pub enum Profile {
    #[default]
    ReadOnly,
    Mutation,
}

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub profile: Profile,
    pub authorization: Authorization,
    pub limits: Limits,
    pub redaction: Redaction,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub reads_per_minute: u32,
    pub changes_per_minute: u32,
    pub max_targets: u64,
    pub max_answer_bytes: usize,
}

impl Limits {
    pub const WINDOW: Duration = Duration::from_secs(60);

    fn read(section: &mut Section<'_>) -> Self {
        let default = Self::default();
        Self {
            reads_per_minute: section.number("ReadsPerMinute", 1..=u32::MAX).unwrap_or(default.reads_per_minute),
            changes_per_minute: section.number("ChangesPerMinute", 1..=u32::MAX).unwrap_or(default.changes_per_minute),
            max_targets: max_targets(section).unwrap_or(default.max_targets),
            max_answer_bytes: section.number("MaxAnswerBytes", 4_000..=100_000_000).unwrap_or(default.max_answer_bytes),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { reads_per_minute: 600, changes_per_minute: 30, max_targets: 10, max_answer_bytes: 40_000 }
    }
}

impl Rules {
    pub(super) fn read(root: &mut Section<'_>) -> Self {
        Self {
            profile: root.choice("Profile").unwrap_or_default(),
            authorization: root.section("Authorization", Authorization::read).unwrap_or_default(),
            limits: root.section("Limits", Limits::read).unwrap_or_default(),
            redaction: Redaction::new(root.texts("Redact")),
        }
    }
}
