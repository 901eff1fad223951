//! Each check on a call, and their order.

use deedlog_events::call::{Class, Code, Given, Hints, Inputs, Mode, Variant};
use deedlog_events::controls::Policy;
use deedlog_events::rules::{Context, Contract, Rules, ToolRules};
use deedlog_events::ruling::{Action, RuleSource};
use deedlog_policy::Version;
use deedlog_policy::intent::{Call, Verdict, decide};

use crate::rules::matched;

/// A call of a write tool, which is allowed until a test spoils it.
struct Case {
    rules: Rules,
    operation: Option<Class>,
    inputs: Inputs,
    published: Option<Policy>,
}

impl Case {
    fn new() -> Self {
        let inputs = Inputs {
            held_at_limit: false,
            judged: None,
            held_locally: false,
            without_guards: false,
            asks_person: false,
            suspended: None,
            matched: Vec::new(),
            run: None,
            variant: Variant::CallToolWrite,
            intent: Given::Valid,
            hints: Some(Hints { destructive: Some(false), ..Hints::default() }),
            max_class: None,
            confirm_write: false,
            project: Given::Absent,
            organization: Given::Absent,
            mode: Given::Absent,
            requested_mode: None,
            args_valid: true,
            unpinned: false,
            pinned_hints: None,
            approval: None,
        };
        Self { rules: Rules::default(), operation: Some(Class::Write), inputs, published: None }
    }

    fn tool(&mut self) -> &mut ToolRules {
        self.rules.servers.entry("s".into()).or_default().tools.entry("save".into()).or_default()
    }

    fn verdict(&self) -> Verdict {
        let operation = self.operation;
        let inputs = &self.inputs;
        decide(
            Version::CURRENT,
            &self.rules,
            Call {
                server: Some("s"),
                tool: Some("save"),
                operation,
                inputs,
                published: self.published.as_ref(),
            },
        )
    }
}

#[test]
fn each_fault_outranks_all_that_come_after_it() {
    type Spoil = fn(&mut Case);
    let last_first: [(Code, Spoil); 12] = [
        (Code::RuleDenied, |case| {
            case.inputs.matched.push(matched(RuleSource::Config, Action::Deny))
        }),
        (Code::InvalidArguments, |case| case.inputs.args_valid = false),
        (Code::UnsupportedMode, |case| case.inputs.mode = Given::Invalid),
        (Code::MissingContext, |case| case.tool().context = Some(Context::Project)),
        (Code::ConfirmWriteRequired, |case| case.inputs.variant = Variant::CallTool),
        (Code::AnnotationMismatch, |case| {
            case.inputs.variant = Variant::CallToolRead;
            case.operation = Some(Class::Read);
        }),
        (Code::NotPermitted, |case| case.inputs.max_class = Some(Class::Read)),
        (Code::UnknownTool, |case| case.inputs.hints = None),
        (Code::IntentMismatch, |case| case.operation = Some(Class::Write)),
        (Code::InvalidIntent, |case| case.inputs.intent = Given::Invalid),
        (Code::MissingIntent, |case| case.inputs.intent = Given::Absent),
        (Code::Suspended, |case| case.inputs.suspended = Some(Default::default())),
    ];
    let mut all = Case::new();
    assert_eq!((all.verdict().refusal, all.verdict().mode), (None, Some(Mode::TwoWay)));
    for (code, spoil) in last_first {
        spoil(&mut all);
        assert_eq!((all.verdict().refusal, all.verdict().mode), (Some(code), None));
    }
}

#[test]
fn declaring_more_is_allowed_since_the_limit_is_on_the_tools_class() {
    let mut case = Case::new();
    case.inputs.variant = Variant::CallToolDestructive;
    case.operation = Some(Class::Destructive);
    case.inputs.max_class = Some(Class::Write);
    assert_eq!((case.verdict().refusal, case.verdict().warning), (None, None));
}

