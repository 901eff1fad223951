//! tree-sitter's grammar of Bash, and the two ways in which it misreads what agents write.

use std::ops::ControlFlow;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

/// A longer line is not parsed.
pub const MAX_LINE_BYTES: usize = 256 * 1024;
/// The parser reports after each hundred steps. No line within the limit needs this many reports,
/// unless it is broken in a way that makes the parser search.
const MAX_REPORTS: usize = 20_000;
/// Mending one place may bring another to light.
const MAX_ROUNDS: usize = 8;
/// Each of these ends with its line.
const ONE_LINE_KINDS: [&str; 4] =
    ["command", "declaration_command", "unset_command", "file_redirect"];

static HEREDOC_MARKER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"<<<|<<-?[ \t]*(['"\\]?)([\w.-]+)['"]?"#).expect("a valid pattern")
});

/// The redirections of output with which a text ends, such as ` > "a b" 2>&1 `.
static LAST_OUTPUTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([ \t]+[\d&]?>[>&|]?[ \t]*("[^"]*"|'[^']*'|[^\s;&|<>"'])+)+[ \t]*$"#)
        .expect("a valid pattern")
});

/// The tree, and the text that it is of: `line`, or one that means the same. None where it cannot be parsed.
pub(super) fn parse(line: &str) -> Option<(String, Tree)> {
    if line.len() > MAX_LINE_BYTES {
        return None;
    }
    let (mut line, mut tree) = match tree_of(line) {
        Some(tree) => (line.to_owned(), tree),
        None => with_here_strings(line)?,
    };
    for _ in 0..MAX_ROUNDS {
        let ends = missed_line_ends(&line, &tree);
        if ends.is_empty() {
            return Some((line, tree));
        }
        let starts = [0].into_iter().chain(ends.iter().copied());
        let parts = starts.zip(ends.iter().copied().chain([line.len()]));
        line = parts.map(|(start, end)| &line[start..end]).collect::<Vec<_>>().join(";");
        tree = tree_of(&line)?;
    }
    None
}

fn tree_of(line: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut reports = 0;
    let mut progress = |state: &ParseState| {
        reports += 1;
        let is_lost = reports > MAX_REPORTS || state.has_error();
        if is_lost { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut progress);
    let mut read = |at: usize, _| line.as_bytes().get(at..).unwrap_or_default();
    parser
        .parse_with_options(&mut read, None, Some(options))
        .filter(|tree| !tree.root_node().has_error())
}

/// Where a command ends with its line, though the grammar has taken the next line for more of its words.
/// It does that after a long pipeline, and before a backslash.
fn missed_line_ends(line: &str, tree: &Tree) -> Vec<usize> {
    let mut ends = Vec::new();
    let mut waiting = vec![tree.root_node()];
    while let Some(node) = waiting.pop() {
        let mut parts: Vec<Node<'_>> = node.children(&mut node.walk()).collect();
        parts.retain(|part| part.kind() != "comment");
        for pair in parts.windows(2).filter(|_| ONE_LINE_KINDS.contains(&node.kind())) {
            let next = &line[pair[1].byte_range()];
            let start = pair[1].end_byte() - next.trim_start().len();
            let between = line.get(pair[0].end_byte()..start).unwrap_or_default();
            if between.contains('#') || between.replace("\\\n", "").contains('\n') {
                ends.push(pair[0].end_byte());
            }
        }
        waiting.extend(parts);
    }
    ends.sort_unstable();
    ends.dedup();
    ends
}

/// The grammar takes little after a here-document's marker, such as no `; next` and no `2>&1 | tail`.
/// So each here-document is written as a here-string.
fn with_here_strings(line: &str) -> Option<(String, Tree)> {
    let mut written = String::new();
    let mut places = Vec::new();
    let mut rows = line.split_inclusive('\n');
    while let Some(row) = rows.next() {
        let mut copied = 0;
        for marker in HEREDOC_MARKER.captures_iter(row) {
            let (Some(whole), Some(end)) = (marker.get(0), marker.get(2)) else { continue };
            let body: String = rows
                .by_ref()
                .take_while(|row| row.trim_matches(['\t', '\n']) != end.as_str())
                .collect();
            // The grammar takes a here-string only before the redirections of output.
            let before = &row[copied..whole.start()];
            let outputs_at = LAST_OUTPUTS.find(before).map_or(before.len(), |it| it.start());
            let (command, outputs) = before.split_at(outputs_at);
            written += command;
            written += " ";
            places.push(written.len());
            written += &match &marker[1] {
                "" => format!("<<< \"{}\"", body.replace("\\\"", "").replace('"', "\\\"")),
                _ => format!("<<< '{}'", body.replace('\'', "'\\''")),
            };
            written += outputs;
            copied = whole.end();
        }
        written += &row[copied..];
    }
    let tree = tree_of(&written)?;
    // A marker in a comment or in quotes is none, and what followed it was no text.
    let is_redirection = |at: &usize| {
        tree.root_node().descendant_for_byte_range(*at, at + 3).is_some_and(|it| it.kind() == "<<<")
    };
    places.iter().all(is_redirection).then_some((written, tree))
}
