//! Finds the commands of a line, wherever they stand.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tree_sitter::{Node, Tree};

use super::script::{Scope, Step};
use super::wrappers::{self, Inner};
use super::{Command, MAX_LINE_BYTES, Script, grammar, is_in};

/// How many wrappers and shells deep a command is looked for.
const MAX_DEPTH: usize = 16;
/// How much of an expansion's text stays in its word. Expansions nest, so all of it would cost its square.
const EXPANSION_BYTES: usize = 256;

/// A `cd` that one of these runs lasts.
const IN_THE_SAME_SHELL: &str = "eval command builtin time do then else elif if while until";

/// What redirections add to a command. The grammar hangs them on the statement around it.
#[derive(Default)]
struct Redirected {
    words: Vec<String>,
    input: Option<String>,
}

enum Visit<'a> {
    Node(Node<'a>),
    Step(Step),
}

impl Script {
    pub fn parse(line: &str) -> Self {
        let mut script = Self::default();
        script.add_line(line, 0);
        script
    }

    fn add_line(&mut self, line: &str, depth: usize) {
        if let Some((line, tree)) = grammar::parse(line) {
            return self.add_tree(&line, &tree, depth);
        }
        self.is_opaque = true;
        if line.len() > MAX_LINE_BYTES {
            self.is_partial = true;
            return;
        }
        // A shell runs what comes before a fault, and knows syntax that the grammar lacks.
        for piece in
            line.split(['\n', ';']).flat_map(|it| it.split("&&")).flat_map(|it| it.split("||"))
        {
            match grammar::parse(piece) {
                Some((piece, tree)) => self.add_tree(&piece, &tree, depth),
                None => {
                    let words =
                        piece.split_whitespace().map(|it| it.trim_matches(['"', '\'', '(', ')']));
                    let argv = words
                        .filter(|it| !it.is_empty() && *it != "{")
                        .map(str::to_owned)
                        .collect();
                    self.add_command(Command { argv, ..Command::default() }, depth);
                }
            }
        }
    }

    fn add_tree(&mut self, line: &str, tree: &Tree, depth: usize) {
        let mut redirected: HashMap<usize, Redirected> = HashMap::new();
        let mut for_one_command = HashSet::new();
        let mut waiting = vec![Visit::Node(tree.root_node())];
        while let Some(visit) = waiting.pop() {
            let node = match visit {
                Visit::Node(node) => node,
                Visit::Step(step) => {
                    self.steps.push(step);
                    continue;
                }
            };
            match node.kind() {
                "redirected_statement" => {
                    if let Some(command) = node.child_by_field_name("body").and_then(last_command) {
                        redirected.entry(command.id()).or_default().add(node, line);
                    }
                }
                "command" => {
                    let mut more = redirected.remove(&node.id()).unwrap_or_default();
                    more.add(node, line);
                    let named = fields(node, "name").into_iter().chain(fields(node, "argument"));
                    let argv = named.map(|it| word(it, line)).chain(more.words).collect();
                    let input = more.input.map(Arc::from);
                    self.add_command(Command { argv, input, only_wraps: false }, depth);
                    for_one_command.extend(children(node).iter().map(Node::id));
                }
                "file_redirect" => self.add_redirection(node, line),
                "variable_assignment" => {
                    let (name, values) = assigned(node, "name", line);
                    self.assignments.push(format!("{name}={}", values.join(" ")));
                    self.steps.extend(
                        (!for_one_command.contains(&node.id()))
                            .then_some(Step::Assign(name, values)),
                    );
                }
                "for_statement" => {
                    let (name, values) = assigned(node, "variable", line);
                    self.steps.push(Step::Assign(name, values));
                }
                "heredoc_redirect" => self.add_backquoted(node, line, depth),
                _ => {}
            }
            waiting.extend(visits_within(node).into_iter().rev());
        }
    }

    fn add_redirection(&mut self, redirect: Node<'_>, line: &str) {
        let Some(target) = redirect.child_by_field_name("destination") else { return };
        let operator = line[redirect.start_byte()..target.start_byte()].trim_end();
        let path = word(target, line);
        if operator.ends_with('&') && (path == "-" || path.parse::<u32>().is_ok()) {
            return;
        }
        if !operator.contains('>') {
            self.steps.push(Step::Input(path));
        } else if target.kind() != "process_substitution" {
            self.outputs.push(path.clone());
            self.steps.push(Step::Output(path));
        }
    }

    fn add_command(&mut self, mut command: Command, depth: usize) {
        let Some(name) = command.argv.first() else { return };
        let index = self.commands.len();
        self.steps.push(Step::Run(index));
        let is_printed = name.starts_with('`') || name.starts_with("$(") && name.ends_with(')');
        if depth >= MAX_DEPTH || is_printed || command.program().contains(['$', '`', '*', '?', '{'])
        {
            self.is_opaque = true;
            self.is_partial |= depth >= MAX_DEPTH;
            return self.commands.push(command);
        }
        let wrapped = wrappers::look_inside(&command);
        command.only_wraps = wrapped.is_all;
        let has_scope = !wrapped.inner.is_empty() && !is_in(IN_THE_SAME_SHELL, command.program());
        self.commands.push(command);
        self.steps.extend(has_scope.then_some(Step::Enter(Scope::RunBy(index))));
        for inner in wrapped.inner {
            match inner {
                Inner::Command(command) => self.add_command(command, depth + 1),
                Inner::Line(line) => self.add_line(&line, depth + 1),
                Inner::Assignment(assignment) => self.assignments.push(assignment),
                Inner::Unknown => self.is_opaque = true,
            }
        }
        self.steps.extend(has_scope.then_some(Step::Leave));
    }