#[test]
fn lenient_validation_warns_but_keeps_the_callers_limit() {
    let mut case = Case::new();
    case.rules.intent_declaration.strict_server_validation = false;
    case.inputs.variant = Variant::CallToolRead;
    case.operation = Some(Class::Read);
    assert_eq!(
        (case.verdict().refusal, case.verdict().warning),
        (None, Some(Code::AnnotationMismatch))
    );
    case.inputs.max_class = Some(Class::Read);
    assert_eq!((case.verdict().refusal, case.verdict().warning), (Some(Code::NotPermitted), None));
}

#[test]
fn an_optional_intent_may_be_left_out_but_not_contradict() {
    let mut case = Case::new();
    case.operation = None;
    assert_eq!(case.verdict().refusal, Some(Code::InvalidIntent));
    case.rules.intent_declaration.required = false;
    for intent in [Given::Absent, Given::Valid] {
        case.inputs.intent = intent;
        assert_eq!(case.verdict().refusal, None);
    }
    case.operation = Some(Class::Read);
    assert_eq!(case.verdict().refusal, Some(Code::IntentMismatch));
}

#[test]
fn compact_needs_confirmation_for_all_but_a_read_and_direct_needs_none() {
    let cases = [
        (Variant::CallTool, Class::Read, false, None),
        (Variant::CallTool, Class::Destructive, false, Some(Code::ConfirmWriteRequired)),
        (Variant::CallTool, Class::Destructive, true, None),
        (Variant::Direct, Class::Destructive, false, None),
    ];
    for (variant, class, confirm_write, refusal) in cases {
        let mut case = Case::new();
        case.inputs = Inputs { variant, confirm_write, intent: Given::Absent, ..case.inputs };
        case.operation = None;
        case.tool().class = Some(class);
        assert_eq!(case.verdict().refusal, refusal, "{variant} {class}");
    }
}

#[test]
fn a_tool_needs_its_own_kind_of_id_and_no_id_may_be_out_of_scope() {
    let mut case = Case::new();
    case.rules.servers.entry("s".into()).or_default().context = Context::Organization;
    case.inputs.project = Given::Valid;
    assert_eq!(case.verdict().refusal, Some(Code::MissingContext));
    case.tool().context = Some(Context::Project);
    assert_eq!(case.verdict().refusal, None);
    case.inputs.organization = Given::Invalid;
    assert_eq!(case.verdict().refusal, Some(Code::MissingContext));
}

#[test]
fn a_contract_sets_the_modes_and_can_hide_the_tool() {
    let mut case = Case::new();
    let contract =
        Contract { invokable: true, modes: vec![Mode::OneWay], default_mode: Mode::OneWay };
    case.tool().contract = Some(contract.clone());
    assert_eq!(case.verdict().mode, Some(Mode::OneWay));
    case.inputs.mode = Given::Valid;
    case.inputs.requested_mode = Some(Mode::TwoWay);
    assert_eq!(case.verdict().refusal, Some(Code::UnsupportedMode));
    case.tool().contract = Some(Contract { invokable: false, ..contract });
    assert_eq!(case.verdict(), Verdict { refusal: Some(Code::UnknownTool), ..Verdict::default() });
}

#[test]
fn under_a_published_policy_a_local_class_only_raises() {
    let mut case = Case::new();
    case.inputs.variant = Variant::CallToolRead;
    case.operation = Some(Class::Read);
    case.tool().class = Some(Class::Read);
    assert_eq!((case.verdict().refusal, case.verdict().class.unwrap().0), (None, Class::Read));

    case.published.insert(Policy::default()).approval.require_for.push("write".into());
    let verdict = case.verdict();
    assert_eq!(
        (verdict.refusal, verdict.class.unwrap().0),
        (Some(Code::ApprovalRequired), Class::Write)
    );

    case.tool().class = Some(Class::Destructive);
    assert_eq!(case.verdict().class.unwrap().0, Class::Destructive);
}
