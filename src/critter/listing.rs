//! One list, a page at a time, from tables in several stores and databases.
//!
//! The sources follow one another in the order of their names. A cursor holds a source and the sort key of a row.

use serde::{Deserialize, Serialize};

use super::postgres::{Fetched, Filter, Row, Session};
use super::site::Site;
use crate::base::bound::Bound;
use crate::base::page::{Page, Paging};
use crate::base::{Failure, Json, Result};
use crate::health::Coverage;

/// Counting this many rows costs about what a page does.
pub const COUNT_CAP: u64 = 2000;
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
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Cursor(String, Vec<String>);

/// What is asked of every source.
pub struct Window {
    limit: usize,
    after: Option<Cursor>,
    bound: Bound,
    /// None to count every row.
    count_cap: Option<u64>,
}

/// How to list one source.
pub struct Select<'a> {
    /// Tells it from the other sources in its database.
    pub source: &'a str,
    pub columns: &'a str,
    /// A table or a subquery, which the other parts call `e`.
    pub from: &'a str,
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

impl Window {
    pub fn new(paging: &Paging, bound: &Bound, is_count_exact: bool) -> Result<Self> {
        let count_cap = (!is_count_exact).then_some(COUNT_CAP);
        Ok(Self { limit: paging.limit()?, after: paging.after()?, bound: bound.less(NOTE_BYTES), count_cap })
    }

    pub fn bound(&self) -> &Bound {
        &self.bound
    }

    pub async fn read(&self, site: &Site, session: &Session, select: Select<'_>, show: &Show<'_>) -> Result<Part> {
        let source = format!("{}/{}", site.entry.identifier, select.source);
        let cap = self.count_cap.map_or_else(|| "all".to_owned(), |cap| (cap + 1).to_string());
        let counting =
            format!("select count(*) from (select from {} e where {} limit {cap}) rows", select.from, select.filter);
        let (fetched, count) =
            tokio::try_join!(self.fetch(session, &source, &select), session.count(&counting, &select.filter))?;

        let cursor = |row: &Row| Ok::<_, Failure>(Cursor(source.clone(), row.get("sort_key")?));
        let (mut items, mut used, mut last) = (Vec::new(), 0, None);
        let mut rows = fetched.rows.iter();
        while let Some(row) =
            (items.len() < self.limit && used <= self.bound.max_bytes()).then(|| rows.next()).flatten()
        {
            if let Some(item) = show(row)? {
                used += item.as_str().len();
                items.push((cursor(row)?, item));
            }
            last = Some(row);
        }
        let goes_on = fetched.is_cut || rows.next().is_some() || fetched.rows.len() > self.limit;
        let stopped_at = last.filter(|_| goes_on).map(cursor).transpose()?;
        let count = if self.after.is_none() && !goes_on { items.len() as u64 } else { count };
        let floor = self.count_cap.filter(|cap| count > *cap);
        Ok(Part { source, items, stopped_at, count: floor.unwrap_or(count), count_is_floor: floor.is_some() })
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

    pub fn join(&self, (parts, coverage): (Vec<Vec<Part>>, Coverage)) -> Listing {
        let mut parts: Vec<_> = parts.into_iter().flatten().collect();
        parts.sort_by(|one, other| one.source.cmp(&other.source));
        let total = parts.iter().map(|part| part.count).sum();
        let total_count_is_floor = parts.iter().any(|part| part.count_is_floor) || coverage.is_partial();
        let (mut items, mut stopped_at) = (Vec::new(), None);
        for part in parts {
            items.extend(part.items);
            stopped_at = part.stopped_at;
            if stopped_at.is_some() {
                break;
            }
        }
        let mut page = Page::fill(items, self.limit, &self.bound).with_total(total);
        if let Some(cursor) = stopped_at.filter(|_| !page.truncated) {
            page = page.continued_after(&cursor);
        }
        Listing { total_count_is_floor, ..Listing::of(page, coverage) }
    }
}

impl Listing {
    pub fn of(page: Page, coverage: Coverage) -> Self {
        Self { page, total_count_is_floor: false, coverage, note: None }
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

/// Stored JSON longer than this is shown as the start of its text.
const MOST_JSON_CHARACTERS: usize = 1 << 20;

/// Selects a `data` column for `StoredData`.
pub fn select_data() -> String {
    format!("left(data::text, {MOST_JSON_CHARACTERS}) as data")
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredData {
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Json>,
    /// In place of `data` that is too large or too deep.
    #[serde(skip_serializing_if = "Option::is_none")]
    data_as_cut_text: Option<String>,
}

impl StoredData {
    pub fn of(row: &Row) -> Result<Self> {
        let text = row.get::<Option<&str>>("data")?;
        let data = text.and_then(Json::parse);
        Ok(Self { data_as_cut_text: text.filter(|_| data.is_none()).map(str::to_owned), data })
    }
}
