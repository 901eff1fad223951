//! One tool: what its server says of it, with the operator's word laid over that.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use deedlog_config as config;
use deedlog_config::BUILT_IN_SERVER;
use deedlog_events::call::{Class, ClassSource, Hints};
use deedlog_events::rules::{Context, Pins, Rules};
use deedlog_policy::{Version, class, intent};
use deedlog_search::{Entry, ToolText};
use jsonschema::Validator;
use serde_json::{Value, json};

use super::pins::{Checked, Pin};
use super::{definition, direct_name, schema};
use crate::catalog::BuiltIn;
use crate::upstream::{Timeout, Upstream};
use crate::{AgentTool, Caller, reply};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// Progress extends a call no further than this.
const LONGEST_CALL: Duration = Duration::from_secs(24 * 60 * 60);
/// By this key of its `_meta` a tool asks that a person see each call first.
const ASKS_PERSON: &str = "anthropic/requiresUserInteraction";

pub(crate) enum Target {
    Upstream(Arc<Upstream>),
    BuiltIn(BuiltIn),
    /// The coding agent runs it, and its hook tells how that went.
    Agent,
}

pub(crate) struct Tool {
    pub(crate) target: Target,
    pub(crate) server: String,
    pub(crate) name: String,
    /// `server:tool`.
    pub(crate) full_name: String,
    pub(crate) direct_name: String,
    /// Its name in `direct` where another tool has that one.
    pub(crate) unique_name: String,
    pub(crate) asks_person: bool,
    pub(crate) hints: Hints,
    pub(crate) class: Class,
    /// Where a coding agent's call has a class by what it is, and not by hints or a name.
    pub(crate) judged: Option<(Class, ClassSource)>,
    pub(crate) context: Context,
    pub(crate) config: config::Tool,
    pub(crate) pin: Pin,
    /// Whether its text is kept from the model, until a person approves it.
    withheld: bool,
    invokable: bool,
    /// Its server's, for where no contract sets one.
    timeout: Option<Duration>,
    /// As its server lists it. It is kept as text, which takes a tenth of the room.
    listed: Arc<str>,
    input: OnceLock<Result<Validator, String>>,
    output: OnceLock<Result<Validator, String>>,
    is_output_usable: OnceLock<bool>,
}

impl Tool {
    pub(crate) fn upstream(
        rules: &Rules,
        server: &config::Server,
        upstream: &Arc<Upstream>,
        listed: &Arc<str>,
        checked: &Checked,
    ) -> Option<Self> {
        let mut tool = Self::new(
            rules,
            Target::Upstream(Arc::clone(upstream)),
            upstream.name(),
            Arc::clone(listed),
        )?;
        tool.pin = checked.pin(&tool.name);
        tool.withheld = tool.pin != Pin::Holds && rules.pins == Pins::Hold;
        tool.class = class::while_changed(
            Version::CURRENT,
            rules,
            &tool.server,
            &tool.name,
            tool.hints,
            tool.pinned_hints(),
        )
        .0;
        tool.timeout = server.timeout;
        tool.unique_name = direct_name::unique(&upstream.prefix(), &tool.server, &tool.name);
        tool.direct_name = direct_name::usual(upstream.prefixed(&tool.name), &tool.unique_name);
        tool.config = server.tools.get(&tool.name).cloned().unwrap_or_default();
        tool.config.context_argument =
            tool.config.context_argument.or_else(|| server.context_argument.clone());
        tool.config.context_header =
            tool.config.context_header.or_else(|| server.context_header.clone());
        Some(tool)
    }

    /// Stands for one of a server's methods that read, such as `resources/read`.
    pub(crate) fn fetch(rules: &Rules, upstream: &Arc<Upstream>, method: &str) -> Self {
        let definition = json!({ "name": method, "annotations": { "readOnlyHint": true } });
        let target = Target::Upstream(Arc::clone(upstream));
        Self::new(rules, target, upstream.name(), definition.to_string().into())
            .expect("it has a name")
    }

    pub(crate) fn built_in(rules: &Rules, built_in: BuiltIn, definition: &Value) -> Self {
        Self::new(rules, Target::BuiltIn(built_in), BUILT_IN_SERVER, definition.to_string().into())
            .expect("it has a name")
    }

    /// Stands for a coding agent's tool in one call.
    pub(crate) fn of_agent(rules: &Rules, tool: &AgentTool) -> Self {
        let definition = json!({ "name": tool.name }).to_string();
        let plain = Self::new(rules, Target::Agent, tool.server(), definition.into())
            .expect("it has a name");
        let judged = tool.judged();
        Self { class: judged.map_or(plain.class, |(class, _)| class), judged, ..plain }
    }

    fn new(rules: &Rules, target: Target, server: &str, listed: Arc<str>) -> Option<Self> {
        let definition: Value = serde_json::from_str(&listed).ok()?;
        let (name, hints) = definition::name_and_hints(&definition)?;
        Some(Self {
            target,
            server: server.to_owned(),
            name: name.to_owned(),
            full_name: format!("{server}:{name}"),
            direct_name: name.to_owned(),
            unique_name: name.to_owned(),
            asks_person: definition["_meta"][ASKS_PERSON] == true,
            hints,
            class: class::of(Version::CURRENT, rules, server, name, hints).0,
            judged: None,
            context: rules.context(server, name),
            config: config::Tool::default(),
            pin: Pin::Holds,
            withheld: false,
            invokable: intent::is_invokable(rules, server, name),
            timeout: None,
            listed,
            input: OnceLock::new(),
            output: OnceLock::new(),
            is_output_usable: OnceLock::new(),
        })
    }

    pub(crate) fn is_left_to_node(&self) -> bool {
        matches!(self.target, Target::BuiltIn(built_in) if built_in.is_left_to_node())
    }

