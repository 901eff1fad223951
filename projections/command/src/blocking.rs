//! Work that waits on the disk, kept off the threads that serve requests.

use std::sync::Arc;

use crate::Error;

pub trait Blocking: Send + Sync + 'static {
    /// Runs `work` on a blocking thread.
    fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Error> + Send + 'static,
    ) -> impl Future<Output = Result<T, Error>> + Send {
        let this = Arc::clone(self);
        spawn(move || work(&this))
    }
}

impl<S: Send + Sync + 'static> Blocking for S {}

pub(crate) async fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Failed(error.to_string()))?
}
