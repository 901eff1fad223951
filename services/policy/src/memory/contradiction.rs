//! Plain contradictions in English: the same statement negated, or with another value. It favours
//! precision: values conflict only where the wording allows but one.

use super::sentence::{Sentence, Word, is_in, sentences};

/// Longer texts tell a story, and make no plain claim.
const MAX_SENTENCES: usize = 3;
const MAX_WORDS: usize = 24;

/// A sentence about one of these may be about something else each time.
const VAGUE_SUBJECTS: &str =
    "it that this there they those he she you here what such so and but yeah wow oh";
/// Verbs, with any preposition, whose object is one thing.
const SINGLE_VERBS: &[&str] = &[
    "live in",
    "live at",
    "live on",
    "live to",
    "work at",
    "work for",
    "work as",
    "work from",
    "born in",
    "born on",
    "married to",
    "report to",
    "run on",
    "hosted on",
    "hosted in",
    "hosted at",
    "written in",
    "built with",
    "built on",
    "deployed to",
    "deployed on",
    "deployed in",
    "deploy to",
    "stored in",
    "scheduled for",
    "owned by",
    "led by",
    "managed by",
    "maintained by",
    "assigned to",
    "licensed under",
    "released under",
    "headquartered in",
    "set to",
    "default to",
    "grew up",
    "go by",
    "is from",
    "is due",
    "is named",
    "is called",
    "named",
    "called",
    "drive",
    "study at",
    "major in",
    "belong to",
    "employed by",
    "employed at",
    "kept in",
    "go to",
];
/// Nouns of which a subject has one.
const SINGLE_NOUNS: &str = "name nickname surname favorite default primary main current age birthday address email \
    phone number manager boss lead owner employer title role job timezone zone deadline date time budget limit \
    version port url domain branch database language editor ide framework provider region currency status color \
    colour size type wife husband spouse partner doctor dentist hometown city country capital ceo cto pronoun \
    license licence format priority location office theme shell model codename contact username handle";
/// Verbs that can hold of many things at once.
const PLURAL_VERBS: &str = "like know speak visit visited went met bought saw ran read watched support play can want tried";
/// Words after which a value stands.
const VALUE_CUES: &str = "is have at on in to of every each for by from after until within use prefer cost take run \
    start end expire weigh earn get pay need required must hold keep last target work meet drink write";

/// Each line's members exclude each other.
const CHOICES: &[&str] = &[
    "monday tuesday wednesday thursday friday saturday sunday weekday weekend",
    "january february march april may june july august september october november december",
    "hourly daily nightly weekly biweekly monthly quarterly yearly annually",
    "morn afternoon even night",
    "red orange yellow green blue purple pink brown black white grey gray",
    "dark light",
    "tab space",
    "left-handed right-handed",
    "window aisle",
    "metric imperial",
    "celsius fahrenheit",
    "remote remotely onsite on-site hybrid",
    "full-time part-time",
    "vegan vegetarian pescatarian",
    "short brief concise terse long detailed verbose",
    "formal casual informal",
    "high medium low",
    "before after",
    "postgre postgresql mysql sqlite mongodb mariadb dynamodb oracle",
    "aws gcp azure heroku",
    "npm yarn pnpm bun",
    "maco mac linux ubuntu",
    "vim neovim emac vscode",
    "react vue angular svelte",
    "iphone android",
];
const NUMBER_WORDS: &str = "one two three four five six seven eight nine ten eleven twelve twenty thirty once twice noon midnight";

#[derive(Debug, PartialEq)]
struct Claim {
    topic: String,
    value: Vec<String>,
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
        let covers = |a: &Claim, b: &Claim| b.value.iter().all(|word| a.value.contains(word));
        self.0
            .iter()
            .any(|a| other.0.iter().any(|b| a.topic == b.topic && !covers(a, b) && !covers(b, a)))
    }
}

fn claims(sentence: &Sentence) -> Vec<Claim> {
    let words = &sentence.words[..];
    let mut claims = vec![claim("whether", words, vec![sentence.negated.to_string()])];
    if !sentence.negated {
        claims.extend(
            [
                by_choice(words),
                by_verb(words),
                by_attribute(words),
                by_purpose(words),
                by_ranking(words),
            ]
            .into_iter()
            .flatten(),
        );
    }
    claims
}

fn claim<'a>(kind: &str, topic: impl IntoIterator<Item = &'a Word>, value: Vec<String>) -> Claim {
    Claim {
        topic: topic.into_iter().fold(kind.to_owned(), |topic, word| topic + " " + &word.text),
        value,
    }
}

fn texts(words: &[Word]) -> Vec<String> {
    words.iter().map(|word| word.text.clone()).collect()
}

fn position(words: &[Word], list: &str) -> Option<usize> {
    words.iter().position(|word| is_in(list, &word.text))
}

