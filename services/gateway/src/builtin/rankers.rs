//! What ranks a gateway's tools and docs, and where it keeps their vectors.

use std::path::Path;
use std::time::Duration;

use deedlog_config::Config;
use deedlog_search::{Docs, Model, Ranker};

use crate::Gateway;

pub(super) struct Rankers {
    pub(super) tools: Ranker,
    pub(super) docs: Docs,
}

impl Rankers {
    /// Gateways with different configs share the folder, so each config has files of its own there.
    fn new(config: &Config, projections: &Path) -> Self {
        let (search, dir) = (&config.settings.search, projections.join("gateway-search"));
        let id = crate::derived_id(config.path.as_deref().and_then(Path::to_str));
        let ranker = |of| Ranker::new(search.model.as_deref(), dir.join(format!("{of}-{id}")));
        Self { tools: ranker("tools"), docs: Docs::new(search.docs.clone(), ranker("docs")) }
    }
}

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
