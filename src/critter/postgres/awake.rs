//! Waiting without sleeping. Waking an idle core takes as long as a database on this machine does to answer.

use std::time::{Duration, Instant};

const LONGEST_AWAKE: Duration = Duration::from_micros(300);

/// Other tasks get their turns meanwhile, and after a moment it sleeps as usual. It does not yield to other
/// processes, which on a busy machine would keep the core for milliseconds.
pub async fn awake_for<T>(work: impl Future<Output = T>) -> T {
    let stay_awake = async {
        let started = Instant::now();
        while started.elapsed() < LONGEST_AWAKE {
            tokio::task::yield_now().await;
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        done = work => done,
        never = stay_awake => never,
    }
}