    /// Whether a call of it changes things outside the ledger, or may.
    pub(crate) fn acts(&self) -> bool {
        match self.target {
            Target::Upstream(_) | Target::Agent => true,
            Target::BuiltIn(built_in) => built_in.acts(),
        }
    }

    pub(crate) fn has_changed(&self) -> bool {
        matches!(self.pin, Pin::Changed(_))
    }

    pub(crate) fn pinned_hints(&self) -> Option<Hints> {
        if let Pin::Changed(Some(pinned)) = &self.pin { Some(pinned.hints) } else { None }
    }

    pub(crate) fn is_usable_by(&self, caller: &Caller) -> bool {
        !self.withheld && self.is_granted_to(caller)
    }

    pub(crate) fn is_granted_to(&self, caller: &Caller) -> bool {
        self.invokable
            && (self.server == BUILT_IN_SERVER || caller.sees(&self.server))
            && caller.principal.grant.max_class.is_none_or(|limit| self.class <= limit)
    }

    /// A contract's is firm. Any other begins anew at each report of progress.
    pub(crate) fn timeout(&self) -> Timeout {
        let firm = self.config.contract.as_ref().and_then(|contract| contract.timeout);
        let silent = self.timeout.unwrap_or(DEFAULT_TIMEOUT);
        match (firm, &self.target) {
            (None, Target::Upstream(_)) => Timeout { silent, in_all: LONGEST_CALL },
            _ => Timeout::fixed(firm.unwrap_or(silent)),
        }
    }

    /// Its MCP definition, with the contract's schemas and modes. It has no text that is not pinned.
    pub(crate) fn definition(&self) -> Value {
        let mut definition = match &self.pin {
            Pin::Holds => definition::as_listed(&self.listed),
            Pin::Changed(Some(pinned)) => {
                definition::as_pinned(&self.name, &pinned.definition, self.class)
            }
            Pin::Changed(None) | Pin::Unchecked => definition::without_text(&self.name, self.class),
        };
        if self.asks_person && self.pin != Pin::Holds {
            definition["_meta"] = json!({ ASKS_PERSON: true });
        }
        schema::mend(&mut definition["inputSchema"]);
        let Some(contract) = &self.config.contract else { return definition };
        for (key, schema) in
            [("inputSchema", &contract.input_schema), ("outputSchema", &contract.output_schema)]
        {
            if let Some(schema) = schema {
                definition[key] = schema.clone();
            }
        }
        let modes: Vec<&str> = contract.rules.modes.iter().map(|mode| mode.as_str()).collect();
        let own = definition["description"].as_str().unwrap_or_default();
        let described = format!(
            "{own}\n\nSupported modes: {}. Default mode: {}.",
            modes.join(", "),
            contract.rules.default_mode
        );
        definition["description"] = described.trim_start().into();
        definition
    }

    pub(super) fn entry(&self) -> Entry {
        let definition = self.definition();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let properties = definition["inputSchema"]["properties"].as_object().into_iter().flatten();
        let purpose = [text(&definition["title"]), text(&definition["description"])].join(" ");
        let words = ToolText {
            name: self.name.clone(),
            description: format!("{} {purpose}", self.server),
            parameters: properties
                .map(|(name, schema)| format!("{name} {} ", text(&schema["description"])))
                .collect(),
        };
        Entry::of_tool(words, purpose.trim())
    }

    /// Servers take more than their schemas say, so without a contract the server alone decides.
    pub(crate) fn check_arguments(&self, arguments: &Value) -> Result<(), String> {
        if matches!(self.target, Target::Upstream(_)) && self.config.contract.is_none() {
            return Ok(());
        }
        let from_contract =
            self.config.contract.as_ref().is_some_and(|contract| contract.input_schema.is_some());
        // The pinned schema may be outdated, and an error would quote the new one. The server decides.
        if self.has_changed() && !from_contract {
            return Ok(());
        }
        self.check(&self.input, "inputSchema", from_contract, arguments)
    }

    /// Clients refuse a whole list for one output schema that they cannot compile.
    pub(crate) fn has_usable_output_schema(&self, schema: &Value) -> bool {
        *self.is_output_usable.get_or_init(|| schema::compiles_in_clients(schema))
    }

    /// Only a tool with a contract is held to its output schema.
    pub(crate) fn check_result(&self, result: &Value) -> Result<(), String> {
        let Some(contract) = self.config.contract.as_ref().filter(|_| result["isError"] != true)
        else {
            return Ok(());
        };
        let from_text = || {
            serde_json::from_str(&reply::texts(result).collect::<String>()).unwrap_or(Value::Null)
        };
        let output = result.get("structuredContent").cloned().unwrap_or_else(from_text);
        self.check(&self.output, "outputSchema", contract.output_schema.is_some(), &output)
    }

    /// A server's schema that does not compile checks nothing: the server still checks for itself.
    fn check(
        &self,
        compiled: &OnceLock<Result<Validator, String>>,
        key: &str,
        from_contract: bool,
        value: &Value,
    ) -> Result<(), String> {
        let compile = || {
            jsonschema::validator_for(self.definition().get(key).unwrap_or(&true.into()))
                .map_err(|error| error.to_string())
        };
        match compiled.get_or_init(compile) {
            Ok(validator) => validator.validate(value).map_err(|error| {
                let path = error.instance_path().to_string();
                let mut problem = error.masked().to_string();
                if let jsonschema::error::ValidationErrorKind::Enum { options } = error.kind() {
                    problem = format!("must be one of {options}");
                }
                format!("{}: {problem}", if path.is_empty() { "/" } else { &path })
            }),
            Err(error) if from_contract => {
                Err(format!("the contract's schema cannot be used: {error}"))
            }
            Err(_) => Ok(()),
        }
    }
}
