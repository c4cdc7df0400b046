//! A tool as the catalogue holds it, whatever the types of its arguments and answer.

use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;

use serde_json::{Map, Value};

use super::change::AnyChange;
use super::read::AnyRead;
use super::{Call, Change, Read, arguments, schema};
use crate::base::Result;
use crate::gate::ApprovalRule;
use crate::settings::Capability;

/// Tools that are listed together. Those of a configured backend are listed by default.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    serde::Serialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Toolset {
    /// About Sluice itself. Always listed.
    Core,
    Chronicle,
    /// Marten and Wolverine.
    Services,
    Fleet,
    Traces,
    /// All tools that span backends, even where a backend's own tool answers the same question.
    Triage,
    /// Proposals that wait for approval. Listed under Mutation.
    Approvals,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Effect {
    /// With the capabilities that it needs, if it reads business data.
    Read(&'static [Capability]),
    Change,
    #[strum(to_string = "destructive")]
    DestructiveChange,
}

pub struct Tool {
    name: &'static str,
    toolsets: &'static [Toolset],
    effect: Effect,
    pub(super) kind: Kind,
    derive_schema: fn() -> schemars::Schema,
    described: OnceLock<schema::Described>,
}

pub(super) enum Kind {
    Read(fn(&Value) -> Result<Box<dyn AnyRead>>),
    Change {
        bind: fn(&Value) -> Result<Box<dyn AnyChange>>,
        approval_rule: fn(&Call) -> ApprovalRule,
        can_target: fn(&str) -> bool,
    },
    /// Runs a change that was proposed under another tool's name.
    RunApproved,
}

impl Tool {
    pub fn read<T: Read>() -> Self {
        Self::new::<T>(
            T::NAME,
            T::TOOLSETS,
            Effect::Read(T::NEEDS),
            Kind::Read(|given| Ok(Box::new(arguments::bind::<T>(given)?))),
        )
    }

    pub fn change<T: Change>() -> Self {
        let effect = if T::DESTRUCTIVE { Effect::DestructiveChange } else { Effect::Change };
        let kind = Kind::Change {
            bind: |given| Ok(Box::new(arguments::bind::<T>(given)?)),
            approval_rule: T::APPROVAL_RULE,
            can_target: T::CAN_TARGET,
        };
        Self::new::<T>(T::NAME, T::TOOLSETS, effect, kind)
    }

    pub(super) fn new<T: JsonSchema>(
        name: &'static str,
        toolsets: &'static [Toolset],
        effect: Effect,
        kind: Kind,
    ) -> Self {
        Self { name, toolsets, effect, kind, derive_schema: schema::derive::<T>, described: OnceLock::new() }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn toolsets(&self) -> &'static [Toolset] {
        self.toolsets
    }

    pub fn effect(&self) -> Effect {
        self.effect
    }

    pub fn is_read_only(&self) -> bool {
        matches!(self.effect, Effect::Read(_))
    }

    /// Whether a grant can name it.
    pub fn is_operation(&self) -> bool {
        matches!(self.kind, Kind::Change { .. })
    }

    pub fn can_target(&self, target: &str) -> bool {
        !matches!(self.kind, Kind::Change { can_target, .. } if !can_target(target))
    }

    /// `None` unless it is an operation.
    pub(super) fn approval_rule(&self, call: &Call) -> Option<ApprovalRule> {
        let Kind::Change { approval_rule, .. } = self.kind else { return None };
        Some(approval_rule(call))
    }

    pub fn description(&self) -> &str {
        &self.described().description
    }

    pub fn input_schema(&self) -> &Arc<Map<String, Value>> {
        &self.described().input_schema
    }

    fn described(&self) -> &schema::Described {
        self.described
            .get_or_init(|| schema::describe((self.derive_schema)(), self.is_operation().then(schema::dry_run)))
    }
}
