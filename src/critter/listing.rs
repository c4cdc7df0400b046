//! One list, a page at a time, from tables in several stores and databases.
//!
//! The sources follow one another in the order of their names. A cursor holds a source and the sort key of a row.

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::postgres::{Fetched, Filter, Row, Session};
use super::site::Site;
use super::sites::Sites;
use crate::base::bound::Bound;
use crate::base::page::{Page, Paging};
use crate::base::{Failure, Json, Result};
use crate::health::Coverage;

const MOST_COUNTED: u64 = 2000;
/// In a large table, each match of a filter that has no index can lie many rows after the last.
const MOST_COUNTED_IN_A_LARGE_TABLE: u64 = 200;
const LARGE_TABLE: u64 = 20_000;
/// For the coverage and the notes.
const NOTE_BYTES: usize = 2000;

/// A page, and how complete it is.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    #[serde(flatten)]
    pub page: Page,
    /// Counting stopped early, so there are at least `totalCount`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub total_count_is_floor: bool,
    #[serde(flatten)]
    pub coverage: Coverage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<&'static str>,
    #[serde(skip)]
    pub has_several_sources: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Cursor(String, Vec<String>);

/// What is asked of every source.
pub struct Window {
    limit: usize,
    after: Option<Cursor>,
    bound: Bound,
    counts_all: bool,
}

/// How to list one source.
pub struct Select<'a> {
    /// Tells it from the other sources in its database.
    pub source: &'a str,
    pub columns: &'a str,
    /// A table or a subquery, which the other parts call `e`.
    pub from: &'a str,
    /// How many rows a count may have to look at, if that is known.
    pub estimated_rows: Option<u64>,
    pub filter: Filter,
    /// Expressions that are never null, and together unique.
    pub order: &'a [&'a str],
    pub is_descending: bool,
}

/// One source's share of the page.
pub struct Part {
    source: String,
    items: Vec<(Cursor, Json)>,
    /// Where reading stopped, if rows follow.
    stopped_at: Option<Cursor>,
    count: u64,
    count_is_floor: bool,
}

/// Gives the item, or none if a closer look at the row rules it out.
pub type Show<'a> = dyn Fn(&Row) -> Result<Option<Json>> + Sync + 'a;

impl Sites<'_> {
    /// One page of what `read` finds in every database.
    pub async fn list<'s>(
        &'s self,
        window: &Window,
        read: impl Fn(&'s Site) -> BoxFuture<'s, Result<Vec<Part>>>,
    ) -> Result<Listing> {
        let (parts, coverage) = self.ask(read).await?;
        let listing = window.join(parts, coverage);
        if listing.is_surely_empty() {
            self.confirm_tenant().await?;
        }
        Ok(listing)
    }
}

impl Window {
    pub fn new(paging: &Paging, bound: &Bound) -> Result<Self> {
        Ok(Self { limit: paging.limit()?, after: paging.after()?, bound: bound.less(NOTE_BYTES), counts_all: false })
    }

    #[must_use]
    pub fn counting_all(self, counts_all: bool) -> Self {
        Self { counts_all, ..self }
    }

    pub fn bound(&self) -> &Bound {
        &self.bound
    }

    pub async fn read(&self, site: &Site, select: Select<'_>, show: &Show<'_>) -> Result<Part> {
        let (session, source) = (site.read().await?, format!("{}/{}", site.entry.identifier, select.source));
        let fetched = self.fetch(&session, &source, &select).await?;
        // With a rare match, counting would go through the whole table a second time.
        if self.after.is_none() && !fetched.is_cut && fetched.rows.len() <= self.limit {
            drop(session);
            return self.part(source, &fetched, show);
        }
        // The rest of the rows may still be on their way, ahead of any other answer.
        let session = if fetched.is_cut {
            drop(session);
            site.read().await?
        } else {
            session
        };
        let most = self.most_counted(&select);
        let Select { from, filter, .. } = &select;
        let counting = format!("select count(*) from (select from {from} e where {filter} limit {most} + 1) rows");
        let showing = async {
            // Lets the statement go out, so that the server counts meanwhile.
            tokio::task::yield_now().await;
            self.part(source, &fetched, show)
        };
        let (count, part) = tokio::try_join!(biased; session.count(&counting, filter), showing)?;
        Ok(Part { count: count.min(most), count_is_floor: count > most, ..part })
    }

