//! Finds the commands of a line, wherever they stand.

use std::collections::HashMap;

use tree_sitter::Node;

use super::wrappers::{self, Inner};
use super::{Command, Script, grammar};

/// How many wrappers and shells deep a command is looked for.
const MAX_DEPTH: usize = 16;
/// How much of an expansion's text stays in its word. Expansions nest, so all of it would cost its square.
const EXPANSION_BYTES: usize = 256;

/// What redirections add to a command. The grammar hangs them on the statement around it.
#[derive(Default)]
struct Redirected {
    words: Vec<String>,
    input: Option<String>,
}

impl Script {
    pub fn parse(line: &str) -> Self {
        let mut script = Self::default();
        script.add_line(line, 0);
        script
    }

    fn add_line(&mut self, line: &str, depth: usize) {
        let Some((line, tree)) = grammar::parse(line) else {
            self.is_opaque = true;
            return;
        };
        let line = line.as_str();
        let mut redirected: HashMap<usize, Redirected> = HashMap::new();
        let mut waiting = vec![tree.root_node()];
        while let Some(node) = waiting.pop() {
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
                    self.add_command(Command { argv, input: more.input, only_wraps: false }, depth);
                }
                "file_redirect" => self.outputs.extend(output_of(node, line)),
                "variable_assignment" => self.assignments.push(assignment(node, line)),
                "heredoc_redirect" => self.add_backquoted(node, line, depth),
                _ => {}
            }
            waiting.extend(children(node).into_iter().rev());
        }
    }

    fn add_command(&mut self, mut command: Command, depth: usize) {
        if command.argv.is_empty() {
            return;
        } else if depth >= MAX_DEPTH || command.program().contains(['$', '`', '*', '?', '{']) {
            self.is_opaque = true;
            return self.commands.push(command);
        }
        let wrapped = wrappers::look_inside(&command);
        command.only_wraps = wrapped.is_all;
        self.commands.push(command);
        for inner in wrapped.inner {
            match inner {
                Inner::Command(command) => self.add_command(command, depth + 1),
                Inner::Line(line) => self.add_line(&line, depth + 1),
                Inner::Assignment(assignment) => self.assignments.push(assignment),
                Inner::Unknown => self.is_opaque = true,
            }
        }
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

fn output_of(redirect: Node<'_>, line: &str) -> Option<String> {
    let target = redirect.child_by_field_name("destination")?;
    let operator = line[redirect.start_byte()..target.start_byte()].trim_end();
    let path = word(target, line);
    let is_descriptor = operator.ends_with('&') && (path == "-" || path.parse::<u32>().is_ok());
    let is_file = target.kind() != "process_substitution" && !is_descriptor;
    (operator.contains('>') && is_file).then_some(path)
}

fn assignment(node: Node<'_>, line: &str) -> String {
    let part = |field| node.child_by_field_name(field).map(|it| word(it, line)).unwrap_or_default();
    format!("{}={}", part("name"), part("value"))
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
