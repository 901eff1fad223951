//! The faults that show without a call. The crate finds only those of syntax.

use std::collections::HashMap;

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, SourceInfo, operators};
use cel::{IdedExpr, ParseErrors};
use regex::{Regex, RegexBuilder};

use super::{CompileError, Vocabulary};
use crate::shell::is_in;

/// Each costs no more than its arguments are large. None reads a clock.
const FUNCTIONS: &str = "size contains startsWith endsWith matches lowerAscii upperAscii trim split join replace \
    substring charAt int uint double string bool type dyn hasValue value or orValue";
const MACROS: &str = "has all exists exists_one map filter";
const TYPES: &str = "int uint double string bool bytes list map null_type";
/// Of what `join` and `replace` put in, which they may do for each character.
const MAX_INSERTED_BYTES: usize = 8;
const MAX_PATTERNS: usize = 500;
const MAX_COMPILED_PATTERN_BYTES: usize = 1024 * 1024;

pub(super) struct Checker<'a> {
    vocabulary: &'static Vocabulary,
    /// The variables of the loops around, each with the path of its list.
    bound: Vec<(&'a str, Option<String>)>,
    source: &'a SourceInfo,
    patterns: &'a mut HashMap<String, Regex>,
}

pub(super) fn syntax(text: &str, errors: ParseErrors) -> CompileError {
    let Some(first) = errors.errors.into_iter().next() else {
        return CompileError { offset: 0, problem: "it is no CEL expression".into() };
    };
    let [line, column] = [first.pos.0, first.pos.1].map(|at| (at.max(1) - 1) as usize);
    let before: usize = text.split_inclusive('\n').take(line).map(|it| it.chars().count()).sum();
    // The list of all that could have followed helps nobody.
    let problem = first.msg.split(" expecting {").next().unwrap_or_default();
    let problem = problem.trim_start_matches("Syntax error: ").replace("input '<EOF>'", "end");
    CompileError { offset: before + column, problem }
}

impl<'a> Checker<'a> {
    pub(super) fn new(
        vocabulary: &'static Vocabulary,
        source: &'a SourceInfo,
        patterns: &'a mut HashMap<String, Regex>,
    ) -> Self {
        Self { vocabulary, bound: Vec::new(), source, patterns }
    }

