//! The definitions of a store's projections.

use std::collections::BTreeSet;

use serde::Serialize;
use strum::FromRepr;

use super::wire::{self, rpc};
use super::{EventTypeRef, Store};
use crate::base::Result;

#[derive(Clone, Debug)]
pub struct Projection {
    pub identifier: String,
    pub read_model: String,
    pub event_sequence_id: String,
    pub is_active: bool,
    pub is_rewindable: bool,
    pub auto_map: AutoMap,
    /// Every type that some part of it maps, joins or is removed by, children included. Sorted.
    pub event_types: Vec<EventTypeRef>,
    /// The ids of the types that remove a whole instance.
    pub removed_by: Vec<String>,
    pub subscribes_to_all_events: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, FromRepr)]
#[repr(i32)]
pub enum AutoMap {
    #[default]
    Inherit,
    Disabled,
    Enabled,
}

impl Store<'_> {
    pub async fn projections(&self) -> Result<Vec<Projection>> {
        Ok(self.read(&rpc::PROJECTIONS, self.request()).await?.items.into_iter().map(Projection::from).collect())
    }
}

impl From<wire::Projection> for Projection {
    fn from(projection: wire::Projection) -> Self {
        let removed_by =
            projection.removed_with.iter().filter_map(|rule| Some(rule.event_type.as_ref()?.id.clone())).collect();
        let wire::Projection {
            from, join, children, from_event_property, removed_with, removed_with_join, nested, ..
        } = projection;
        let mut parts = vec![wire::ChildProjection {
            from,
            join,
            children,
            from_event_property,
            removed_with,
            removed_with_join,
            nested,
        }];
        let mut types: BTreeSet<_> =
            projection.from_every.into_iter().flat_map(|it| it.event_types).map(EventTypeRef::from).collect();
        while let Some(part) = parts.pop() {
            let rules = [part.from, part.join, part.removed_with, part.removed_with_join].into_iter().flatten();
            let by_property = part.from_event_property.and_then(|property| property.event_type);
            types.extend(rules.filter_map(|rule| rule.event_type).chain(by_property).map(EventTypeRef::from));
            parts.extend(part.children.into_values().chain(part.nested.into_values()));
        }
        Self {
            identifier: projection.identifier,
            read_model: projection.read_model,
            event_sequence_id: projection.event_sequence_id,
            is_active: projection.is_active,
            is_rewindable: projection.is_rewindable,
            auto_map: AutoMap::from_repr(projection.auto_map).unwrap_or_default(),
            event_types: types.into_iter().filter(|event_type| !event_type.id.is_empty()).collect(),
            removed_by,
            subscribes_to_all_events: projection.subscribes_to_all_events,
        }
    }
}
