//! Understanding and designing a Chronicle application.

mod ad_hoc;
mod catalog;

mod lifecycle;
mod mermaid;
mod model;
mod scaffold;
mod schema;
mod suggestions;
mod system;
mod trace;

use super::Tool;

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::read::<system::DescribeSystem>(),
        Tool::read::<catalog::DescribeEventType>(),
        Tool::read::<catalog::GenerateEventCatalog>(),
        Tool::read::<catalog::AuditUnconsumedEventTypes>(),
        Tool::read::<suggestions::SuggestNextEventTypes>(),
        Tool::read::<scaffold::ScaffoldReadModel>(),
        Tool::read::<ad_hoc::RunAdHocProjection>(),
        Tool::read::<trace::ExplainCausalTrace>(),
    ]
}
