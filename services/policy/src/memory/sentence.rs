//! An English sentence, reduced to the words that carry its claim, and whether it is negated.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::dates::split_date;
use super::wording::usual_forms;

/// Words that change no claim.
const FILLERS: &str = "a an the do does did now currently actually still anymore longer really always also very \
    usually normally typically generally just all any ever definitely these days nowadays will would shall \
    be been being strongly instead today yet anything mostly its their his her some";
const NUMBERS: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
    sixteen seventeen eighteen nineteen twenty";
const NEGATIONS: &str = "not never no nor neither without";

/// Each line is a word, and the words that mean the same. After `!`, those that mean its opposite.
const MEANINGS: &str = "\
    is am are was were
    have has had
    own owns
    i me my mine myself user
    we us our ours
    like likes love loves enjoy enjoys adore adores ! dislike dislikes hate hates detest detests
    live lives living reside resides based located
    moved moves relocated changed switched rescheduled postponed pushed shifted renamed increased raised reduced lowered
    must should ought
    can may able ! unable
    use uses using ! avoid avoids
    favorite favourite preferred
    enabled enable ! disabled disable
    allowed allow allows permitted ! forbidden prohibited banned disallowed
    required require requires mandatory need needs ! optional
    open ! closed
    public ! private
    active ! inactive
    available ! unavailable
    supported support supports ! unsupported
    approved ! rejected
    married ! single unmarried divorced
    true ! false
    accept accepts ! refuse refuses reject rejects
    trust trusts ! distrust distrusts
    agree agrees ! disagree disagrees
    possible ! impossible
    compatible ! incompatible
    employed ! unemployed
    locked ! unlocked
    visible ! hidden
    online ! offline
    paid ! unpaid
    encrypted ! unencrypted
    pass passes passing ! fail fails failing
    complete completed finished done ! incomplete unfinished
    safe ! unsafe
    include includes included ! exclude excludes excluded";

static MEANING: LazyLock<HashMap<&str, (&str, bool)>> = LazyLock::new(|| {
    let mut meanings = HashMap::new();
    for line in MEANINGS.lines() {
        let (same, opposite) = line.split_once('!').unwrap_or((line, ""));
        let head = same.split_whitespace().next().unwrap_or_default();
        meanings.extend(same.split_whitespace().map(|word| (word, (head, false))));
        meanings.extend(opposite.split_whitespace().map(|word| (word, (head, true))));
    }
    meanings
});

pub(super) fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

#[derive(Debug, Clone)]
pub(super) struct Word {
    pub(super) text: String,
    /// Capitalised inside the sentence, or holding a digit or a sign: a name, and not a description.
    pub(super) is_name: bool,
}

#[derive(Debug)]
pub(super) struct Sentence {
    pub(super) words: Vec<Word>,
    pub(super) negated: bool,
    /// Of an event. It is not among the words.
    pub(super) date: Option<String>,
}

/// The statements of a text. Questions are none.
pub(super) fn sentences(text: &str) -> Vec<Sentence> {
    let text = usual_forms(text).replace('\n', " . ").replace("a.m.", "am").replace("p.m.", "pm");
    let tokens: Vec<&str> = text.split_whitespace().collect();
    let ends = |token: &&str| {
        token.ends_with(['.', '!', '?', ';']) && !is_in("Dr. Mr. Mrs. Ms. St.", token)
    };
    let statements =
        tokens.split_inclusive(ends).filter(|tokens| !tokens[tokens.len() - 1].ends_with('?'));
    statements.map(read).filter(|sentence| !sentence.words.is_empty()).collect()
}

fn read(tokens: &[&str]) -> Sentence {
    let whole = tokens.join(" ");
    let (rest, date) = split_date(&whole).unzip();
    let mut sentence = Sentence { words: Vec::new(), negated: false, date };
    for (at, token) in rest.unwrap_or(whole).split_whitespace().enumerate() {
        let token =
            token.trim_matches(|char: char| !char.is_alphanumeric() && !"+#".contains(char));
        let is_name = at > 0 && token != "I" && token.starts_with(char::is_uppercase)
            || token.contains(|char: char| char.is_ascii_digit() || "@/._".contains(char));
        for word in expand(&token.to_lowercase()) {
            let follows_number = sentence
                .words
                .last()
                .is_some_and(|last| last.text.starts_with(|char: char| char.is_ascii_digit()));
            if follows_number && is_in("am pm", word) {
                sentence.words.last_mut().into_iter().for_each(|time| time.text += word);
            } else if let Some(number) = NUMBERS.split(' ').position(|number| number == word) {
                sentence.words.push(Word { text: number.to_string(), is_name: true });
            } else if is_name && word == "may" {
                sentence.words.push(Word { text: word.into(), is_name });
            } else if is_in(NEGATIONS, word) || is_in("stopped quit nobody nothing none", word) {
                sentence.negated = !sentence.negated;
            } else if !word.is_empty() && !is_in(FILLERS, word) {
                let (text, opposite) = MEANING.get(word).map_or_else(
                    || (stem(word), false),
                    |(head, opposite)| (head.to_string(), *opposite),
                );
                sentence.negated ^= opposite;
                sentence.words.push(Word { text, is_name });
            }
        }
    }
    // "Is using" and "uses" say the same.
    sentence.words.dedup_by(|word, before| {
        let is_auxiliary = before.text == "is" && is_in("use live work run", &word.text);
        if is_auxiliary {
            before.text = std::mem::take(&mut word.text);
        }
        is_auxiliary
    });
    sentence
}

fn expand(word: &str) -> [&str; 2] {
    match (word, word.rsplit_once('\'')) {
        ("can't" | "cannot", _) => ["can", "not"],
        ("won't", _) => ["will", "not"],
        (_, Some((head, "t"))) => [head.strip_suffix('n').unwrap_or(head), "not"],
        (_, Some((head, "m" | "re"))) => [head, "is"],
        (_, Some((head, "s"))) if is_in("it that there he she what", head) => [head, "is"],
        (_, Some((head, "ve"))) => [head, "have"],
        (_, Some((head, "s" | "ll" | "d"))) => [head, ""],
        _ => [word, ""],
    }
}

/// Enough to match a verb's forms, and a plural to its singular.
fn stem(word: &str) -> String {
    let cut = |ending| {
        word.strip_suffix(ending)
            .filter(|stem| stem.len() >= 3 && stem.chars().all(char::is_alphabetic))
    };
    match word {
        "goes" => "go".into(),
        "running" => "run".into(),
        _ if word.ends_with("ss") || word.ends_with("us") || word.ends_with("is") => word.into(),
        _ => (cut("ies").map(|stem| format!("{stem}y")))
            .or_else(|| {
                cut("es")
                    .filter(|stem| ["ch", "sh", "x", "ss"].iter().any(|end| stem.ends_with(end)))
                    .map(str::to_owned)
            })
            .or_else(|| cut("ings").or(cut("ing")).or(cut("s")).map(str::to_owned))
            .unwrap_or_else(|| word.into()),
    }
}
