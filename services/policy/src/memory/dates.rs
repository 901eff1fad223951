//! The date of an event. What happened on one day says nothing of another.

use std::sync::LazyLock;

use regex::Regex;

use super::sentence::is_in;

const MONTHS: &str = "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May)|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?";
const DAY: &str = r"\d{1,2}(?:st|nd|rd|th)?";

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\d{4}-\d\d(?:-\d\d(?:t[\d:.]+z?)?)?".to_owned(),
        format!(
            r"\d{{1,4}}/\d{{1,2}}(?:/\d{{2,4}})?|\d{{1,2}}[.-](?:\d{{1,2}}|{MONTHS})[.-]\d{{4}}"
        ),
        format!(
            r"(?:(?:the )?{DAY} (?:of )?(?:{MONTHS}|may)|(?:{MONTHS}|may) {DAY}|(?:in|of) (?:{MONTHS})|(?:{MONTHS}) \d{{4}})(?:,? \d{{4}})?"
        ),
        r"the \d{1,2}(?:st|nd|rd|th)|(?:mon|tues|wednes|thurs|fri|satur|sun)day|yesterday"
            .to_owned(),
        r"last (?:night|week|month|quarter|year)|q[1-4](?: \d{4})?|in (?:19|20)\d\d".to_owned(),
        r"\d{1,2}:\d\d(?: ?[ap]m)?|\d{1,2} ?[ap]m".to_owned(),
    ];
    pattern(&format!(
        r"\b(?:(?:on|in|at|of|(to|for|until|by|from)) )?(?:last )?({})\b,?",
        forms.join("|")
    ))
});
static PAST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:was|were|did|had|went|ran|met|took|got|made|sent|paid|built|broke|began|wrote|bought|sold|saw|gave|came|left|lost|won|found|spent|ate|slept|flew|fell|rose|grew|cost|hit|spoke|told|held|shut|reset|cut|put|used|agreed)(?:n't)?\b",
    )
});
/// With the word before it, which tells "the signed contract" from "we signed".
static ENDS_IN_ED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:^|(\w+),? )(\w+[a-df-z]ed)\b(?: (\w+s)\b)?"));
static NOT_PAST: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:is|are|be|will|must|should)\b"));
/// What has only one date.
static ONCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:born|died|founded|was due|scheduled|planned|expected)\b"));
static DATE_PART: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:the|of|in)\b|0*(\d+)(?:st|nd|rd|th)?|([a-z]{1,3})[a-z]*"));

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).expect("a valid pattern")
}

/// A sentence without its date, and that date, where it tells of what was so then.
/// In "the launch is on 3 May" or "we moved it to 3 May" the date is itself what is claimed.
pub(super) fn split_date(sentence: &str) -> Option<(String, String)> {
    let dates: Vec<_> = DATE.captures_iter(sentence).collect();
    let present = NOT_PAST.find(sentence);
    let is_past = present.is_none() && (PAST.is_match(sentence) || has_regular_past(sentence));
    let end = dates.last()?.get(0)?.end();
    let names_subject = present.is_some_and(|verb| end <= verb.start());
    let is_span = dates.len() == 2
        && dates[0].get(1).is_some_and(|word| word.as_str() == "from")
        && !sentence.contains("moved");
    let is_value = dates.iter().any(|date| date.get(1).is_some()) && !names_subject && !is_span;
    if is_value || ONCE.is_match(sentence) || !(is_past || names_subject) {
        return None;
    }
    let parts = dates.iter().flat_map(|date| DATE_PART.captures_iter(&date[2]));
    let mut parts: Vec<String> =
        parts.filter_map(|it| Some(it.get(1).or(it.get(2))?.as_str().to_lowercase())).collect();
    // "3 May" is "May 3". The order of numbers counts.
    parts.sort_by_key(|part| part.starts_with(char::is_numeric));
    Some((DATE.replace_all(sentence, "").into_owned(), parts.join(" ")))
}

fn has_regular_past(sentence: &str) -> bool {
    ENDS_IN_ED.captures_iter(sentence).any(|found| match found.get(1) {
        Some(before) => {
            !is_in("the a an our my your their each every", &before.as_str().to_lowercase())
                && found[2].starts_with(char::is_lowercase)
        }
        // In "Ahmed starts" it is a name.
        None => found.get(3).is_none(),
    })
}