/// The same words but for a number, a day or another of a closed set: "the standup is at 9".
fn by_choice(words: &[Word]) -> Option<Claim> {
    let cue = position(&words[1..], VALUE_CUES)? + 1;
    if position(words, PLURAL_VERBS).is_some() {
        return None;
    }
    let (mut shape, mut value) = (texts(words), Vec::new());
    for at in cue + 1..words.len() {
        let (word, before) = (&words[at].text, &words[at - 1].text);
        let is_number =
            word.trim_start_matches(['v', 'q']).starts_with(|char: char| char.is_ascii_digit())
                || is_in(NUMBER_WORDS, word);
        // In "is about topic 3" the number names a thing, and is no amount.
        let is_amount = is_in(VALUE_CUES, before)
            || is_in("port version about around size", before)
            || words[at - 1].is_name
            || words.get(at + 1).is_some_and(|next| !is_in(VALUE_CUES, &next.text));
        let set = CHOICES
            .iter()
            .position(|set| is_in(set, word))
            .or((is_number && is_amount).then_some(CHOICES.len()));
        if let Some(set) = set {
            shape[at] = format!("<{set}>");
            value.push(format!("{}:{word}", value.len()));
        }
    }
    (!value.is_empty()).then(|| Claim { topic: format!("choice {}", shape.join(" ")), value })
}

/// "Sam lives in Oslo".
fn by_verb(words: &[Word]) -> Option<Claim> {
    let found = (1..words.len()).find_map(|at| {
        let fits = |verb: &&&str| {
            verb.split(' ')
                .enumerate()
                .all(|(step, part)| words.get(at + step).is_some_and(|word| word.text == part))
        };
        SINGLE_VERBS.iter().find(fits).map(|verb| (at, *verb))
    });
    let (at, verb) = found?;
    let rest = &words[at + verb.split(' ').count()..];
    // What follows the value narrows the claim, as in "works from home on Fridays".
    let (value, occasion) = rest.split_at(
        position(rest, "on during when every for").filter(|at| *at > 0).unwrap_or(rest.len()),
    );
    let meaning = match verb {
        "live to" | "live at" => "live in",
        "work for" | "employed by" | "employed at" => "work at",
        "go to" if !value.iter().any(|word| word.is_name) => return None,
        other => other,
    };
    let subject = words[..at].iter().filter(|word| word.text != "is");
    (!value.is_empty() && position(&words[..at], PLURAL_VERBS).is_none())
        .then(|| claim(meaning, subject.chain(occasion), texts(value)))
}

/// "My manager is Priya", and "Priya is my manager".
fn by_attribute(words: &[Word]) -> Option<Claim> {
    let at = position(words, "is")?;
    let (left, right) = (&words[..at], &words[at + 1..]);
    let is_single = |side: &[Word]| {
        side.last().is_some_and(|noun| is_in(SINGLE_NOUNS, &noun.text))
            || position(side, "favorite default primary").is_some()
            || position(side, "of for")
                .is_some_and(|of| of > 0 && is_in(SINGLE_NOUNS, &side[of - 1].text))
    };
    let is_value = |side: &[Word]| {
        side.len() <= 2 && side.iter().any(|word| word.is_name)
            || !side.is_empty() && side.iter().all(|word| word.is_name)
    };
    let is_chosen =
        position(left, "favorite default primary name color colour status title role job address")
            .is_some();
    if is_single(left) && !right.is_empty() && (is_value(right) || is_chosen && right.len() <= 5) {
        Some(claim("is", left, texts(right)))
    } else if is_single(right)
        && right.len() >= 2
        && (1..=2).contains(&left.len())
        && position(left, "i we").is_none()
    {
        Some(claim("is", right, texts(left)))
    } else if left.len() >= 2
        && right.iter().all(|word| word.is_name)
        && !right.is_empty()
        && position(left, "friend colleague hobby").is_none()
    {
        Some(claim("is", left, texts(right)))
    } else {
        None
    }
}

/// "We use Jest for testing".
fn by_purpose(words: &[Word]) -> Option<Claim> {
    let verb = position(words, "use prefer chose")?;
    let purpose = verb + position(&words[verb..], "for as")?;
    (purpose > verb + 1).then(|| {
        claim(
            "for",
            words[..=verb].iter().chain(&words[purpose + 1..]),
            texts(&words[verb + 1..purpose]),
        )
    })
}

/// "I prefer tea to coffee".
fn by_ranking(words: &[Word]) -> Option<Claim> {
    let verb = position(words, "prefer")?;
    let over = verb + position(&words[verb..], "over to than")?;
    let (winner, loser) = (&words[verb + 1..over], &words[over + 1..]);
    let mut both: Vec<&Word> = winner.iter().chain(loser).collect();
    both.sort_by_key(|word| &word.text);
    both.dedup_by_key(|word| &word.text);
    (!winner.is_empty())
        .then(|| claim("over", words[..verb].iter().chain(both), texts(&winner[..1])))
}
