//! Most conditions seek one program among a line's commands, and most lines have none of it.
//! That is seen here without a loop in the crate, which copies each element.

use cel::IdedExpr;
use cel::common::ast::{Expr, LiteralValue, operators};
use serde_json::Value;

use super::Variables;
use super::check::literal;

/// Of `list.exists(item, item.field == "text" && …)`, alone or among the terms of an `&&`.
#[derive(Debug)]
pub(super) struct Shortcut {
    list: String,
    field: String,
    /// As in `item.field[0]`.
    index: Option<usize>,
    /// Several where it is `item.field in [...]`.
    sought: Vec<String>,
}

impl Shortcut {
    pub(super) fn of(condition: &IdedExpr) -> Option<Self> {
        terms(condition).into_iter().find_map(|term| {
            let Expr::Comprehension(each) = &term.expr else { return None };
            let Expr::Ident(list) = &each.iter_range.expr else { return None };
            // Of the macros, only `exists` joins its rounds with `||`.
            let (_, predicate) = operands(&each.loop_step, operators::LOGICAL_OR)?;
            terms(predicate).into_iter().find_map(|term| Self::of_term(list, &each.iter_var, term))
        })
    }

    /// Whether the condition is false, whatever its other terms are. In CEL, `false` beats an error.
    pub(super) fn rules_out(&self, variables: &dyn Variables) -> bool {
        let differs = |item: &Value| {
            let field = &item[&self.field];
            let text = self.index.map_or(field, |index| &field[index]).as_str();
            text.is_some_and(|text| self.sought.iter().all(|sought| sought != text))
        };
        variables
            .get(&self.list)
            .and_then(Value::as_array)
            .is_some_and(|items| items.iter().all(differs))
    }

    fn of_term(list: &str, item: &str, term: &IdedExpr) -> Option<Self> {
        let (part, sought) = match operands(term, operators::EQUALS) {
            Some((part, text)) => (part, std::slice::from_ref(text)),
            None => operands(term, operators::IN).and_then(|(part, texts)| {
                if let Expr::List(texts) = &texts.expr {
                    Some((part, &texts.elements[..]))
                } else {
                    None
                }
            })?,
        };
        let (part, index) = match operands(part, operators::INDEX).map(|(of, at)| (of, &at.expr)) {
            Some((of, Expr::Literal(LiteralValue::Int(at)))) => {
                (of, Some((*at.inner()).try_into().ok()?))
            }
            _ => (part, None),
        };
        let Expr::Select(select) = &part.expr else { return None };
        let is_of_item = matches!(&select.operand.expr, Expr::Ident(name) if name == item);
        let sought =
            sought.iter().map(|text| literal(text).map(str::to_owned)).collect::<Option<_>>()?;
        (is_of_item && !select.test).then(|| Self {
            list: list.into(),
            field: select.field.clone(),
            index,
            sought,
        })
    }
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
