//! A fact about a database that is read again once it is old.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::base::Result;

/// Marten creates tables on first use, so even a layout does not last.
pub const BRIEFLY: Duration = Duration::from_secs(5);

pub struct Cached<T> {
    lifetime: Duration,
    /// With the time until which it holds.
    known: Mutex<Option<(Arc<T>, Instant)>>,
}

impl<T> Cached<T> {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, known: Mutex::default() }
    }

    pub async fn get<F: Future<Output = Result<T>>>(&self, read: impl FnOnce() -> F) -> Result<Arc<T>> {
        let known = self.known.lock().clone();
        if let Some((value, _)) = known.filter(|(_, until)| Instant::now() < *until) {
            return Ok(value);
        }
        // Boxed, or every caller's future would have room for it, and be copied with that room.
        let value = Arc::new(Box::pin(read()).await?);
        *self.known.lock() = Some((value.clone(), Instant::now() + self.lifetime));
        Ok(value)
    }

    /// However old it is.
    pub fn last(&self) -> Option<Arc<T>> {
        self.known.lock().as_ref().map(|(value, _)| value.clone())
    }

    pub fn expire(&self) {
        if let Some((_, until)) = &mut *self.known.lock() {
            *until = Instant::now();
        }
    }
}
