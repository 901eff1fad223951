//! Plain contradictions in English: the same statement negated, or with another value. It favours
//! precision: values conflict only where the wording allows but one.

use super::lexicon::*;
use super::sentence::{Sentence, Word, is_in, sentences};

/// Longer texts tell a story, and make no plain claim.
const MAX_SENTENCES: usize = 3;
const MAX_WORDS: usize = 24;

#[derive(Debug)]
struct Claim {
    topic: String,
    value: Vec<String>,
    /// What narrows it, as in "on Fridays". Claims for different occasions do not conflict.
    occasion: Vec<String>,
}

/// What a text claims. Two texts can contradict each other only where they share a topic.
#[derive(Debug)]
pub struct Statements(Vec<Claim>);

pub fn contradicts(a: &str, b: &str) -> bool {
    Statements::of(a).contradict(&Statements::of(b))
}

impl Statements {
    pub fn of(text: &str) -> Self {
        let sentences = if text.len() <= 1000 { sentences(text) } else { Vec::new() };
        let is_plain = |sentence: &&Sentence| {
            sentences.len() <= MAX_SENTENCES
                && (2..=MAX_WORDS).contains(&sentence.words.len())
                && !is_in(VAGUE_SUBJECTS, &sentence.words[0].text)
        };
        Self(sentences.iter().filter(is_plain).flat_map(claims).collect())
    }

    pub fn topics(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|claim| claim.topic.as_str())
    }

    pub fn contradict(&self, other: &Self) -> bool {
        // "Berlin" and "Berlin, Germany" agree.
        let agree = |a: &[String], b: &[String]| {
            a.iter().all(|word| b.contains(word)) || b.iter().all(|word| a.contains(word))
        };
        let conflict = |a: &Claim, b: &Claim| {
            a.topic == b.topic && agree(&a.occasion, &b.occasion) && !agree(&a.value, &b.value)
        };
        self.0.iter().any(|a| other.0.iter().any(|b| conflict(a, b)))
    }
}

fn claims(sentence: &Sentence) -> Vec<Claim> {
    let words = &sentence.words[..];
    let mut claims = Vec::new();
    if gist(words).len() >= 2 {
        claims.push(claim("whether", words, vec![sentence.negated.to_string()]));
    }
    if !sentence.negated {
        let readings = [
            by_choice,
            by_name,
            by_verb,
            by_holder,
            by_attribute,
            by_purpose,
            by_ranking,
            by_preference,
        ];
        claims.extend(readings.into_iter().filter_map(|reading| reading(words)));
    }
    if let Some(date) = &sentence.date {
        claims.iter_mut().for_each(|claim| claim.topic += &format!(" @ {date}"));
    }
    claims
}

/// The words that carry meaning, cut so that a verb's forms match.
fn gist<'a>(words: impl IntoIterator<Item = &'a Word>) -> Vec<String> {
    let cut = |word: &Word| {
        word.text
            .strip_suffix("ed")
            .or(word.text.strip_suffix('e'))
            .filter(|stem| stem.len() >= 3)
            .unwrap_or(&word.text)
            .to_owned()
    };
    words.into_iter().filter(|word| !is_in(GLUE, &word.text)).map(cut).collect()
}

fn claim<'a>(kind: &str, topic: impl IntoIterator<Item = &'a Word>, value: Vec<String>) -> Claim {
    Claim { topic: format!("{kind}: {}", gist(topic).join(" ")), value, occasion: Vec::new() }
}

fn position(words: &[Word], list: &str) -> Option<usize> {
    words.iter().position(|word| is_in(list, &word.text))
}

fn holds_of_many(words: &[Word]) -> bool {
    position(words, PLURAL_WORDS).is_some()
}

/// The same words but for a number, a day or another of a closed set: "the standup is at 9".
fn by_choice(words: &[Word]) -> Option<Claim> {
    let cue = position(&words[1..], VALUE_CUES).filter(|_| !holds_of_many(words))? + 1;
    let set_of = |at: usize| {
        let word = &words[at].text;
        let before = &words[at - 1];
        let is_number =
            word.trim_start_matches(['v', 'q']).starts_with(|char: char| char.is_ascii_digit())
                || is_in(NUMBER_WORDS, word);
        // In "is about topic 3" the number names a thing, and is no amount.
        let is_amount = is_in(VALUE_CUES, &before.text)
            || is_in(MEASURES, &before.text)
            || before.is_name
            || words.get(at + 1).is_some_and(|next| !is_in(VALUE_CUES, &next.text));
        CHOICES
            .iter()
            .position(|set| is_in(set, word))
            .or((is_number && is_amount).then_some(CHOICES.len()))
    };
    let first = (cue + 1..words.len()).find(|at| set_of(*at).is_some())?;
    let set = set_of(first)?;
    // "30 minutes" is one value. A second choice of another sort, as in "at 9 on Mondays", says when.
    let (value, rest): (Vec<usize>, Vec<usize>) = (first..words.len())
        .partition(|at| set_of(*at) == Some(set) || *at == first + 1 && set_of(*at).is_some());
    let topic =
        claim(&format!("choice {set}"), &words[..first], gist(value.iter().map(|at| &words[*at])));
    Some(Claim { occasion: gist(rest.iter().map(|at| &words[*at])), ..topic })
}