    fn most_counted(&self, select: &Select) -> u64 {
        match select.estimated_rows {
            _ if self.counts_all => i64::MAX.unsigned_abs() - 1,
            Some(LARGE_TABLE..) => MOST_COUNTED_IN_A_LARGE_TABLE.max(self.limit as u64),
            _ => MOST_COUNTED,
        }
    }

    /// Counts only the rows that were fetched.
    fn part(&self, source: String, fetched: &Fetched, show: &Show<'_>) -> Result<Part> {
        let cursor = |row: &Row| Ok::<_, Failure>(Cursor(source.clone(), row.get("sort_key")?));
        let (mut items, mut used, mut last) = (Vec::new(), 0, None);
        let mut rows = fetched.rows.iter();
        while items.len() < self.limit
            && used <= self.bound.max_bytes()
            && let Some(row) = rows.next()
        {
            if let Some(item) = show(row)? {
                used += item.as_str().len();
                items.push((cursor(row)?, item));
            }
            last = Some(row);
        }
        let goes_on = fetched.is_cut || rows.len() > 0 || fetched.rows.len() > self.limit;
        let stopped_at = last.filter(|_| goes_on).map(cursor).transpose()?;
        Ok(Part { count: (items.len() + rows.len()) as u64, count_is_floor: false, source, items, stopped_at })
    }

    async fn fetch(&self, session: &Session, source: &str, select: &Select<'_>) -> Result<Fetched> {
        let Select { columns, from, order, .. } = select;
        let (direction, past) = if select.is_descending { (" desc", "<") } else { ("", ">") };
        let mut filter = select.filter.clone();
        match &self.after {
            Some(Cursor(reached, _)) if reached.as_str() > source => return Ok(Fetched::default()),
            Some(Cursor(reached, key)) if reached == source => {
                if key.len() != order.len() {
                    return Err(Failure::invalid_argument("cursor is not of this list. Leave it out to start again."));
                }
                // The first comparison alone is one that an index can serve.
                filter.compare(&format!("{} {past}=", order.first().unwrap_or(&"")), key.first());
                let key: Vec<_> = key.iter().map(|part| filter.bind(part)).collect();
                filter.require(format!("({}) {past} ({})", order.join(", "), key.join(", ")));
            }
            _ => {}
        }
        let each = |suffix: &str| order.iter().map(|part| format!("{part}{suffix}")).collect::<Vec<_>>().join(", ");
        // The inner query picks the rows, so that costly columns are computed for those alone.
        let statement = format!(
            "select {columns}, array[{key}] as sort_key \
             from (select * from {from} e where {filter} order by {sorted} limit {limit}) e order by {sorted}",
            key = each("::text"),
            sorted = each(direction),
            limit = self.limit + 1,
        );
        session.first_rows(&statement, &filter, self.bound.max_bytes().saturating_mul(4)).await
    }

    fn join(&self, parts: Vec<Vec<Part>>, coverage: Coverage) -> Listing {
        let mut parts: Vec<_> = parts.into_iter().flatten().collect();
        parts.sort_by(|one, other| one.source.cmp(&other.source));
        let total = parts.iter().map(|part| part.count).sum();
        let total_count_is_floor = parts.iter().any(|part| part.count_is_floor) || coverage.is_partial();
        let (mut items, mut stopped_at, has_several_sources) = (Vec::new(), None, parts.len() > 1);
        for part in parts {
            items.extend(part.items);
            stopped_at = part.stopped_at;
            if stopped_at.is_some() {
                break;
            }
        }
        let page =
            Page::fill_with_json(items, self.limit, &self.bound).with_total(total).or_continued_after(stopped_at);
        Listing { total_count_is_floor, has_several_sources, ..Listing::of(page, coverage) }
    }
}

impl Listing {
    pub fn of(page: Page, coverage: Coverage) -> Self {
        Self { page, total_count_is_floor: false, coverage, note: None, has_several_sources: false }
    }

    /// A page of a list that is held whole.
    pub fn whole<T: Serialize, K: Ord + Serialize + serde::de::DeserializeOwned>(
        (all, coverage): (Vec<T>, Coverage),
        key: impl Fn(&T) -> K,
        paging: &Paging,
        bound: &Bound,
    ) -> Result<Self> {
        Ok(Self::of(Page::of(all, key, |item| item, paging, &bound.less(NOTE_BYTES))?, coverage))
    }

    #[must_use]
    pub fn noting(self, note: &'static str) -> Self {
        Self { note: Some(note), ..self }
    }

    pub fn is_surely_empty(&self) -> bool {
        self.page.total_count == Some(0) && !self.coverage.is_partial()
    }
}
