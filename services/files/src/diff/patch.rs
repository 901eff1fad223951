//! One file's part of a patch, in the form that `git apply` reads.

use std::borrow::Cow;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use deedlog_policy::secrets::Masker;
use similar::DiffTag;

use super::{FileDiff, binary};
use crate::merge::{compare, is_text, lines};
use crate::state::State;

const CONTEXT_LINES: usize = 3;
const LINK: &str = "120000";
const MASKED: &str = "a secret in it is masked";

pub(super) struct Side<'a> {
    path: &'a Path,
    /// git knows only whether a file may be run.
    mode: &'static str,
    bytes: Vec<u8>,
}

impl<'a> Side<'a> {
    pub(super) fn new(path: &'a Path, state: State, bytes: Vec<u8>) -> Self {
        let mode = match state {
            State::File { mode, .. } if mode & 0o100 != 0 => "100755",
            State::File { .. } => "100644",
            _ => LINK,
        };
        Self { path, mode, bytes }
    }
}

/// At least one side is there.
pub(super) fn write(
    diff: &mut FileDiff,
    old: Option<Side<'_>>,
    new: Option<Side<'_>>,
    masker: &Masker,
    with_binary: bool,
) {
    let (Some(first), Some(last)) = (old.as_ref().or(new.as_ref()), new.as_ref().or(old.as_ref()))
    else {
        return;
    };
    if (first.mode == LINK) != (last.mode == LINK) {
        write(diff, old, None, masker, with_binary);
        return write(diff, None, new, masker, with_binary);
    }
    let [before, after] = [&old, &new].map(|side| side.as_ref().map(|side| &side.bytes[..]));
    let [old_name, new_name] = [quoted("a/", first.path), quoted("b/", last.path)];
    let mut header = format!("diff --git {old_name} {new_name}\n");
    match (before, after) {
        (None, _) => header += &format!("new file mode {}\n", last.mode),
        (_, None) => header += &format!("deleted file mode {}\n", first.mode),
        _ if first.mode != last.mode => {
            header += &format!("old mode {}\nnew mode {}\n", first.mode, last.mode)
        }
        _ if before == after && first.path == last.path => {
            diff.left_out = Some("only its mode changed, in a way that a patch cannot say".into());
            return;
        }
        _ => {}
    }
    if first.path != last.path {
        header += &format!(
            "rename from {}\nrename to {}\n",
            quoted("", first.path),
            quoted("", last.path)
        );
    }

    let [old_name, new_name] = [before.map(|_| &*old_name), after.map(|_| &*new_name)]
        .map(|name| name.unwrap_or("/dev/null"));
    let [old_bytes, new_bytes] = [before, after].map(Option::unwrap_or_default);
    let mut body = Vec::new();
    if old_bytes != new_bytes && is_text(old_bytes) && is_text(new_bytes) {
        header += &format!("--- {old_name}\n+++ {new_name}\n");
        body = hunks(diff, old_bytes, new_bytes, masker);
    } else if old_bytes != new_bytes {
        diff.is_binary = true;
        if with_binary && [old_bytes, new_bytes].iter().any(|it| binary::has_secret(it, masker)) {
            diff.left_out = Some(MASKED.into());
        }
        match with_binary && diff.left_out.is_none() {
            true => body = binary::patch(before, after).into_bytes(),
            false => header += &format!("Binary files {old_name} and {new_name} differ\n"),
        }
    }
    // Only the names: a line of the header may look like a setting and its value.
    if [first, last].iter().any(|side| masked(side.path.as_os_str().as_bytes(), masker).is_some()) {
        diff.left_out = Some(MASKED.into());
        header = masker.lines(&header).into_owned();
    }
    diff.patch.extend(header.into_bytes());
    diff.patch.extend(body);
}

/// None where it has no secret. It has as many lines as `bytes`.
fn masked(bytes: &[u8], masker: &Masker) -> Option<String> {
    match masker.lines(&String::from_utf8_lossy(bytes)) {
        Cow::Owned(masked) => Some(masked),
        Cow::Borrowed(_) => None,
    }
}

/// A secret is sought in the whole file, since a hunk may begin in the middle of one.
fn hunks(diff: &mut FileDiff, old: &[u8], new: &[u8], masker: &Masker) -> Vec<u8> {
    let masked = [old, new].map(|bytes| masked(bytes, masker).unwrap_or_default());
    let masked =
        [&masked[0], &masked[1]].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let sides = [old, new].map(lines);
    let mut text = Vec::new();
    let mut print = |text: &mut Vec<u8>, sign: u8, side: usize, range: Range<usize>| {
        for at in range {
            let line = sides[side][at];
            let masked =
                masked[side].get(at).filter(|masked| **masked != String::from_utf8_lossy(line));
            if masked.is_some() {
                diff.left_out = Some(MASKED.into());
            }
            diff.added += usize::from(sign == b'+');
            diff.removed += usize::from(sign == b'-');
            text.push(sign);
            text.extend(masked.map_or(line, |masked| masked.as_bytes()));
            if !line.ends_with(b"\n") {
                text.extend(b"\n\\ No newline at end of file\n");
            }
        }
    };
    for hunk in similar::group_diff_ops(compare(&sides[0], &sides[1]), CONTEXT_LINES) {
        let (first, last) = (hunk[0], hunk[hunk.len() - 1]);
        let old = place(first.old_range().start..last.old_range().end);
        let new = place(first.new_range().start..last.new_range().end);
        text.extend(format!("@@ -{old} +{new} @@\n").into_bytes());
        for op in hunk {
            if op.tag() == DiffTag::Equal {
                // A line may be part of a secret on one side only.
                let side =
                    usize::from(op.new_range().any(|at| {
                        masked[1].get(at).is_some_and(|it| it.as_bytes() != sides[1][at])
                    }));
                print(&mut text, b' ', side, [op.old_range(), op.new_range()][side].clone());
            } else {
                print(&mut text, b'-', 0, op.old_range());
                print(&mut text, b'+', 1, op.new_range());
            }
        }
    }
    text
}

fn place(lines: Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => (lines.start + 1).to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}

/// In quotes, with escapes as in C, unless it is plain.
fn quoted(prefix: &str, path: &Path) -> String {
    let path = path.strip_prefix("/").unwrap_or(path);
    let mut name = prefix.to_owned();
    let octal = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\{byte:03o}")).collect::<String>();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        for char in chunk.valid().chars() {
            match char {
                _ if char.is_control() || char == '"' || char == '\\' => {
                    name += &octal(char.to_string().as_bytes())
                }
                _ => name.push(char),
            }
        }
        name += &octal(chunk.invalid());
    }
    if name.contains(['\\', ' ']) { format!("\"{name}\"") } else { name }
}
