//! Lists, a page at a time. A cursor holds the key of the last item, so it outlives that item.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::bound::Bound;
use super::{Failure, Json, Result};

const DEFAULT_LIMIT: usize = 50;
pub const MAX_LIMIT: usize = 1000;
/// Room for the cursor, and for the small fields that a tool puts beside the items.
const ENVELOPE_BYTES: usize = 1500;

// The arguments of every list. Flatten it into a tool's own.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Paging {
    /// Most items to return, up to 1000.
    pub limit: Option<usize>,
    /// The nextCursor of the page before.
    pub cursor: Option<String>,
}

impl Paging {
    pub fn limit(&self) -> Result<usize> {
        self.limit_or(DEFAULT_LIMIT)
    }

    pub fn limit_or(&self, default: usize) -> Result<usize> {
        match self.limit.unwrap_or(default) {
            0 => Err(Failure::invalid_argument("limit must be at least 1.")),
            limit => Ok(limit.min(MAX_LIMIT)),
        }
    }

    /// The key of the last item that the caller has seen.
    pub fn after<K: DeserializeOwned>(&self) -> Result<Option<K>> {
        let decode = |cursor| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(cursor).ok()?).ok();
        let foreign =
            || Failure::invalid_argument("cursor is not a nextCursor of this list. Leave it out to start again.");
        self.cursor.as_deref().map(|cursor| decode(cursor).ok_or_else(foreign)).transpose()
    }
}

/// One page of a list. Flatten it into an answer that has more to say.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    pub items: Vec<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_count: Option<u64>,
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

impl Page {
    /// The page that `paging` asks for of a list held whole, in the order of `key`, which must be unique.
    /// Only the items on the page pass through `show`.
    pub fn of<T, K, V>(
        all: impl IntoIterator<Item = T>,
        key: impl Fn(&T) -> K,
        mut show: impl FnMut(T) -> V,
        paging: &Paging,
        bound: &Bound,
    ) -> Result<Self>
    where
        K: Ord + Serialize + DeserializeOwned,
        V: Serialize,
    {
        let mut keyed: Vec<_> = all.into_iter().map(|item| (key(&item), item)).collect();
        let total = keyed.len() as u64;
        if let Some(after) = paging.after::<K>()? {
            keyed.retain(|(key, _)| *key > after);
        }
        let (limit, by_key) = (paging.limit()?, |(one, _): &(K, T), (other, _): &(K, T)| one.cmp(other));
        if limit < keyed.len() {
            keyed.select_nth_unstable_by(limit, by_key);
            keyed.truncate(limit + 1);
        }
        keyed.sort_unstable_by(by_key);
        let shown = keyed.into_iter().map(|(key, item)| (key, show(item)));
        Ok(Self::fill(shown, limit, bound).with_total(total))
    }

    /// Takes keyed items, in order, until `limit` or the bound is reached. Offer one more than `limit`
    /// to show that the list goes on.
    pub fn fill<K: Serialize, V: Serialize>(
        items: impl IntoIterator<Item = (K, V)>,
        limit: usize,
        bound: &Bound,
    ) -> Self {
        Self::fill_with_json(items.into_iter().map(|(key, item)| (key, Json::of(&item))), limit, bound)
    }

    pub fn fill_with_json<K: Serialize>(
        items: impl IntoIterator<Item = (K, Json)>,
        limit: usize,
        bound: &Bound,
    ) -> Self {
        let bound = bound.less(ENVELOPE_BYTES);
        let mut page = Self::default();
        let (mut used, mut last) = (0, None);
        for (key, item) in items {
            let item = (page.items.len() < limit).then(|| bound.fit_json(item));
            let Some(item) = item.filter(|item| last.is_none() || used + item.as_str().len() <= bound.max_bytes())
            else {
                page.truncated = true;
                return match last {
                    Some(key) => page.continued_after(&key),
                    None => page,
                };
            };
            used += item.as_str().len() + 1;
            page.items.push(item);
            last = Some(key);
        }
        page
    }

    #[must_use]
    pub fn with_total(self, total: u64) -> Self {
        Self { total_count: Some(total), ..self }
    }

    /// Says where the list goes on, if a search stopped there before it had filled the page.
    #[must_use]
    pub fn or_continued_after(self, key: Option<impl Serialize>) -> Self {
        match key {
            Some(key) if !self.truncated => self.continued_after(&key),
            _ => self,
        }
    }

    fn continued_after(self, key: &impl Serialize) -> Self {
        Self { truncated: true, next_cursor: Some(URL_SAFE_NO_PAD.encode(Json::of(key).as_str())), ..self }
    }
}