    /// It also compiles the patterns.
    pub(super) fn check(&mut self, node: &'a IdedExpr) -> Result<(), CompileError> {
        let mut parts: Vec<&IdedExpr> = Vec::new();
        match &node.expr {
            Expr::Ident(name) => self.check_name(name).map_err(|it| self.fault(node, it))?,
            Expr::Call(call) => {
                self.check_call(call).map_err(|it| self.fault(node, it))?;
                self.check_compared_words(call)?;
                parts.extend(call.target.as_deref().into_iter().chain(&call.args));
            }
            Expr::Comprehension(each) => {
                self.check(&each.iter_range)?;
                let list = self.path_of(&each.iter_range);
                self.bound.extend([(&*each.iter_var, list), (&*each.accu_var, None)]);
                self.check(&each.loop_step)?;
                self.bound.truncate(self.bound.len() - 2);
            }
            Expr::List(list) => parts.extend(&list.elements),
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        parts.extend([&entry.key, &entry.value]);
                    }
                }
            }
            Expr::Select(select) => {
                let known = self.listed(self.vocabulary.fields, &select.operand);
                check_among(known, &select.field).map_err(|it| self.fault(node, it))?;
                parts.push(&select.operand);
            }
            Expr::Literal(_) => {}
            Expr::Struct(_) | Expr::Unspecified => {
                return Err(self.fault(node, "there are no message types".into()));
            }
        }
        parts.into_iter().try_for_each(|part| self.check(part))
    }

    fn check_name(&self, name: &str) -> Result<(), String> {
        let variables = self.vocabulary.variables;
        let is_bound = self.bound.iter().any(|(bound, _)| *bound == name);
        if variables.contains(&name) || is_bound || is_in(TYPES, name) {
            return Ok(());
        }
        Err(format!("{name:?} is no variable; there are {}", variables.join(", ")))
    }

    /// A slip in such a word would never match.
    fn check_compared_words(&self, call: &CallExpr) -> Result<(), CompileError> {
        let compares =
            [operators::EQUALS, operators::NOT_EQUALS, operators::IN].contains(&&*call.func_name);
        let ([left, right], true) = (&call.args[..], compares) else { return Ok(()) };
        let known = self.listed(self.vocabulary.words, left);
        let words = if let Expr::List(list) = &right.expr {
            &list.elements
        } else {
            std::slice::from_ref(right)
        };
        for (node, word) in words.iter().filter_map(|node| Some((node, literal(node)?))) {
            check_among(known, word).map_err(|it| self.fault(node, it))?;
        }
        Ok(())
    }

    fn listed<T: Copy>(&self, table: &[(&str, T)], node: &IdedExpr) -> Option<T> {
        let path = self.path_of(node)?;
        table.iter().find(|(known, _)| *known == path).map(|(_, listed)| *listed)
    }

    fn path_of(&self, node: &IdedExpr) -> Option<String> {
        match &node.expr {
            Expr::Ident(name) => match self.bound.iter().rfind(|(bound, _)| bound == name) {
                Some((_, list)) => list.clone(),
                None => Some(name.clone()),
            },
            Expr::Select(select) => {
                Some(format!("{}.{}", self.path_of(&select.operand)?, select.field))
            }
            _ => None,
        }
    }

    fn check_call(&mut self, call: &CallExpr) -> Result<(), String> {
        let name = call.func_name.as_str();
        let is_operator = !name.starts_with(char::is_alphabetic);
        let is_short = |arg| literal(arg).is_some_and(|text| text.len() <= MAX_INSERTED_BYTES);
        let inserted = call.args.get(usize::from(name == "replace"));
        match name {
            "matches" => self.compile_pattern(call.args.last().and_then(literal)),
            "join" | "replace" if !inserted.is_none_or(is_short) => Err(format!(
                "{name}() puts in only a constant of at most {MAX_INSERTED_BYTES} bytes"
            )),
            _ if is_operator || is_in(FUNCTIONS, name) => Ok(()),
            _ if is_in(MACROS, name) => Err(format!("{name}() takes other arguments")),
            _ => Err(format!("{name:?} is no function; there are {MACROS} {FUNCTIONS}")),
        }
    }

    fn compile_pattern(&mut self, pattern: Option<&str>) -> Result<(), String> {
        let pattern = pattern.ok_or("the pattern of matches() must be a constant")?;
        if self.patterns.contains_key(pattern) {
            return Ok(());
        } else if self.patterns.len() >= MAX_PATTERNS {
            return Err(format!("there are over {MAX_PATTERNS} patterns"));
        }
        let compiled = RegexBuilder::new(pattern).size_limit(MAX_COMPILED_PATTERN_BYTES).build();
        let compiled = compiled.map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("the pattern of matches() is at fault: {cause}")
        })?;
        self.patterns.insert(pattern.to_owned(), compiled);
        Ok(())
    }

    fn fault(&self, node: &IdedExpr, problem: String) -> CompileError {
        let byte = self.source.offset_for(node.id).map_or(0, |(start, _)| start as usize);
        let before = self.source.source.char_indices().take_while(|(at, _)| *at < byte);
        CompileError { offset: before.count(), problem }
    }
}

fn check_among(known: Option<&[&str]>, name: &str) -> Result<(), String> {
    match known.filter(|known| !known.contains(&name)) {
        Some(known) => Err(format!("{name:?} is none of {}", known.join(", "))),
        None => Ok(()),
    }
}

pub(super) fn literal(node: &IdedExpr) -> Option<&str> {
    if let Expr::Literal(LiteralValue::String(text)) = &node.expr {
        Some(text.inner())
    } else {
        None
    }
}
