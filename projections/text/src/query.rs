//! What is looked for, and whether a text has it.

use std::borrow::Cow;

use memchr::memmem::Finder;
use unicode_normalization::char::is_combining_mark;

use crate::escapes::readings;
use crate::folding::{fold, origin_of};
use crate::places::Places;

const MAX_TEXTS: usize = 100;
const MAX_TEXT_CHARS: usize = 1000;
/// On either side of what was found.
const SNIPPET_MARGIN_BYTES: usize = 60;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Matching {
    Substring,
    WholeWords,
}

/// It never quotes the text, which may be one that is to be erased.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "a text to look for must not be blank, and takes at most {MAX_TEXT_CHARS} characters; there may be {MAX_TEXTS} at once"
)]
pub struct QueryError;

/// One or more texts, any of which is a hit.
pub struct Query {
    texts: Vec<(String, Finder<'static>)>,
    matching: Matching,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Hit {
    /// The part of the content, such as `arguments`.
    pub place: String,
    pub snippet: String,
}

impl Query {
    pub fn new(texts: &[impl AsRef<str>], matching: Matching) -> Result<Self, QueryError> {
        let prepare = |text: &str| {
            let folded = (text.chars().count() <= MAX_TEXT_CHARS).then(|| fold(text))?;
            let folded =
                if matching == Matching::WholeWords { folded.trim().to_owned() } else { folded };
            let finder = Finder::new(&folded).into_owned();
            (!folded.trim().is_empty()).then_some((folded, finder))
        };
        if !(1..=MAX_TEXTS).contains(&texts.len()) {
            return Err(QueryError);
        }
        let texts = texts.iter().map(|text| prepare(text.as_ref())).collect::<Option<_>>();
        Ok(Self { texts: texts.ok_or(QueryError)?, matching })
    }

    /// The same texts, as parts of words too. None where it is that already.
    pub fn widened(&self) -> Option<Self> {
        let wider = Self { texts: self.texts.clone(), matching: Matching::Substring };
        (self.matching == Matching::WholeWords).then_some(wider)
    }

    /// Says what it looks for, without the texts.
    pub fn describe(&self) -> String {
        let how = if self.matching == Matching::WholeWords {
            "as whole words"
        } else {
            "even as part of a word"
        };
        match self.texts.len() {
            1 => format!("a given text, {how}"),
            count => format!("any of {count} given texts, {how}"),
        }
    }

    pub(crate) fn folded_texts(&self) -> impl Iterator<Item = &str> {
        self.texts.iter().map(|(text, _)| text.as_str())
    }

    /// The first hit in the content of an entry of this kind, outside the places that are `skipped`.
    pub fn find(&self, kind: &str, content: &[u8], skipped: &[&str]) -> Option<Hit> {
        let (place, reading, (offset, length)) = self.locate(kind, content, skipped)?;
        let start = origin_of(&reading, offset).saturating_sub(SNIPPET_MARGIN_BYTES);
        let start = reading.floor_char_boundary(start);
        let end = reading.ceil_char_boundary(start + length + 2 * SNIPPET_MARGIN_BYTES);
        let words: Vec<&str> = reading[start..end].split_whitespace().collect();
        let cut = |is_cut| if is_cut { "…" } else { "" };
        let snippet = [cut(start > 0), &words.join(" "), cut(end < reading.len())].concat();
        Some(Hit { place: place.to_owned(), snippet })
    }

    /// As [`Self::find`], where no snippet is needed.
    pub fn is_in_content(&self, kind: &str, content: &[u8], skipped: &[&str]) -> bool {
        self.locate(kind, content, skipped).is_some()
    }

    pub fn is_in(&self, text: &str) -> bool {
        readings(text.into()).any(|reading| self.first_in(&fold(&reading), self.matching).is_some())
    }

    /// As [`Self::is_in`], for a text in which it is not known where words end.
    pub fn may_be_in(&self, text: &str) -> bool {
        readings(text.into())
            .any(|reading| self.first_in(&fold(&reading), Matching::Substring).is_some())
    }

    fn locate<'a>(
        &self,
        kind: &str,
        content: &'a [u8],
        skipped: &[&str],
    ) -> Option<(&'a str, Cow<'a, str>, (usize, usize))> {
        let mut texts = Places::of(kind, content).texts;
        texts.retain(|(place, _)| !skipped.contains(place));
        texts.into_iter().find_map(|(place, text)| {
            readings(text).find_map(|reading| {
                let found = self.first_in(&fold(&reading), self.matching)?;
                Some((place, reading, found))
            })
        })
    }

    /// The offset and the length of a hit.
    fn first_in(&self, folded: &str, matching: Matching) -> Option<(usize, usize)> {
        self.texts.iter().find_map(|(text, finder)| {
            // Hits may overlap, and the second be the one that stands alone.
            let from = |start: usize| Some(start + finder.find(&folded.as_bytes()[start..])?);
            let mut hits = std::iter::successors(from(0), |at| from(at + 1));
            let counts = |at: &usize| {
                matching == Matching::Substring
                    || stands_alone(text, &folded[..*at], &folded[at + text.len()..])
            };
            Some((hits.find(counts)?, text.len()))
        })
    }
}

fn stands_alone(text: &str, before: &str, after: &str) -> bool {
    let (left_joints, right_joints) = match text.contains('@') {
        true if after.starts_with('\'') => ("._+-", ".-"),
        true => ("._+-'", ".-"),
        false => ("", ""),
    };
    let is_number = text.bytes().all(|byte| byte.is_ascii_digit());
    !(goes_on(text.chars().next(), before.chars().rev(), left_joints)
        || goes_on(text.chars().next_back(), after.chars(), right_joints)
        || is_number && (number_goes_on(before.chars().rev()) || number_goes_on(after.chars())))
}

/// As in a decimal fraction, or a UUID.
fn number_goes_on(mut beyond: impl Iterator<Item = char>) -> bool {
    match beyond.next() {
        Some('.') => beyond.next().is_some_and(|next| next.is_ascii_digit()),
        Some('-') => {
            let group: String = beyond.take_while(char::is_ascii_alphanumeric).take(13).collect();
            [4, 8, 12].contains(&group.len()) && group.bytes().all(|byte| byte.is_ascii_hexdigit())
        }
        _ => false,
    }
}

/// Whether the word that has `edge` at one end goes on into `beyond`. An address does so across
/// the signs that are its `joints`: jo.ann@example.org is another person than ann@example.org.
fn goes_on(edge: Option<char>, mut beyond: impl Iterator<Item = char>, joints: &str) -> bool {
    let mut next = beyond.next();
    if next.is_some_and(|sign| joints.contains(sign)) {
        next = beyond.next();
    }
    edge.is_some_and(is_part_of_word) && next.is_some_and(is_part_of_word)
}

/// False in the scripts that put no space after a name: Thai, Lao, Burmese, Khmer, Chinese, Japanese and Korean.
fn is_part_of_word(char: char) -> bool {
    let is_unspaced = matches!(char, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{2e80}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}');
    !is_unspaced && (char.is_alphanumeric() || is_combining_mark(char))
}
