//! The threads that embed texts. They are apart from those that embed queries, and give way to them.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use tokio::sync::oneshot;

const MAX_THREADS: usize = 8;

static POOL: LazyLock<Result<ThreadPool, ThreadPoolBuildError>> = LazyLock::new(|| {
    ThreadPoolBuilder::new()
        .num_threads(candle_core::utils::get_num_threads().min(MAX_THREADS))
        .thread_name(|number| format!("embed-{number}"))
        .start_handler(|_| deedlog_platform::lower_thread_priority(5))
        // Without a handler a panic ends the process. The caller hears of it all the same.
        .panic_handler(drop)
        .build()
});

pub(crate) async fn run<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (done, outcome) = oneshot::channel();
    POOL.as_ref()?.spawn(move || drop(done.send(work())));
    outcome.await.context("it panicked")?
}
