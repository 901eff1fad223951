//! Whether a tool call may go ahead.

use crate::Version;
use deedlog_events::approval::State;
use deedlog_events::call::{Class, ClassSource, Code, Decision, Given, Inputs, Mode, Variant};
use deedlog_events::controls::Policy;
use deedlog_events::rules::{Context, Pins, Rules};
use deedlog_events::ruling::Action;

use crate::class::Classes;
use crate::{approval, class};

/// The facts of a call that policy reads. Every one of them is recorded in the decision.
#[derive(Debug, Clone, Copy)]
pub struct Call<'a> {
    pub server: Option<&'a str>,
    pub tool: Option<&'a str>,
    /// The operation that the intent declares.
    pub operation: Option<Class>,
    pub inputs: &'a Inputs,
    /// The one that the decision names.
    pub published: Option<&'a Policy>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Verdict {
    /// The first check that failed. None means allowed.
    pub refusal: Option<Code>,
    /// A check that failed, but that the rules let pass.
    pub warning: Option<Code>,
    /// Known whenever the tool is, whatever the refusal.
    pub class: Option<(Class, ClassSource)>,
    /// The mode of an allowed call.
    pub mode: Option<Mode>,
}

impl Verdict {
    /// A call is held once. Repeating it before it is answered is refused.
    pub fn decision(&self, inputs: &Inputs) -> Decision {
        match self.refusal {
            None => Decision::Allowed,
            Some(Code::ApprovalRequired) if inputs.approval.is_none() => Decision::Held,
            Some(_) => Decision::Denied,
        }
    }
}

/// The modes that a tool supports, and its default.
pub fn modes<'a>(rules: &'a Rules, server: &str, tool: &str) -> (&'a [Mode], Mode) {
    let contract = rules.contract(server, tool);
    contract.map_or((&[Mode::TwoWay], Mode::TwoWay), |contract| {
        (&contract.modes, contract.default_mode)
    })
}

/// Whether agents may call a tool at all. One that they may not looks like one that is not there.
pub fn is_invokable(rules: &Rules, server: &str, tool: &str) -> bool {
    rules.contract(server, tool).is_none_or(|contract| contract.invokable)
}

/// None for a tool that is not known.
pub fn classes(version: Version, rules: &Rules, call: Call<'_>) -> Option<Classes> {
    let Inputs { hints, pinned_hints, judged, .. } = *call.inputs;
    let ((server, tool), hints) = call.server.zip(call.tool).zip(hints)?;
    let under = |rules| {
        judged.unwrap_or_else(|| {
            class::while_changed(version, rules, server, tool, hints, pinned_hints)
        })
    };
    let local = under(rules);
    let no_config = Rules::default();
    let unlowered = call.published.map(|_| under(&no_config)).filter(|it| it.0 > local.0);
    Some(Classes { local: local.0, in_force: unlowered.unwrap_or(local) })
}

pub fn decide(version: Version, rules: &Rules, call: Call<'_>) -> Verdict {
    let inputs = call.inputs;
    let suspension = inputs.suspended.map(|_| Code::Suspended);
    let declaration = suspension.or_else(|| check_declaration(rules, call));
    let known = call.server.zip(call.tool).zip(classes(version, rules, call));
    let is_fetch = inputs.variant == Variant::Fetch;
    let Some(((server, tool), classes)) =
        known.filter(|((server, tool), _)| is_fetch || is_invokable(rules, server, tool))
    else {
        return Verdict { refusal: declaration.or(Some(Code::UnknownTool)), ..Verdict::default() };
    };

    let (class, source) = classes.in_force;
    let needs_approval = approval::terms(rules, call, classes).is_some();
    let understated = inputs.variant.operation().is_some_and(|declared| declared < classes.local);
    let strict = rules.intent_declaration.strict_server_validation;
    let has_context = match rules.context(server, tool) {
        _ if is_fetch || inputs.variant == Variant::Hook => true,
        Context::Console => true,
        Context::Project => inputs.project == Given::Valid,
        Context::Organization => inputs.organization == Given::Valid,
    };
    let out_of_scope = inputs.project == Given::Invalid || inputs.organization == Given::Invalid;
    let (supported, default_mode) = modes(rules, server, tool);
    let mode = inputs.requested_mode.unwrap_or(default_mode);

    let is_withheld = inputs.unpinned && rules.pins == Pins::Hold;
    let is_above_caller = inputs.max_class.is_some_and(|limit| class > limit);
    let checks = [
        (Code::NotPermitted, is_above_caller && version > Version::V1),
        (Code::ToolChanged, is_withheld),
        (Code::NotPermitted, is_above_caller),
        (Code::AnnotationMismatch, understated && strict),
        (
            Code::ConfirmWriteRequired,
            inputs.variant == Variant::CallTool
                && classes.local > Class::Read
                && !inputs.confirm_write,
        ),
        (Code::MissingContext, !has_context || out_of_scope),
        (Code::UnsupportedMode, inputs.mode == Given::Invalid || !supported.contains(&mode)),
        (Code::InvalidArguments, !inputs.args_valid),
        (Code::RuleDenied, crate::rules::stops(&inputs.matched) == Some(Action::Deny)),
        (Code::ApprovalDenied, needs_approval && inputs.approval == Some(State::Denied)),
        (Code::TooManyHeldCalls, needs_approval && inputs.held_at_limit),
        (Code::ApprovalRequired, needs_approval && inputs.approval != Some(State::Approved)),
    ];
    let refusal = declaration
        .or_else(|| checks.into_iter().find(|(_, failed)| *failed).map(|(code, _)| code));
    let warning = (inputs.unpinned.then_some(Code::ToolChanged))
        .or(understated.then_some(Code::AnnotationMismatch));
    Verdict {
        refusal,
        // Whoever answers a held call should know of it too.
        warning: warning.filter(|_| refusal.is_none_or(|code| code == Code::ApprovalRequired)),
        class: Some((class, source)),
        mode: refusal.is_none().then_some(mode),
    }
}

/// The two keys: the variant and the intent must declare the same operation.
fn check_declaration(rules: &Rules, call: Call<'_>) -> Option<Code> {
    let required = rules.intent_declaration.required;
    match (call.inputs.intent, call.inputs.variant.operation(), call.operation) {
        (Given::Invalid, ..) => Some(Code::InvalidIntent),
        (Given::Absent, Some(_), _) if required => Some(Code::MissingIntent),
        (Given::Valid, Some(_), None) if required => Some(Code::InvalidIntent),
        (Given::Valid, Some(variant), Some(declared)) if variant != declared => {
            Some(Code::IntentMismatch)
        }
        _ => None,
    }
}
