//! The limit on a condition's work. It counts steps and bytes, so a replay meets it at the same place.
//!
//! The crate limits only the rounds of loops. So each value that is searched, compared or copied
//! first passes a function that charges for its size.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use cel::common::ast::{CallExpr, EntryExpr, Expr, operators};
use cel::common::types::{CelBytes, CelList, CelMap, CelOptional, CelString};
use cel::common::value::Val;
use cel::{ExecutionError, IdedExpr, Interrupt};

use super::Function;

/// No condition can write this name itself.
pub(super) const METER: &str = "@cost";
const UNITS_PER_CONDITION: i64 = 1_000_000;
const UNITS_IN_ALL: i64 = 10_000_000;
/// A value costs one, and one more for this many bytes.
const BYTES_PER_UNIT: usize = 16;
const UNITS_PER_ROUND: i64 = 10;
/// Their results may be larger than their arguments, or are copies.
const GROWING: [&str; 5] =
    ["split", "join", "replace", operators::OPT_SELECT, operators::OPT_INDEX];
/// They pass values on, and do not look inside.
const FREE: [&str; 8] = [
    operators::CONDITIONAL,
    operators::LOGICAL_AND,
    operators::LOGICAL_OR,
    operators::LOGICAL_NOT,
    operators::NOT_STRICTLY_FALSE,
    operators::INDEX,
    operators::OPT_INDEX,
    operators::OPT_SELECT,
];

pub(super) struct Budget {
    left: AtomicI64,
    /// What must be left when the present condition ends.
    floor: AtomicI64,
}

impl Budget {
    pub(super) fn new() -> Self {
        Self { left: UNITS_IN_ALL.into(), floor: 0.into() }
    }

    pub(super) fn begin_condition(&self) {
        let left = self.left.load(Relaxed).max(0);
        self.left.store(left, Relaxed);
        self.floor.store((left - UNITS_PER_CONDITION).max(0), Relaxed);
    }

    pub(super) fn is_spent(&self) -> bool {
        self.left.load(Relaxed) < self.floor.load(Relaxed)
    }

    /// Gives its argument back, once that is paid for.
    pub(super) fn meter(self: &Arc<Self>) -> Function {
        let budget = Arc::clone(self);
        Box::new(move |call| {
            let value = call.args.pop().filter(|value| budget.pays_for(value.as_ref()));
            value.ok_or(ExecutionError::Interrupted)
        })
    }

    fn pays(&self, units: i64) -> bool {
        self.left.fetch_sub(units, Relaxed);
        !self.is_spent()
    }

    fn pays_for(&self, value: &dyn Val) -> bool {
        let of_bytes = |bytes: usize| self.pays(1 + (bytes / BYTES_PER_UNIT) as i64);
        if let Some(text) = value.downcast_ref::<CelString>() {
            of_bytes(text.inner().len())
        } else if let Some(list) = value.downcast_ref::<CelList>() {
            self.pays(1) && list.inner().iter().all(|item| self.pays_for(item.as_ref()))
        } else if let Some(map) = value.downcast_ref::<CelMap>() {
            let mut members = map.inner().iter();
            self.pays(1)
                && members.all(|(key, it)| self.pays_for(key.inner()) && self.pays_for(it.as_ref()))
        } else if let Some(inner) = value.downcast_ref::<CelOptional>().and_then(CelOptional::inner)
        {
            self.pays_for(inner)
        } else {
            of_bytes(value.downcast_ref::<CelBytes>().map_or(0, |bytes| bytes.inner().len()))
        }
    }
}

/// The crate asks at each round of a loop.
impl Interrupt for Budget {
    fn is_interrupted(&self) -> bool {
        !self.pays(UNITS_PER_ROUND)
    }
}

pub(super) fn add_meters(node: &mut IdedExpr, is_in_loop: bool) {
    match &mut node.expr {
        Expr::Call(call) => {
            let is_costly = is_costly(call);
            let is_growing = GROWING.contains(&call.func_name.as_str());
            for part in call.target.as_deref_mut().into_iter().chain(&mut call.args) {
                if is_costly { charge(part, is_in_loop) } else { add_meters(part, is_in_loop) }
            }
            if is_growing {
                wrap(node);
            }
        }
        Expr::Comprehension(each) => {
            // Each round copies its element.
            if is_in_loop {
                charge(&mut each.iter_range, true)
            } else {
                add_meters(&mut each.iter_range, false)
            }
            add_meters(&mut each.loop_step, true);
        }
        Expr::List(list) => list.elements.iter_mut().for_each(|item| charge(item, is_in_loop)),
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    charge(&mut entry.key, is_in_loop);
                    charge(&mut entry.value, is_in_loop);
                }
            }
        }
        Expr::Select(select) => add_meters(&mut select.operand, is_in_loop),
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => {}
    }
}

/// A comparison with a constant ends where that does.
fn is_costly(call: &CallExpr) -> bool {
    let name = call.func_name.as_str();
    let is_bounded = [operators::EQUALS, operators::NOT_EQUALS, "startsWith", "endsWith"]
        .contains(&name)
        && call.args.iter().any(|arg| matches!(arg.expr, Expr::Literal(_)));
    !is_bounded && !FREE.contains(&name)
}

fn charge(node: &mut IdedExpr, is_in_loop: bool) {
    add_meters(node, is_in_loop);
    match &node.expr {
        Expr::Literal(_) | Expr::List(_) => {}
        // A loop's own result, which the crate must still recognise to add to it in place.
        Expr::Ident(name) if name.starts_with('@') => {}
        _ => wrap(node),
    }
}

fn wrap(node: &mut IdedExpr) {
    let args = vec![std::mem::take(node)];
    node.expr = Expr::Call(CallExpr { func_name: METER.into(), target: None, args });
}
