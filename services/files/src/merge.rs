//! Lines: how two texts differ, and the three-way merge.
//!
//! Unlike git's merge, it takes edits of neighbouring lines, since those are other lines.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

/// A larger file is neither merged nor shown line by line.
const MAX_TEXT_BYTES: usize = 16 * 1024 * 1024;
/// After this, the rest of two texts counts as one difference.
const PATIENCE: Duration = Duration::from_secs(2);

/// Lines that take the place of some of the base's.
#[derive(PartialEq)]
struct Edit<'a> {
    replaced: Range<usize>,
    lines: Vec<&'a [u8]>,
}

/// Among lines that repeat, one edit can be written in several places. It is put in the first, and reaches to the last.
struct Placed<'a> {
    edit: Edit<'a>,
    reach: usize,
}

pub(crate) fn is_text(bytes: &[u8]) -> bool {
    bytes.len() <= MAX_TEXT_BYTES && !bytes.contains(&0)
}

/// Each with its end.
pub(crate) fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

/// Stretches that are equal, and those that are replaced, in turn.
pub(crate) fn compare(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    let found = similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        old,
        new,
        Some(Instant::now() + PATIENCE),
    );
    let mut ops = Vec::new();
    let mut old_index = 0;
    let mut new_index = 0;
    for stretch in
        found.chunk_by(|one, next| (one.tag() == DiffTag::Equal) == (next.tag() == DiffTag::Equal))
    {
        let old_len = stretch.iter().map(|op| op.old_range().len()).sum();
        let new_len = stretch.iter().map(|op| op.new_range().len()).sum();
        ops.push(match stretch[0].tag() {
            DiffTag::Equal => DiffOp::Equal { old_index, new_index, len: old_len },
            _ => DiffOp::Replace { old_index, old_len, new_index, new_len },
        });
        old_index += old_len;
        new_index += new_len;
    }
    ops
}

/// `base` with the edits of both sides. None where they collide, or one is no text.
pub(crate) fn merge(base: &[u8], one: &[u8], other: &[u8]) -> Option<Vec<u8>> {
    if ![base, one, other].into_iter().all(is_text) {
        return None;
    }
    let [base, one, other] = [base, one, other].map(lines);
    let mut edits: Vec<Placed<'_>> =
        [&one, &other].into_iter().flat_map(|side| edits(&base, side)).collect();
    edits.sort_by_key(|placed| (placed.edit.replaced.start, placed.edit.replaced.end));
    edits.dedup_by(|next, kept| next.edit == kept.edit);
    let collide = |pair: &[Placed<'_>]| {
        let [first, next] = [&pair[0].edit.replaced, &pair[1].edit.replaced];
        next.start < pair[0].reach
            || next.start == pair[0].reach && first.is_empty() && next.is_empty()
    };
    if edits.windows(2).any(collide) {
        return None;
    }

    let mut merged = Vec::new();
    let mut done = 0;
    for Placed { edit: Edit { replaced, lines }, .. } in edits {
        merged.extend([&base[done..replaced.start], &lines].concat());
        done = replaced.end;
    }
    merged.extend(&base[done..]);
    let mut text = Vec::new();
    for line in merged {
        // What was one side's last line may have no end.
        text.extend(text.last().filter(|last| **last != b'\n').map(|_| b'\n'));
        text.extend(line);
    }
    Some(text)
}