/// The same words but for a name: "the offsite is held in Porto".
fn by_name(words: &[Word]) -> Option<Claim> {
    let is_proper =
        |word: &Word| word.is_name && !word.text.starts_with(|char: char| char.is_ascii_digit());
    let first = (2..words.len())
        .rev()
        .find(|at| is_proper(&words[*at]) && is_in(PLACE_CUES, &words[at - 1].text))?;
    let end = (first..words.len()).find(|at| !words[*at].is_name).unwrap_or(words.len());
    // What happened once does not exclude what happened another time.
    let is_past = position(words, "is").is_none()
        && words[1..first].iter().any(|word| word.text.ends_with("ed") && word.text != "moved");
    let is_role = words[first - 1].text == "is"
        && (first < 2 || position(words, "friend colleague member hobby").is_some());
    let topic = claim("name", &words[..first], gist(&words[first..end]));
    (!holds_of_many(words) && !is_past && !is_role && gist(&words[..first]).len() >= 2)
        .then(|| Claim { occasion: gist(&words[end..]), ..topic })
}

/// "Sam lives in Oslo".
fn by_verb(words: &[Word]) -> Option<Claim> {
    let (at, verb) = (1..words.len()).find_map(|at| {
        let fits = |verb: &&&str| {
            verb.split(' ')
                .enumerate()
                .all(|(step, part)| words.get(at + step).is_some_and(|word| word.text == part))
        };
        SINGLE_VERBS.iter().find(fits).map(|verb| (at, *verb))
    })?;
    let rest = &words[at + verb.split(' ').count()..];
    let (value, occasion) = rest.split_at(
        position(rest, "on during when every for").filter(|at| *at > 0).unwrap_or(rest.len()),
    );
    let meaning = match verb {
        "moved to" | "live at" => "live in",
        "work for" | "employed by" | "employed at" | "joined" => "work at",
        "go to" if !value.iter().any(|word| word.is_name) => return None,
        other => other,
    };
    let topic = claim(meaning, &words[..at], gist(value));
    (!value.is_empty() && !holds_of_many(&words[..at]))
        .then(|| Claim { occasion: gist(occasion), ..topic })
}

/// "The growth team owns the onboarding flow".
fn by_holder(words: &[Word]) -> Option<Claim> {
    let at = position(&words[1..], HOLDING_VERBS)? + 1;
    // Two people may each own a dog.
    let is_particular = gist(&words[at + 1..]).len() >= 2;
    is_particular.then(|| claim("holder", &words[at..], gist(&words[..at])))
}

/// "My manager is Priya", and "Priya is my manager".
fn by_attribute(words: &[Word]) -> Option<Claim> {
    let at = position(words, "is moved")?;
    let left = &words[..at];
    let right = &words[at + 1..];
    let is_single = |side: &[Word]| {
        let head = side
            [..position(side, "of for in on at").filter(|at| *at > 0).unwrap_or(side.len())]
            .last();
        head.is_some_and(|noun| is_in(SINGLE_NOUNS, &noun.text))
            || position(side, "favorite default primary").is_some()
    };
    let size = gist(right).len();
    let is_named = right.iter().any(|word| word.is_name);
    let is_chosen = position(left, CHOSEN_NOUNS).is_some();
    if is_single(left) && size > 0 && (is_named && size <= 3 || is_chosen && size <= 5) {
        Some(claim("is", left, gist(right)))
    } else if is_single(right)
        && size >= 2
        && (1..=2).contains(&left.len())
        && position(left, "i we").is_none()
    {
        Some(claim("is", right, gist(left)))
    } else {
        None
    }
}

/// "We use Jest for testing".
fn by_purpose(words: &[Word]) -> Option<Claim> {
    let verb = position(words, "use prefer chose choose")?;
    let purpose = verb + position(&words[verb..], "for as to")?;
    (purpose > verb + 1).then(|| {
        claim(
            "for",
            words[..=verb].iter().chain(&words[purpose + 1..]),
            gist(&words[verb + 1..purpose]),
        )
    })
}

/// "I prefer tea to coffee".
fn by_ranking(words: &[Word]) -> Option<Claim> {
    let verb = position(words, "prefer like")?;
    let over = verb + position(&words[verb..], "over to than")?;
    let winner = &words[verb + 1..over];
    let loser = &words[over + 1..];
    let mut both: Vec<&Word> = winner.iter().chain(loser).collect();
    both.sort_by_key(|word| &word.text);
    both.dedup_by_key(|word| &word.text);
    (!winner.is_empty())
        .then(|| claim("over", words[..verb].iter().chain(both), gist(&winner[..1])))
}

/// "I prefer oat milk": of one sort of thing, one kind is preferred.
fn by_preference(words: &[Word]) -> Option<Claim> {
    let verb = position(words, "prefer")?;
    let by = (verb + 2..words.len() - 1).rfind(|at| is_in("by via in as", &words[*at].text));
    match (by, &words[verb + 1..]) {
        (Some(by), _) => Some(claim("prefer by", &words[..by], gist(&words[by + 1..]))),
        (None, [kind, sort]) => {
            Some(claim("prefer", words[..verb].iter().chain([sort]), gist([kind])))
        }
        _ => None,
    }
}
