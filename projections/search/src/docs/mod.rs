//! Search over folders of Markdown and text. Each search first looks for what changed on disk.

mod folders;
mod sections;

pub use self::sections::Section;

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use self::folders::Folders;
use crate::{Collection, Ranker, SearchError};

pub struct Found {
    /// The best first, each with its score.
    pub sections: Vec<(Arc<Section>, f32)>,
    /// What was left out, or ranked by its words alone, and why.
    pub warnings: Vec<String>,
}

pub struct Docs {
    state: Arc<Mutex<State>>,
    ranker: Ranker,
}

struct State {
    folders: Folders,
    indexed: Option<Indexed>,
}

#[derive(Clone)]
struct Indexed {
    sections: Arc<[Arc<Section>]>,
    collection: Arc<Collection>,
}

impl Docs {
    /// Nothing is read until the first search.
    pub fn new(folders: Vec<PathBuf>, ranker: Ranker) -> Self {
        let state = State { folders: Folders::new(folders), indexed: None };
        Self { state: Arc::new(Mutex::new(state)), ranker }
    }

    pub async fn search(&self, query: &str, limit: usize) -> Result<Found, SearchError> {
        let state = Arc::clone(&self.state);
        let (indexed, mut warnings) = spawn_blocking(move || state.lock().refresh())
            .await
            .map_err(|error| SearchError::InternalError(error.to_string()))??;
        let ranked = self.ranker.search(&indexed.collection, query).await?;
        warnings.extend(ranked.warning);
        let best = ranked.hits.into_iter().take(limit);
        let sections = best.map(|(at, score)| (Arc::clone(&indexed.sections[at]), score)).collect();
        Ok(Found { sections, warnings })
    }
}

impl State {
    fn refresh(&mut self) -> Result<(Indexed, Vec<String>), SearchError> {
        let (sections, warnings) = self.folders.read();
        let indexed = match self.indexed.take().filter(|indexed| *indexed.sections == *sections) {
            Some(indexed) => indexed,
            None => Indexed {
                collection: Collection::new(sections.iter().map(|section| section.entry()))?,
                sections: sections.into(),
            },
        };
        Ok((self.indexed.insert(indexed).clone(), warnings))
    }
}
