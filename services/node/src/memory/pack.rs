//! `context_pack`: the active memories that bear on a query, filtered before they are cut.

use std::collections::HashMap;
use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_events::Id;
use deedlog_events::identity::Principal;
use deedlog_events::memory::*;
use deedlog_policy::secrets::Masker;
use deedlog_views::memory::{self, AsOf, Revision};

use super::desk::Desk;
use super::input::{self, MAX_QUERY_CHARS};
use super::{Asker, Identity, Item, Provenance, index, meaning};
use crate::{Error, Node};

const DEFAULT_ITEMS: u32 = 8;
/// How many memories too long for what is left of `max_tokens` are passed over, before giving up.
const MAX_PASSED_OVER: usize = 50;

#[derive(Debug, Clone, Default)]
pub struct PackRequest {
    pub query: String,
    pub domains: Vec<String>,
    pub projects: Vec<String>,
    pub sensitivity_allowed: Vec<String>,
    pub max_items: Option<u32>,
    pub max_tokens: Option<u32>,
    pub as_of: String,
}

#[derive(Default)]
pub struct Pack {
    pub items: Vec<Item>,
    pub sources: Vec<Provenance>,
    pub warnings: Vec<String>,
    pub seq: Seq,
}

/// An empty list sets no limit.
struct Wanted {
    query: String,
    domains: Vec<Domain>,
    projects: Vec<Id>,
    sensitivities: Vec<Sensitivity>,
    as_of: Option<AsOf>,
    max_items: usize,
    max_tokens: usize,
}

impl Node {
    pub async fn context_pack(
        self: &Arc<Self>,
        caller: &Principal,
        identity: Identity,
        request: PackRequest,
    ) -> Result<Pack, Error> {
        let (asker, mut warnings) = (Arc::new(Asker::reader(caller, identity)?), Vec::new());
        let mut wanted = Wanted {
            query: input::text("query", &request.query, MAX_QUERY_CHARS)?,
            domains: input::list("domains", &request.domains, |domain| {
                input::label("domains", domain, &mut warnings)
            })?,
            projects: input::ids("projects", &request.projects)?,
            sensitivities: input::list(
                "sensitivity_allowed",
                &request.sensitivity_allowed,
                |level| input::label("sensitivity_allowed", level, &mut warnings),
            )?,
            as_of: input::as_of(&request.as_of)?,
            max_items: input::limit("max_items", request.max_items, DEFAULT_ITEMS)?,
            max_tokens: request.max_tokens.map_or(usize::MAX, |tokens| tokens as usize),
        };
        let texts =
            Texts { query: Masker::default().text(&wanted.query).into_owned(), ..Texts::default() };
        if wanted.domains.iter().any(|domain| !asker.viewer.sees_domain(*domain)) {
            wanted.domains.retain(|domain| asker.viewer.sees_domain(*domain));
            if wanted.domains.is_empty() {
                let reason = Reason::AllRequestedDomainsRestricted;
                self.record_read(
                    &asker,
                    MemoryEvent {
                        reasons: vec![reason],
                        ..asker.event(Command::ContextPack, Outcome::Rejected, None)
                    },
                    None,
                )
                .await?;
                return Err(Error::Denied(format!(
                    "{reason}: narrow the request to other domains, or ask the user"
                )));
            }
            warnings.push("restricted_domain_filtered".into());
        }
        if self.encoder(meaning::SEARCH_PATIENCE).await.is_err() {
            warnings.push("search_model_unavailable".into());
        }
        let mut pack = self.at_desk(&asker, move |desk| desk.pack(&wanted)).await?;
        let facts = MemoryEvent {
            handed: super::read::handed(&pack.items),
            ..asker.event(Command::ContextPack, Outcome::Read, None)
        };
        pack.seq = self.record_read(&asker, facts, Some(texts)).await?;
        pack.warnings.extend(warnings);
        Ok(pack)
    }
}

impl Wanted {
    fn admits(&self, shelf: &Shelf) -> bool {
        (self.domains.is_empty() || self.domains.contains(&shelf.domain))
            && (self.sensitivities.is_empty() || self.sensitivities.contains(&shelf.sensitivity))
            && (self.projects.is_empty()
                || shelf.project.as_ref().is_some_and(|project| self.projects.contains(project)))
    }
}

impl Desk<'_> {
    fn pack(&self, wanted: &Wanted) -> Result<Pack, Error> {
        let admits = |memory: &Revision| {
            self.asker.viewer.sees(&memory.state.shelf) && wanted.admits(&memory.state.shelf)
        };
        let (mut pack, mut tokens_left, mut passed_over) = (Pack::default(), wanted.max_tokens, 0);
        // Says whether there is room for more.
        let mut offer = |memory: Revision, hit: Option<(Seq, f32)>| -> Result<bool, Error> {
            let is_it = |stood: &Revision| {
                stood.state.status == Status::Active
                    && hit.is_none_or(|(text, _)| stood.state.text == text)
            };
            let Some(stood) = memory::as_of(self.rows, &memory, wanted.as_of)?
                .filter(is_it)
                .filter(|_| memory.state.status != Status::Forgotten)
            else {
                return Ok(true);
            };
            let item = Item { score: hit.map(|(_, score)| score), ..self.item(stood)? };
            match tokens(&item) {
                None => {}
                Some(tokens) if tokens > tokens_left => passed_over += 1,
                Some(tokens) => {
                    tokens_left -= tokens;
                    let source = Provenance { quote: None, ..self.provenance(&item.revision)? };
                    pack.sources.extend(
                        (source.source.is_some() || !source.source_refs.is_empty())
                            .then_some(source),
                    );
                    pack.items.push(item);
                }
            }
            Ok(pack.items.len() < wanted.max_items && passed_over < MAX_PASSED_OVER)
        };
        if wanted.query.is_empty() {
            let mut going = Ok(true);
            memory::newest(self.rows, Seq(u64::MAX), |memory| {
                going = if admits(&memory) { offer(memory, None) } else { Ok(true) };
                Ok(matches!(going, Ok(true)))
            })?;
            going?;
        } else {
            let mut shelves: HashMap<u64, bool> = HashMap::new();
            for hit in self
                .index
                .catch_up(self.rows, self.ledger)?
                .search(&wanted.query)
                .map_err(index::failed)?
            {
                if shelves.get(&hit.shelf) == Some(&false) {
                    continue;
                }
                let Some(memory) = memory::with_text(self.rows, Seq(hit.seq))? else { continue };
                let is_admitted = admits(&memory);
                shelves.insert(hit.shelf, is_admitted);
                if is_admitted && !offer(memory, Some((Seq(hit.seq), hit.score)))? {
                    break;
                }
            }
        }
        pack.warnings.extend((passed_over > 0).then(|| "max_tokens_reached".to_owned()));
        Ok(pack)
    }
}

/// Four characters of ASCII to a token, and any other to one. Decisions and open loops are listed twice.
fn tokens(item: &Item) -> Option<usize> {
    let texts = item.texts.as_ref()?;
    let quarters: usize = texts
        .title
        .chars()
        .chain(texts.text.chars())
        .map(|char| if char.is_ascii() { 1 } else { 4 })
        .sum();
    let listed_twice =
        matches!(item.revision.state.memory_type, MemoryType::Decision | MemoryType::OpenLoop);
    Some(quarters.div_ceil(4) * if listed_twice { 2 } else { 1 })
}
