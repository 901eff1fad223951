//! The content of a decision: what its caller sent and was told, with the secrets masked.

use std::borrow::Cow;

use deedlog_events::call::DecisionContent;
use serde_json::value::to_raw_value;

use super::ruling::Ruling;
use crate::Gateway;
use crate::catalog::Tool;
use crate::request::Request;

/// What the decision has the caller told.
pub(super) struct Told {
    pub(super) message: Option<String>,
    /// Whether the tool is said not to be there, so that its name is only what the caller wrote.
    pub(super) is_unknown: bool,
}

impl Gateway {
    /// With whether a secret was masked. It lacks the digests, which need no mask.
    pub(super) fn content(
        &self,
        request: &Request,
        tool: Option<&Tool>,
        ruling: &Ruling,
        told: Told,
    ) -> (DecisionContent, bool) {
        let hooked = request.hooked.as_deref();
        let (arguments, mut has_secret) = request.recordable_arguments(&self.masker);
        let rule_inputs = ruling.to_record(tool, has_secret.then_some(&arguments));
        let mut details = hooked.and_then(|call| call.details.clone());
        has_secret |= details.as_mut().is_some_and(|details| self.masker.json(details));
        let mut mask = |text: &String| {
            let masked = self.masker.text(text);
            has_secret |= matches!(masked, Cow::Owned(_));
            masked.into_owned()
        };
        // A refused memory leaves no text behind, here as in the node.
        let is_left_to_node = tool.is_some_and(Tool::is_left_to_node)
            || hooked.is_some_and(|call| call.tool.is_left_to_node());
        let content = DecisionContent {
            arguments: to_raw_value(&arguments).ok().filter(|_| !is_left_to_node),
            reason: request.intent.reason.as_ref().map(&mut mask),
            name: told.is_unknown.then(|| mask(&request.name)),
            message: told.message.as_ref().map(&mut mask),
            folder: hooked.map(|call| mask(&call.tool.folder)),
            paths: hooked
                .iter()
                .flat_map(|call| call.tool.paths())
                .map(|path| mask(&path))
                .collect(),
            details: details.and_then(|details| to_raw_value(&details).ok()),
            inputs: rule_inputs.filter(|_| !is_left_to_node).map(|inputs| inputs.masked(&mut mask)),
            ..DecisionContent::default()
        };
        (content, has_secret)
    }
}
