//! Most conditions are about one tool or one program, and most calls are of another.
//! That is seen here, without the crate, which allocates at each step and copies each element of a loop.

use cel::IdedExpr;
use cel::common::ast::{ComprehensionExpr, Expr, LiteralValue, operators};
use serde_json::Value;

use super::Variables;
use super::check::literal;

/// A term of a condition's `&&` whose being false is quick to see.
#[derive(Debug)]
pub(super) enum Shortcut {
    /// `tool == "a"`.
    Is(Comparison),
    /// `has(args.a)`.
    Has { variable: String, field: String },
    /// `commands.exists(c, …)`, with a term such as `c.argv[0] == "a"` where it has one.
    Exists { list: String, of_item: Option<Comparison> },
}

/// Of a variable, or a part of one, with a constant text; or by `in`, with several.
#[derive(Debug)]
pub(super) struct Comparison {
    variable: String,
    field: Option<String>,
    index: Option<usize>,
    sought: Vec<String>,
}

impl Shortcut {
    pub(super) fn of(condition: &IdedExpr) -> Option<Self> {
        terms(condition).into_iter().find_map(|term| match &term.expr {
            Expr::Comprehension(each) => Self::of_loop(each),
            Expr::Select(select) if select.test => {
                Some(Self::Has { variable: name(&select.operand)?, field: select.field.clone() })
            }
            _ => Comparison::of(term).map(Self::Is),
        })
    }

    /// Whether the condition is false, whatever its other terms are. In CEL, `false` beats an error.
    pub(super) fn rules_out(&self, variables: &dyn Variables) -> bool {
        match self {
            Self::Is(comparison) => {
                variables.get(&comparison.variable).is_some_and(|it| comparison.differs(it))
            }
            Self::Has { variable, field } => {
                let members = variables.get(variable).and_then(Value::as_object);
                members.is_some_and(|members| !members.contains_key(field))
            }
            Self::Exists { list, of_item } => {
                let differs =
                    |item| of_item.as_ref().is_some_and(|comparison| comparison.differs(item));
                variables
                    .get(list)
                    .and_then(Value::as_array)
                    .is_some_and(|items| items.iter().all(differs))
            }
        }
    }

    fn of_loop(each: &ComprehensionExpr) -> Option<Self> {
        // Of the macros, only `exists` joins its rounds with `||`.
        let (_, predicate) = operands(&each.loop_step, operators::LOGICAL_OR)?;
        let mut comparisons = terms(predicate).into_iter().filter_map(Comparison::of);
        let of_item = comparisons.find(|comparison| comparison.variable == each.iter_var);
        Some(Self::Exists { list: name(&each.iter_range)?, of_item })
    }
}

impl Comparison {
    fn of(term: &IdedExpr) -> Option<Self> {
        let (part, sought) = match operands(term, operators::EQUALS) {
            Some((part, text)) => (part, std::slice::from_ref(text)),
            None => {
                let (part, texts) = operands(term, operators::IN)?;
                let Expr::List(texts) = &texts.expr else { return None };
                (part, &texts.elements[..])
            }
        };
        let (part, index) = match operands(part, operators::INDEX).map(|(of, at)| (of, &at.expr)) {
            Some((of, Expr::Literal(LiteralValue::Int(at)))) => {
                (of, Some((*at.inner()).try_into().ok()?))
            }
            _ => (part, None),
        };
        let (part, field) = match &part.expr {
            Expr::Select(select) if !select.test => (&*select.operand, Some(select.field.clone())),
            _ => (part, None),
        };
        let sought =
            sought.iter().map(|text| literal(text).map(str::to_owned)).collect::<Option<_>>()?;
        Some(Self { variable: name(part)?, field, index, sought })
    }

    /// Only where the part is there, and is a text.
    fn differs(&self, value: &Value) -> bool {
        let value = self.field.as_ref().map_or(value, |field| &value[field]);
        let text = self.index.map_or(value, |index| &value[index]).as_str();
        text.is_some_and(|text| self.sought.iter().all(|sought| sought != text))
    }
}

fn name(node: &IdedExpr) -> Option<String> {
    if let Expr::Ident(name) = &node.expr { Some(name.clone()) } else { None }
}

/// Those that an `&&` joins.
fn terms(node: &IdedExpr) -> Vec<&IdedExpr> {
    match operands(node, operators::LOGICAL_AND) {
        Some((left, right)) => [terms(left), terms(right)].concat(),
        None => vec![node],
    }
}

fn operands<'a>(node: &'a IdedExpr, operator: &str) -> Option<(&'a IdedExpr, &'a IdedExpr)> {
    let Expr::Call(call) = &node.expr else { return None };
    let [left, right] = &call.args[..] else { return None };
    (call.func_name == operator).then_some((left, right))
}
