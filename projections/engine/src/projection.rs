//! A subject's handle on its view.

use std::sync::Arc;

use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use crate::view::Fold;
use crate::{Rows, Runner, View, ViewError};

#[derive(Clone)]
pub struct Projection {
    runner: Arc<Runner>,
    view: Arc<View>,
}

impl Projection {
    /// `runner` must have been opened with `fold`.
    pub fn new(runner: &Arc<Runner>, fold: &Fold) -> Self {
        let view = runner.views().find(|view| view.name() == fold.name);
        let view = view.expect("the runner was opened with this fold");
        Self { runner: Arc::clone(runner), view: Arc::clone(view) }
    }

    pub fn view(&self) -> &View {
        &self.view
    }

    /// Runs `query` on a blocking thread, once the view has all that the ledger has now, so that
    /// callers read their own writes. A view that proves damaged is rebuilt, and asked again.
    /// Dropping the future ends the query at its next read.
    pub async fn query<T, Q>(&self, query: Q) -> Result<T, ViewError>
    where
        T: Send + 'static,
        Q: Fn(&Rows<'_>) -> Result<T, ViewError> + Send + Sync + 'static,
    {
        let head = self.runner.head();
        let query = Arc::new(query);
        let caller_gone = CancellationToken::new();
        let _waiting = caller_gone.clone().drop_guard();
        let ask = async || {
            self.runner.reach(&self.view, head).await?;
            let view = Arc::clone(&self.view);
            let query = Arc::clone(&query);
            let caller_gone = caller_gone.clone();
            let current = move |rows: &Rows<'_>| {
                rows.end_with(caller_gone.clone());
                if rows.seq()? < head { Ok(None) } else { query(rows).map(Some) }
            };
            spawn_blocking(move || view.read(current)).await.expect("a query does not panic")
        };
        let mut rebuilt = false;
        loop {
            match ask().await {
                Ok(Some(answer)) => return Ok(answer),
                // Another query has just had it reset.
                Ok(None) => {}
                Err(ViewError::Damaged(_)) if !rebuilt => {
                    rebuilt = true;
                    self.view.reset()?;
                }
                Err(error) => return Err(error),
            }
        }
    }
}
