//! A text as a cell of CSV that is no formula to a spreadsheet, and no command to a terminal; and back.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// A spreadsheet set to split at semicolons or tabs starts a cell after each, whatever the quotes.
const CELL_ENDS: [char; 3] = [';', '\t', '\n'];
/// With their full-width forms, which some spreadsheets read alike.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// Control characters, what would pass for a spelled character, and a space that readers would trim.
static TO_SPELL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\p{Cc}&&[^\n\t]]|^ | $|\\u\{").expect("a valid pattern"));
static SPELLED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\u\{([0-9a-f]{1,2})\}").expect("a valid pattern"));

/// Puts an apostrophe where a formula could start, and spells out control characters.
pub(super) fn inert(text: &str) -> String {
    let pieces = text.split_inclusive(CELL_ENDS);
    let guarded: String =
        pieces.flat_map(|piece| [if is_formula(piece) { "'" } else { "" }, piece]).collect();
    let spell = |found: &Captures<'_>| {
        let mut chars = found[0].chars();
        let spelled = chars.next().unwrap_or_default().escape_unicode();
        format!("{spelled}{}", chars.as_str())
    };
    TO_SPELL.replace_all(&guarded, spell).into_owned()
}

/// The text that [`inert`] was given.
pub(super) fn original(cell: &str) -> String {
    let read = |found: &Captures<'_>| {
        char::from(u8::from_str_radix(&found[1], 16).unwrap_or_default()).to_string()
    };
    let guarded = SPELLED.replace_all(cell, read);
    let pieces = guarded.split_inclusive(CELL_ENDS);
    pieces
        .map(|piece| piece.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(piece))
        .collect()
}

/// One that has an apostrophe already counts too, so that the added one can be told from it.
fn is_formula(piece: &str) -> bool {
    let start = piece.trim_start_matches(|char: char| char.is_whitespace() || "\"'".contains(char));
    start.starts_with(FORMULA_STARTS)
}
