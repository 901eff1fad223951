//! The gateway's rankers, which are made at first use.

use std::path::Path;
use std::time::Duration;

use deedlog_embeddings::Model;

use crate::Gateway;
use crate::catalog::Rankers;

impl Gateway {
    pub(super) fn rankers(&self) -> &Rankers {
        let make = || Rankers::new(&self.config, &self.results.dir.with_file_name("projections"));
        self.built_ins.rankers.get_or_init(make)
    }

    /// Loads the model, which may mean a download, and looks for the docs. Says what is wrong.
    pub async fn examine_search(&self) -> Vec<String> {
        let search = &self.config.settings.search;
        let unreadable = |folder: &Path| {
            let error = folder.metadata().err()?;
            Some(format!("the docs in {} cannot be read: {error}", folder.display()))
        };
        let mut problems = Vec::from_iter(search.docs.iter().filter_map(|docs| unreadable(docs)));
        if let Some(name) = &search.model {
            let loaded = Model::named(name).encoder(Duration::MAX).await;
            problems.extend(loaded.err().map(|error| error.to_string()));
        }
        problems
    }
}