fn edits<'a>(base: &[&[u8]], side: &[&'a [u8]]) -> Vec<Placed<'a>> {
    let ops = compare(base, side);
    let mut edits: Vec<Placed<'a>> = Vec::new();
    for (at, op) in ops.iter().enumerate().filter(|(_, op)| op.tag() != DiffTag::Equal) {
        let (old, new) = (op.old_range(), op.new_range());
        let (text, range) = if old.is_empty() { (side, &new) } else { (base, &old) };
        let may_slide = old.is_empty() || new.is_empty();
        // It stays clear of its own side's other edits.
        let room_above =
            edits.last().map_or(old.start, |last| old.start.saturating_sub(last.reach + 1));
        let up = (1..=room_above)
            .take_while(|by| may_slide && text[range.start - by] == text[range.end - by])
            .count();
        let room_below = ops
            .get(at + 1)
            .map_or(0, |equal| equal.old_range().len())
            .saturating_sub(usize::from(at + 2 < ops.len()));
        let down = (0..room_below)
            .take_while(|by| may_slide && text[range.start + by] == text[range.end + by])
            .count();
        let edit = Edit {
            replaced: old.start - up..old.end - up,
            lines: side[new.start - up..new.end - up].to_vec(),
        };
        edits.push(Placed { edit, reach: old.end + down });
    }
    edits
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::merge;

    #[test]
    fn edits_of_other_lines_are_both_kept_and_those_of_one_line_collide() {
        let cases = [
            ("a\nb\n", "A\nb\n", "a\nB\n", Some("A\nB\n")),
            ("a\r\nb\r\n", "a\r\nb\r\nc\r\n", "b\r\n", Some("b\r\nc\r\n")),
            ("a\nb\n", "a\nb\nc\n", "a", Some("a\nc\n")),
            ("a\nb\nc\n", "A\nb\nC\n", "A\nb\nc\n", Some("A\nb\nC\n")),
            ("a\n}\n}\n}\nb\n", "top\na\n}\n}\nb\n", "a\n}\n}\nb\n", Some("top\na\n}\n}\nb\n")),
            ("a\n}\nb\n", "top\na\n}\n}\nb\nend\n", "a\n}\n}\nb\n", Some("top\na\n}\n}\nb\nend\n")),
            ("a\nb\n", "a\nx\n", "a\ny\n", None),
            ("a\nb\n", "a\nx\nb\n", "a\ny\nb\n", None),
            ("a\nb\nc\n", "a\nx\nb\nc\n", "c\n", None),
            ("a\n\0\nb\n", "A\n\0\nb\n", "a\n\0\nB\n", None),
        ];
        for (base, one, other, expected) in cases {
            for (one, other) in [(one, other), (other, one)] {
                let merged = merge(base.as_bytes(), one.as_bytes(), other.as_bytes());
                assert_eq!(
                    merged.as_deref(),
                    expected.map(str::as_bytes),
                    "{base:?} {one:?} {other:?}"
                );
            }
        }
    }

    #[test]
    fn an_edit_that_both_sides_have_is_made_once_however_its_lines_repeat() {
        for seed in 0..2000 {
            let mut random = StdRng::seed_from_u64(seed);
            let mut some = |count| {
                (0..count)
                    .map(|_| ["}\n", "\n", "x\n"][random.random_range(0..3)])
                    .collect::<String>()
            };
            let [above, block, below] = [some(4), some(1 + seed % 3), some(4)];
            let mut texts =
                [format!("a\n{above}{block}{below}b\n"), format!("a\n{above}{below}b\n")];
            texts.rotate_left(seed as usize % 2);
            let [base, edited] = texts;
            let with_more = format!("top\n{edited}");
            let merged = merge(base.as_bytes(), with_more.as_bytes(), edited.as_bytes());
            assert!(merged.is_none_or(|merged| merged == with_more.as_bytes()), "{seed}");
        }
    }

    #[test]
    fn two_sides_that_each_keep_to_their_own_lines_always_merge() {
        for seed in 0..500 {
            let mut random = StdRng::seed_from_u64(seed);
            let [mut base, mut one, mut other, mut both] = [const { String::new() }; 4];
            for number in 0..random.random_range(0..20) {
                let line = format!("line {number}\n");
                let edited = format!("edit {number}\n").repeat(random.random_range(0..3));
                let editor = random.random_range(0..3);
                base += &line;
                one += if editor == 1 { &edited } else { &line };
                other += if editor == 2 { &edited } else { &line };
                both += if editor == 0 { &line } else { &edited };
            }
            assert_eq!(
                merge(base.as_bytes(), one.as_bytes(), other.as_bytes()),
                Some(both.into_bytes()),
                "{seed}"
            );
        }
    }
}
