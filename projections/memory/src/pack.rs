//! `context_pack`: the active memories that bear on a query, filtered before they are cut.

use std::collections::HashMap;
use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_command::{Caller, Error};
use deedlog_events::Id;
use deedlog_events::memory::*;
use deedlog_policy::secrets::Masker;
use deedlog_proto::{ContextPackRequest, ContextPackResponse, Identity, MemoryItem, Provenance};

use super::index;
use super::input::{self, MAX_QUERY_CHARS};
use super::reader::MemoryReader;
use crate::caller::MemoryCaller;
use crate::list::handed;
use crate::view::{self, AsOf, Revision};
use crate::{Memory, meaning};

const DEFAULT_ITEMS: u32 = 8;
const OPENING_ITEMS: usize = 20;
const OPENING_TOKENS: usize = 1500;
/// How many memories too long for what is left of `max_tokens` are passed over, before giving up.
const MAX_PASSED_OVER: usize = 50;

/// An empty list sets no limit.
#[derive(Default)]
struct Wanted {
    query: String,
    domains: Vec<Domain>,
    projects: Vec<Id>,
    /// Whether only memories of no project are wanted.
    only_shared: bool,
    sensitivities: Vec<Sensitivity>,
    as_of: Option<AsOf>,
    max_items: usize,
    max_tokens: usize,
}

