//! A projection that exists only for the length of one call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fold::Fold;
use crate::base::page::{Page, Paging};
use crate::base::{Failure, Result, Scope};
use crate::chronicle::{EventFilter, EventRange, MAX_EVENTS, Namespace};
use crate::settings::Capability;
use crate::tools::chronicle::{Place, event_filter};
use crate::tools::{Call, Read, Toolset};

const DEFAULT_LIMIT: usize = 100;
const GUIDANCE: &str = "Each instance merges one event source's top-level properties, the latest value winning. \
    Nothing is summed or joined. totalCount counts every instance, also those not on this page.";

/// Answers a question that no read model covers, by merging the events of some types into one instance for each
/// event source. Nothing is stored. Each call, also for a later page, reads every matching event, so name few types.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunAdHocProjection {
    /// Event type ids, separated by commas.
    event_types: String,
    /// Event type ids that delete the instance, separated by commas.
    removed_with: Option<String>,
    /// Only this event source.
    event_source_id: Option<String>,
    /// Default: event-log.
    event_sequence_id: Option<String>,
    #[serde(flatten)]
    place: Place,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Projected {
    #[serde(flatten)]
    scope: Scope,
    event_types: Vec<String>,
    removed_with_event_types: Vec<String>,
    #[serde(flatten)]
    page: Page,
    folded_events: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    guidance: &'static str,
}

impl Read for RunAdHocProjection {
    const NAME: &str = "run_ad_hoc_projection";
    const TOOLSETS: &[Toolset] = &[Toolset::Chronicle];
    const NEEDS: &[Capability] = &[Capability::Events];
    type Answer = Projected;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Projected> {
        let mut filter = event_filter(&self.event_sequence_id, &Some(self.event_types), &self.event_source_id)?;
        let (event_types, removals) =
            (filter.event_types.clone(), event_filter(&None, &self.removed_with, &None)?.event_types);
        if event_types.is_empty() {
            return Err(Failure::invalid_argument("eventTypes names no event type. list_event_types shows them."));
        }
        filter.event_types.extend(removals.iter().cloned());
        let limit = self.paging.limit_or(DEFAULT_LIMIT)?;
        let mut fold = Fold::new(self.paging.after()?, limit, call.bound().max_bytes());
        let namespace = self.place.open(call).await?;
        namespace.check_filter(&filter).await?;
        read_backward(call, &namespace, &filter, &removals, &mut fold).await?;

        let (total, folded_events, last) = (fold.total_instances, fold.folded_events, fold.continues_after());
        let echo_bytes = GUIDANCE.len() + filter.event_types.iter().map(|id| id.len() + 3).sum::<usize>();
        let instances = fold.into_instances().map(|instance| (instance.event_source_id.clone(), instance));
        let page = Page::fill(instances, limit, &call.bound().less(echo_bytes)).with_total(total);
        let page = match last {
            Some(last) if !page.truncated => page.continued_after(&last),
            _ => page,
        };
        Ok(Projected {
            scope: namespace.scope(),
            event_types,
            removed_with_event_types: removals,
            page,
            folded_events,
            hint: (folded_events == 0).then(|| self.place.elsewhere(&namespace)).flatten(),
            guidance: GUIDANCE,
        })
    }
}

/// Holds one page of events at a time, and reports progress in positions covered.
async fn read_backward(
    call: &Call<'_>,
    namespace: &Namespace<'_>,
    filter: &EventFilter,
    removals: &[String],
    fold: &mut Fold,
) -> Result<()> {
    let (mut range, mut newest) = (EventRange::newest(MAX_EVENTS), None);
    loop {
        let page = namespace.events(filter, range).await?;
        for event in &page.events {
            fold.prepend(event, removals.contains(&event.event_type))?;
        }
        let Some(next) = page.next else { return Ok(()) };
        if range.to.is_some_and(|to| next >= to) {
            return Err(Failure::unavailable("Chronicle gave the same page of events twice. Try again."));
        }
        let newest = *newest.get_or_insert(page.events.first().map_or(next, |event| event.sequence_number));
        call.progress(
            newest.saturating_sub(next) as f64,
            Some(newest as f64 + 1.0),
            format!("{} events folded", fold.folded_events),
        )
        .await;
        range = range.continued_at(next);
    }
}