    /// The grammar finds `$(…)` in a here-document, but not the older form.
    fn add_backquoted(&mut self, heredoc: Node<'_>, line: &str, depth: usize) {
        let part = |kind| child_of_kind(heredoc, kind).map_or("", |it| &line[it.byte_range()]);
        if part("heredoc_start").contains(['\'', '"', '\\']) {
            return;
        }
        let body = part("heredoc_body").replace("\\\\", "").replace("\\`", "");
        body.split('`').skip(1).step_by(2).for_each(|inner| self.add_line(inner, depth + 1));
    }
}

impl Redirected {
    /// In `a >file b`, the grammar takes `b` for a second file.
    fn add(&mut self, statement: Node<'_>, line: &str) {
        for redirect in children(statement) {
            match redirect.kind() {
                "file_redirect" => {
                    let beyond = fields(redirect, "destination").into_iter().skip(1);
                    self.words.extend(beyond.map(|it| word(it, line)));
                }
                "herestring_redirect" => {
                    self.input = children(redirect).last().map(|it| word(*it, line))
                }
                "heredoc_redirect" => {
                    let body = child_of_kind(redirect, "heredoc_body");
                    self.input = body.map(|body| line[body.byte_range()].to_owned());
                    self.words
                        .extend(fields(redirect, "argument").into_iter().map(|it| word(it, line)));
                }
                _ => {}
            }
        }
    }
}

/// The command that a redirection at the end of this statement belongs to.
fn last_command(mut node: Node<'_>) -> Option<Node<'_>> {
    while matches!(node.kind(), "pipeline" | "list" | "negated_command") {
        node = children(node).pop()?;
    }
    (node.kind() == "command").then_some(node)
}

/// Its parts in order, with the scopes that they run in.
fn visits_within(node: Node<'_>) -> Vec<Visit<'_>> {
    let mut visits = Vec::new();
    let mut is_piped = false;
    for part in node.children(&mut node.walk()) {
        if !part.is_named() || part.kind() == "comment" {
            is_piped |= node.kind() == "pipeline" && part.kind().starts_with('|');
            continue;
        }
        let own = match part.kind() {
            "subshell" => Some(Scope::Subshell),
            "command_substitution" | "process_substitution" => Some(Scope::Substitution),
            _ => None,
        };
        let scopes = [is_piped.then_some(Scope::Piped), own];
        visits.extend(scopes.iter().flatten().map(|scope| Visit::Step(Step::Enter(*scope))));
        visits.push(Visit::Node(part));
        visits.extend(scopes.iter().flatten().map(|_| Visit::Step(Step::Leave)));
    }
    visits
}

/// A variable and its values, of which an array or a loop has several.
fn assigned(node: Node<'_>, name_field: &str, line: &str) -> (String, Vec<String>) {
    let name = node.child_by_field_name(name_field).map(|it| word(it, line)).unwrap_or_default();
    let values = fields(node, "value").into_iter();
    let values = values.flat_map(|it| if it.kind() == "array" { children(it) } else { vec![it] });
    (name, values.map(|it| word(it, line)).collect())
}

/// A word without its quotes.
fn word(node: Node<'_>, line: &str) -> String {
    let text = &line[node.byte_range()];
    let inside = |start: usize| text.get(start..text.len().saturating_sub(1)).unwrap_or_default();
    match node.kind() {
        "word" => unescape(text.trim_start(), |_| true),
        "raw_string" => inside(1).to_owned(),
        "ansi_c_string" => inside(2).replace("\\n", "\n").replace("\\t", "\t"),
        "string" => quoted(node, line),
        "command_name" | "concatenation" => {
            node.children(&mut node.walk()).map(|part| word(part, line)).collect()
        }
        _ => text[..text.floor_char_boundary(EXPANSION_BYTES)].to_owned(),
    }
}

/// The inside of double quotes.
fn quoted(string: Node<'_>, line: &str) -> String {
    let plain = |from: usize, to: usize| {
        unescape(line.get(from..to).unwrap_or_default(), |char| "$`\"\\\n".contains(char))
    };
    let mut text = String::new();
    let mut from = string.start_byte() + 1;
    for expansion in children(string).into_iter().filter(|it| it.kind() != "string_content") {
        text += &plain(from, expansion.start_byte());
        text += &word(expansion, line);
        from = expansion.end_byte();
    }
    text + &plain(from, string.end_byte() - 1)
}

fn unescape(text: &str, is_escapable: impl Fn(char) -> bool) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(char) = chars.next() {
        match chars.next_if(|next| char == '\\' && is_escapable(*next)) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(char)),
        }
    }
    plain
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

fn fields<'a>(node: Node<'a>, field: &str) -> Vec<Node<'a>> {
    node.children_by_field_name(field, &mut node.walk()).collect()
}

fn child_of_kind<'a>(node: Node<'a>, kind: &str) -> Option<Node<'a>> {
    children(node).into_iter().find(|child| child.kind() == kind)
}
