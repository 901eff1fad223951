//! A recorded call, as rules see it now: whole, or without what was masked, cut or erased.

use deedlog_chain::{Content, Entry};
use deedlog_events::call::{DecisionContent, IntentDecided};
use deedlog_events::content_of;
use deedlog_events::origin::Source;
use deedlog_events::rules::BUILT_IN_SERVER;
use deedlog_events::ruling::{RunCounts, Surroundings};
use deedlog_policy::class::Classes;
use deedlog_policy::rules::{Arguments, Call, Subject};
use serde_json::Value;

pub(crate) struct PastCall<'a> {
    decided: &'a IntentDecided,
    arguments: Option<Value>,
    surroundings: Option<Surroundings>,
    /// Why the arguments are not what the call had.
    pub(crate) loss: Option<&'static str>,
}

impl<'a> PastCall<'a> {
    pub(crate) fn new(decided: &'a IntentDecided, entry: &Entry) -> Self {
        let content: Option<DecisionContent> = content_of(entry);
        let arguments =
            content.as_ref().and_then(|it| serde_json::from_str(it.arguments.as_ref()?.get()).ok());
        let losses = [
            ("erased", matches!(entry.content, Content::Erased { .. })),
            ("not recorded", arguments.is_none()),
            ("masked", decided.has_secret),
            ("cut", decided.origin.as_ref().is_some_and(|origin| origin.is_cut)),
        ];
        let loss = losses.into_iter().find(|(_, applies)| *applies).map(|(loss, _)| loss);
        let surroundings = content.map(|content| match content.inputs {
            Some(inputs) => inputs.surroundings,
            None => Surroundings {
                folder: content.folder.unwrap_or_else(|| "/".into()),
                ..Default::default()
            },
        });
        Self { decided, arguments: arguments.filter(|_| loss.is_none()), surroundings, loss }
    }

    pub(crate) fn subject(&self, classes: Classes, run: Option<RunCounts>) -> Subject<'_> {
        let decided = self.decided;
        Subject::new(Call {
            agent: decided.agent.as_deref().unwrap_or_default(),
            server: decided.server.as_deref().unwrap_or_default(),
            tool: decided.tool.as_deref().unwrap_or_default(),
            classes,
            project: decided.project_id.as_ref(),
            arguments: self.arguments.as_ref().map_or(Arguments::Gone, Arguments::Whole),
            surroundings: self.surroundings.as_ref(),
            run,
        })
    }
}

/// A hook leaves such a call's rules to the gateway that it is bound for.
pub(crate) fn is_bound_for_gateway(decided: &IntentDecided) -> bool {
    let is_hooked = decided.origin.as_ref().is_some_and(|origin| origin.source != Source::Gateway);
    is_hooked && decided.server.as_deref() == Some(BUILT_IN_SERVER)
}
