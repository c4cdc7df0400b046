//! A fact about a database that is read again once it is a few seconds old.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::base::Result;

/// Marten creates tables on first use, so even a layout does not last.
const LIFETIME: Duration = Duration::from_secs(5);

pub struct Cached<T>(Mutex<Option<(Arc<T>, Option<Instant>)>>);

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Cached<T> {
    pub async fn get(&self, read: impl Future<Output = Result<T>>) -> Result<Arc<T>> {
        let is_fresh = |read_at: &Option<Instant>| read_at.is_some_and(|read_at| read_at.elapsed() < LIFETIME);
        let known = self.0.lock().clone();
        if let Some((value, _)) = known.filter(|(_, read_at)| is_fresh(read_at)) {
            return Ok(value);
        }
        let value = Arc::new(read.await?);
        *self.0.lock() = Some((value.clone(), Some(Instant::now())));
        Ok(value)
    }

    /// However old it is.
    pub fn last(&self) -> Option<Arc<T>> {
        self.0.lock().as_ref().map(|(value, _)| value.clone())
    }

    pub fn expire(&self) {
        if let Some((_, read_at)) = &mut *self.0.lock() {
            *read_at = None;
        }
    }
}