impl Memory {
    pub async fn context_pack(
        self: &Arc<Self>,
        caller: &Caller,
        request: ContextPackRequest,
    ) -> Result<ContextPackResponse, Error> {
        let caller = MemoryCaller::for_read(caller, request.identity)?;
        let mut warnings = Vec::new();
        let mut wanted = Wanted {
            query: input::text("query", &request.query, MAX_QUERY_CHARS)?,
            domains: input::list("domains", &request.domains, |domain| {
                input::label("domains", domain, &mut warnings)
            })?,
            projects: input::ids("projects", &request.projects)?,
            only_shared: false,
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
        if wanted.domains.iter().any(|domain| !caller.viewer.sees_domain(*domain)) {
            wanted.domains.retain(|domain| caller.viewer.sees_domain(*domain));
            if wanted.domains.is_empty() {
                let reason = Reason::AllRequestedDomainsRestricted;
                self.record_read(
                    &caller,
                    MemoryEvent {
                        reasons: vec![reason],
                        ..caller.event(Command::ContextPack, Outcome::Rejected, None)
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
        let mut pack = self.read(&caller, move |reader| reader.pack(&wanted)).await?;
        let facts = MemoryEvent {
            handed: handed(&pack.relevant_memories),
            ..caller.event(Command::ContextPack, Outcome::Read, None)
        };
        (pack.seq, pack.hash) = self.record_read(&caller, facts, Some(texts)).await?;
        pack.decisions = of_type(&pack.relevant_memories, MemoryType::Decision);
        pack.open_loops = of_type(&pack.relevant_memories, MemoryType::OpenLoop);
        pack.warnings.extend(warnings);
        Ok(pack)
    }

    /// The active memories that bear most on a query. Nothing is recorded.
    pub(crate) async fn ranked(
        self: &Arc<Self>,
        caller: &Arc<MemoryCaller>,
        query: String,
        as_of: Option<AsOf>,
        max_items: usize,
    ) -> Result<Vec<MemoryItem>, Error> {
        let wanted =
            Wanted { query, as_of, max_items, max_tokens: usize::MAX, ..Wanted::default() };
        // Without the model it goes by keywords, and the status says why.
        let _ = self.encoder(meaning::SEARCH_PATIENCE).await;
        Ok(self.read(caller, move |reader| reader.pack(&wanted)).await?.relevant_memories)
    }

    /// The newest memories that a run may be handed unasked: none that is sensitive. Where there are
    /// none, nothing is recorded.
    pub async fn opening_pack(
        self: &Arc<Self>,
        caller: &Caller,
        identity: Identity,
    ) -> Result<Vec<MemoryItem>, Error> {
        let has_project = !identity.project_scope.is_empty() || !caller.grant.projects.is_empty();
        let caller = MemoryCaller::for_read(caller, Some(identity))?;
        let wanted = Wanted {
            query: String::new(),
            domains: Domain::ALL.iter().copied().filter(|domain| !domain.is_restricted()).collect(),
            projects: Vec::new(),
            only_shared: !has_project,
            sensitivities: Sensitivity::ALL
                .iter()
                .copied()
                .filter(|it| !it.is_sensitive())
                .collect(),
            as_of: None,
            max_items: OPENING_ITEMS,
            max_tokens: OPENING_TOKENS,
        };
        let memories =
            self.read(&caller, move |reader| reader.pack(&wanted)).await?.relevant_memories;
        if !memories.is_empty() {
            let event = caller.event(Command::ContextPack, Outcome::Read, None);
            self.record_read(&caller, MemoryEvent { handed: handed(&memories), ..event }, None)
                .await?;
        }
        Ok(memories)
    }
}

impl Wanted {
    fn admits(&self, scope: &MemoryScope) -> bool {
        (self.domains.is_empty() || self.domains.contains(&scope.domain))
            && (self.sensitivities.is_empty() || self.sensitivities.contains(&scope.sensitivity))
            && !(self.only_shared && scope.project.is_some())
            && (self.projects.is_empty()
                || scope.project.as_ref().is_some_and(|project| self.projects.contains(project)))
    }
}

impl MemoryReader<'_> {
    fn pack(&self, wanted: &Wanted) -> Result<ContextPackResponse, Error> {
        let admits = |memory: &Revision| {
            self.caller.viewer.sees(&memory.state.scope) && wanted.admits(&memory.state.scope)
        };
        let mut pack = ContextPackResponse::default();
        let mut tokens_left = wanted.max_tokens;
        let mut passed_over = 0;
        // Says whether there is room for more.
        let mut offer = |memory: Revision, hit: Option<(Seq, f32)>| -> Result<bool, Error> {
            let is_it = |stood: &Revision| {
                stood.state.status == Status::Active
                    && hit.is_none_or(|(text, _)| stood.state.text == text)
            };
            let Some(stood) = view::as_of(self.rows, &memory, wanted.as_of)?
                .filter(is_it)
                .filter(|_| memory.state.status != Status::Forgotten)
            else {
                return Ok(true);
            };
            let item =
                MemoryItem { score: hit.map(|(_, score)| score), ..self.item(stood.clone())? };
            match tokens(&item) {
                None => {}
                Some(tokens) if tokens > tokens_left => passed_over += 1,
                Some(tokens) => {
                    tokens_left -= tokens;
                    let source = Provenance { quote: None, ..self.provenance(&stood)? };
                    pack.sources.extend(
                        (source.source_id.is_some() || !source.source_refs.is_empty())
                            .then_some(source),
                    );
                    pack.relevant_memories.push(item);
                }
            }
            Ok(pack.relevant_memories.len() < wanted.max_items && passed_over < MAX_PASSED_OVER)
        };
        let last = self.last_entry(wanted.as_of)?;
        if wanted.query.is_empty() {
            let mut going = Ok(true);
            view::newest(self.rows, last.next(), |memory| {
                going = if admits(&memory) { offer(memory, None) } else { Ok(true) };
                Ok(matches!(going, Ok(true)))
            })?;
            going?;
        } else {
            let mut scopes: HashMap<u64, bool> = HashMap::new();
            for hit in self
                .index
                .catch_up(self.rows, self.ledger)?
                .search(&wanted.query, last.0)
                .map_err(index::failed)?
            {
                if scopes.get(&hit.scope) == Some(&false) {
                    continue;
                }
                let Some(memory) = view::with_text(self.rows, Seq(hit.seq))? else { continue };
                let is_admitted = admits(&memory);
                scopes.insert(hit.scope, is_admitted);
                if is_admitted && !offer(memory, Some((Seq(hit.seq), hit.score)))? {
                    break;
                }
            }
        }
        pack.warnings.extend((passed_over > 0).then(|| "max_tokens_reached".to_owned()));
        Ok(pack)
    }
}

fn of_type(items: &[MemoryItem], wanted: MemoryType) -> Vec<MemoryItem> {
    items.iter().filter(|item| item.memory_type == wanted.as_str()).cloned().collect()
}

/// Four characters of ASCII to a token, and any other to one. Decisions and open loops are listed twice.
fn tokens(item: &MemoryItem) -> Option<usize> {
    let texts = [item.title.as_ref()?, item.canonical_text.as_ref()?];
    let quarters: usize = texts
        .iter()
        .flat_map(|text| text.chars())
        .map(|char| if char.is_ascii() { 1 } else { 4 })
        .sum();
    let listed_twice =
        matches!(item.memory_type.parse(), Ok(MemoryType::Decision | MemoryType::OpenLoop));
    Some(quarters.div_ceil(4) * if listed_twice { 2 } else { 1 })
}
