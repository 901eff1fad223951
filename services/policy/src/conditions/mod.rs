//! Conditions in CEL over variables in JSON, with a limit on their cost that needs no clock.

mod check;
mod cost;
mod shortcut;
mod values;

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::thread;

use cel::common::ast::SourceInfo;
use cel::common::types::{CelBool, CelString};
use cel::common::value::CowVal;
use cel::{Context, Env, ExecutionError, FunctionContext, IdedExpr};
use regex::Regex;

use self::check::Checker;
use self::cost::Budget;
use self::shortcut::Shortcut;
use self::values::Resolver;

pub use self::values::Variables;

pub const MAX_CONDITION_BYTES: usize = 4096;
const MAX_NESTING: u16 = 32;
const PARSER_STACK_BYTES: usize = 64 * 1024 * 1024;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib().with_optional_support(true);
    env.add_extension(cel::extensions::strings).expect("it is added once");
    Arc::new(env)
});

type Function = Box<
    dyn for<'a, 'v> Fn(&mut FunctionContext<'a, 'v>) -> Result<CowVal<'a, 'v>, ExecutionError>
        + Send
        + Sync,
>;

/// What conditions may name. A path such as `effects.kind` goes through a list to its elements.
#[derive(Debug)]
pub struct Vocabulary {
    pub variables: &'static [&'static str],
    /// The paths that have only these fields.
    pub fields: &'static [(&'static str, &'static [&'static str])],
    /// The paths whose value is one of these words.
    pub words: &'static [(&'static str, &'static [&'static str])],
}

/// Conditions over the same variables, which are evaluated together.
#[derive(Debug)]
pub struct Conditions {
    vocabulary: &'static Vocabulary,
    compiled: Vec<Condition>,
    /// By their text. The crate would compile each anew at every use.
    patterns: Arc<HashMap<String, Regex>>,
}

#[derive(Debug)]
struct Condition {
    text: String,
    expression: IdedExpr,
    shortcut: Option<Shortcut>,
}

#[derive(Debug)]
pub struct CompileError {
    /// How many characters of the condition come before the fault.
    pub offset: usize,
    pub problem: String,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Is(bool),
    /// Why, in words that hold none of the variables' values.
    Failed(String),
    /// It depends on a variable that was not given.
    Lacks(&'static str),
}

impl Conditions {
    pub fn over(vocabulary: &'static Vocabulary) -> Self {
        Self { vocabulary, compiled: Vec::new(), patterns: Arc::default() }
    }

    pub fn add(&mut self, text: &str) -> Result<(), CompileError> {
        if text.len() > MAX_CONDITION_BYTES {
            let problem = format!("it is over the limit of {MAX_CONDITION_BYTES} bytes");
            return Err(CompileError { offset: 0, problem });
        }
        let (mut expression, source) = parse(text)?;
        let patterns = Arc::make_mut(&mut self.patterns);
        Checker::new(self.vocabulary, &source, patterns).check(&expression)?;
        let shortcut = Shortcut::of(&expression);
        cost::add_meters(&mut expression, false);
        self.compiled.push(Condition { text: text.to_owned(), expression, shortcut });
        Ok(())
    }

    /// In the order in which they were added.
    pub fn evaluate(&self, variables: &dyn Variables) -> Vec<Outcome> {
        let budget = Arc::new(Budget::new());
        let resolver = Resolver::new(self.vocabulary.variables, variables);
        let context = LazyCell::new(|| {
            let mut context = Context::with_env(Arc::clone(&ENV));
            context.set_variable_resolver(&resolver);
            context.set_interrupt(&*budget);
            for (name, function) in [(cost::METER, budget.meter()), ("matches", self.matcher())] {
                context.add_function(name, function).expect("the crate has none of this name");
            }
            context
        });
        let evaluate = |condition: &Condition| {
            if condition.shortcut.as_ref().is_some_and(|it| it.rules_out(variables)) {
                return Outcome::Is(false);
            }
            budget.begin_condition();
            let value = context.resolve(&condition.expression);
            match (value, resolver.take_lacking()) {
                _ if budget.is_spent() => Outcome::Failed("it is over the limit of cost".into()),
                (Ok(cel::Value::Bool(is)), _) => Outcome::Is(is),
                (Ok(_), _) => Outcome::Failed("its result is neither true nor false".into()),
                (Err(_), Some(variable)) => Outcome::Lacks(variable),
                (Err(error), None) => Outcome::Failed(describe(&error, &condition.text)),
            }
        };
        self.compiled.iter().map(evaluate).collect()
    }

    fn matcher(&self) -> Function {
        let patterns = Arc::clone(&self.patterns);
        Box::new(move |call| {
            let given = call.this.iter().chain(&call.args);
            let mut texts = given.map(|value| Some(value.downcast_ref::<CelString>()?.inner()));
            let (Some(Some(text)), Some(Some(pattern))) = (texts.next(), texts.next()) else {
                return Err(call.error("it takes strings"));
            };
            let is_match = patterns.get(pattern).is_some_and(|pattern| pattern.is_match(text));
            Ok(CowVal::owned(CelBool::from(is_match)))
        })
    }
}

/// On a thread of its own: the parser goes deep into some texts before it meets its limit.
fn parse(text: &str) -> Result<(IdedExpr, SourceInfo), CompileError> {
    let parse = || ENV.parser().max_recursion_depth(MAX_NESTING).parse_with_source_info(text);
    let parsed = thread::scope(|scope| {
        let parser =
            thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, parse);
        parser.ok()?.join().ok()
    });
    let parsed =
        parsed.ok_or_else(|| CompileError { offset: 0, problem: "the parser failed".into() })?;
    parsed.map_err(|errors| check::syntax(text, errors))
}

/// The crate's own messages quote values, which may be secrets.
fn describe(error: &ExecutionError, condition: &str) -> String {
    match error {
        ExecutionError::NoSuchKey(key) if condition.contains(key.as_str()) => {
            format!("there is no key {key:?}")
        }
        ExecutionError::NoSuchKey(_) => "a key is missing".into(),
        ExecutionError::IndexOutOfBounds(_) => "an index is beyond the end of its list".into(),
        ExecutionError::NoSuchOverload(call) => format!(
            "{} does not take ({})",
            call.function().trim_matches(['_', '@']),
            call.argument_types().join(", ")
        ),
        ExecutionError::FunctionError { function, .. } => {
            format!("{function}() cannot use its value")
        }
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => {
            "it divides by zero".into()
        }
        ExecutionError::Overflow(..) => "a number is too large".into(),
        _ => "a value has the wrong type".into(),
    }
}
