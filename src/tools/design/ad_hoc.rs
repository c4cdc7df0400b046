//! A projection that exists only for the length of one call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::page::{Page, Paging};
use crate::base::{Failure, Result, Scope};
use crate::chronicle::fold::{Fold, Limits, MAX_SOURCES};
use crate::chronicle::{EventFilter, EventRange, MAX_EVENTS, Namespace};
use crate::settings::Capability;
use crate::tools::chronicle::{Hinted, Place, event_filter};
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

    guidance: &'static str,
}

impl Read for RunAdHocProjection {
    const NAME: &str = "run_ad_hoc_projection";
    const TOOLSETS: &[Toolset] = &[Toolset::Chronicle];
    const NEEDS: &[Capability] = &[Capability::Events];
    type Answer = Hinted<Projected>;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let mut filter = event_filter(&self.event_sequence_id, &Some(self.event_types), &self.event_source_id)?;
        let (event_types, removals) =
            (filter.event_types.clone(), event_filter(&None, &self.removed_with, &None)?.event_types);
        if event_types.is_empty() {
            return Err(Failure::invalid_argument("eventTypes names no event type. list_event_types shows them."));
        }
        filter.event_types.extend(removals.iter().cloned());
        let limit = self.paging.limit_or(DEFAULT_LIMIT)?;
        let limits = Limits { instances: limit, bytes: call.bound().max_bytes(), sources: MAX_SOURCES };
        let mut fold = Fold::new(&removals, self.paging.after()?, limits);
        let namespace = self.place.open(call).await?;
        namespace.check_filter(&filter).await?;
        read_backward(call, &namespace, &filter, &mut fold).await?;

        let (total, folded_events, last) = (fold.total_instances, fold.folded_events, fold.continues_after());
        let echo_bytes = GUIDANCE.len() + filter.event_types.iter().map(|id| id.len() + 3).sum::<usize>();
        let instances = fold.into_instances().map(|instance| (instance.event_source_id.clone(), instance));
        let page = Page::fill(instances, limit, &call.bound().less(echo_bytes)).with_total(total);
        let page = page.or_continued_after(last);
        let projected = Projected {
            scope: namespace.scope(),
            event_types,
            removed_with_event_types: removals,
            page,
            folded_events,
            guidance: GUIDANCE,
        };
        Ok(self.place.hinted(&namespace, folded_events == 0, projected))
    }
}

/// Folds each page of events while Chronicle reads the next, and reports progress in positions covered.
async fn read_backward(
    call: &Call<'_>,
    namespace: &Namespace<'_>,
    filter: &EventFilter,
    fold: &mut Fold<'_>,
) -> Result<()> {
    let range = EventRange::newest(MAX_EVENTS);
    let mut page = namespace.events(filter, range).await?;
    let newest = page.events.first().map(|event| event.sequence_number).or(page.next).unwrap_or(0);
    while let Some(next) = page.next {
        let folding = async {
            // Lets the request go out first.
            tokio::task::yield_now().await;
            fold.prepend(&page.events)?;
            let (done, total) = (newest.saturating_sub(next) as f64, newest as f64 + 1.0);
            drop(page);
            call.progress(done, Some(total), format!("{} events folded", fold.folded_events)).await;
            Ok(())
        };
        (page, ()) = tokio::try_join!(namespace.events(filter, range.continued_at(next)), folding)?;
    }
    fold.prepend(&page.events)
}
