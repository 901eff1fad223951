//! The English that contradictions are detected by. Words are as a read sentence has them: in lower
//! case, and without -s or -ing.

/// A sentence about one of these may be about something else each time.
pub(super) const VAGUE_SUBJECTS: &str =
    "it that this there they those you here what such so and but yeah wow oh";
/// Words that join others, and that two wordings of one claim may differ in.
pub(super) const GLUE: &str = "is have at on in to of for by from with as and moved set scheduled planned held every each per";
/// Words that make a claim hold of many things at once.
pub(super) const PLURAL_WORDS: &str = "like know speak visit visited went met bought saw ran read watched support play tried \
    allergic fluent interested depend access member include integrate collaborate contribute subscribe travel learn too another";
/// Words after which a value stands.
pub(super) const VALUE_CUES: &str = "is have at on in to of every each for by from after until within use prefer cost take run \
    start end expire weigh earn get pay need required must hold keep last target work meet drink write want allowed accept \
    retry indent wear charge return listen wake sleep train moved than over under";
/// Words after which a name says where, or which.
pub(super) const PLACE_CUES: &str = "is at on in to from by under through via";
/// Words after which a number is an amount.
pub(super) const MEASURES: &str = "port version about around size floor room level only";
pub(super) const NUMBER_WORDS: &str = "thirty forty fifty sixty ninety hundred once twice noon midnight first second third \
    fourth fifth sixth seventh eighth ninth tenth";

/// Verbs, with any preposition, whose object is one thing.
#[rustfmt::skip]
pub(super) const SINGLE_VERBS: &[&str] = &[
    "live in", "live at", "live on", "moved to", "work at", "work for", "work as", "work from", "work in", "joined",
    "born in", "born on", "married to", "report to", "run on", "hosted on", "hosted in", "hosted at", "written in",
    "built with", "built on", "built in", "deployed to", "deployed on", "deployed in", "deploy to", "stored in",
    "scheduled for", "owned by", "led by", "managed by", "maintained by", "assigned to", "licensed under",
    "released under", "headquartered in", "set to", "default to", "grew up", "go by", "is from", "is due", "is named",
    "is called", "named", "called", "drive", "study at", "major in", "belong to", "employed by", "employed at",
    "kept in", "go to", "commute by", "work by", "tracked in", "paid in", "billed in", "priced in", "formatted with",
    "bank with", "insured by", "graduated from", "attend", "sit on", "sit in", "code in",
];
/// Verbs whose subject is one for each object.
pub(super) const HOLDING_VERBS: &str = "own lead manage maintain head chair";

/// Nouns of which a subject has one.
pub(super) const SINGLE_NOUNS: &str = "name nickname surname favorite default primary main current age birthday address email \
    phone number manager boss lead owner employer title role job timezone zone deadline date time budget limit \
    version port url domain branch database language editor ide framework provider region currency status color \
    colour size type wife husband spouse partner doctor dentist hometown city country capital ceo cto pronoun \
    license licence format priority location office theme shell model codename contact username handle venue \
    supplier vendor landlord accountant mentor maintainer system laptop car browser plan tier method price rate \
    timeout threshold goal target day anniversary salary rent nationality profession occupation major diet style";
/// Those whose value may be any words, and not only a name.
pub(super) const CHOSEN_NOUNS: &str = "favorite default primary main name color colour status title role job address \
    branch theme format method plan tier priority profession occupation major diet style editor shell pronoun nationality";

/// Each line's members exclude each other.
#[rustfmt::skip]
pub(super) const CHOICES: &[&str] = &[
    "monday tuesday wednesday thursday friday saturday sunday weekday weekend",
    "january february march april may june july august september october november december",
    "hourly daily nightly weekly biweekly monthly quarterly yearly annually minute hour day week month quarter year \
     morn afternoon even night",
    "spring summer autumn fall winter",
    "red orange yellow green blue purple pink brown black white grey gray",
    "dark light", "tab space", "left-handed right-handed", "window aisle", "metric imperial", "celsius fahrenheit",
    "remote remotely onsite on-site hybrid in-person", "full-time part-time", "vegan vegetarian pescatarian",
    "short brief concise terse long detailed verbose", "formal casual informal", "high medium low", "before after",
    "small large", "early late", "hot cold iced", "manual manually automatic automatically", "junior senior",
    "synchronous asynchronous", "euro dollar pound eur usd gbp", "squash rebase", "north south east west",
    "postgre postgresql mysql sqlite mongodb mariadb dynamodb oracle", "aws gcp azure heroku", "npm yarn pnpm bun",
    "maco mac linux ubuntu", "vim neovim emac vscode", "react vue angular svelte", "iphone android",
    "jest vitest mocha", "maven gradle", "github gitlab bitbucket", "bash zsh fish",
];
