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
    lines: &'a [&'a [u8]],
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
    let mut edits: Vec<Edit<'_>> = edits(&base, &one).chain(edits(&base, &other)).collect();
    edits.sort_by_key(|edit| (edit.replaced.start, edit.replaced.end));
    edits.dedup();
    let collide = |pair: &[Edit<'_>]| {
        pair[1].replaced.start < pair[0].replaced.end || pair[1].replaced == pair[0].replaced
    };
    if edits.windows(2).any(collide) {
        return None;
    }

    let mut merged = Vec::new();
    let mut done = 0;
    for Edit { replaced, lines } in edits {
        merged.extend([&base[done..replaced.start], lines].concat());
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

fn edits<'a>(base: &[&[u8]], side: &'a [&'a [u8]]) -> impl Iterator<Item = Edit<'a>> + use<'a> {
    let unequal = compare(base, side).into_iter().filter(|op| op.tag() != DiffTag::Equal);
    unequal.map(|op| Edit { replaced: op.old_range(), lines: &side[op.new_range()] })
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
