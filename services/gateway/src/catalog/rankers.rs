//! What ranks a gateway's tools and docs, and where it keeps their vectors.

use std::path::Path;

use deedlog_config::Config;
use deedlog_search::{Docs, Ranker};

use crate::ids;

pub(crate) struct Rankers {
    pub(crate) tools: Ranker,
    pub(crate) docs: Docs,
}

impl Rankers {
    /// Gateways with different configs share the folder, so each config has files of its own there.
    pub(crate) fn new(config: &Config, projections: &Path) -> Self {
        let search = &config.settings.search;
        let dir = projections.join("gateway-search");
        let id = ids::derived_id(config.path.as_deref().and_then(Path::to_str));
        let ranker = |of| Ranker::new(search.model.as_deref(), dir.join(format!("{of}-{id}")));
        Self { tools: ranker("tools"), docs: Docs::new(search.docs.clone(), ranker("docs")) }
    }
}
