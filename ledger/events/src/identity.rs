//! Who acts, what they were granted, and the `key.*` kinds.

use crate::run::Team;
use serde::{Deserialize, Serialize};

use crate::call::Class;
use crate::time::{self, InvalidTime};
use crate::{Facts, Id};

words! {
    pub enum Role { Agent, Publisher, Gateway, Viewer, Auditor, Reviewer, Admin }
}

words! {
    /// What a caller may do with memory, from least to most.
    #[derive(Default)]
    pub enum Profile {
        ReadOnlyAgent,
        MemoryProposalAgent,
        ProjectScopedAgent,
        #[default]
        TrustedLocalAgent,
        AdminAgent,
    }
}

/// A role and its scopes. An empty list sets no limit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub role: Role,
    pub profile: Profile,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<Id>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub projects: Vec<Id>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub organizations: Vec<Id>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub servers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_class: Option<Class>,
    /// Whether a person sits behind the caller's client, so that its answer to a question counts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ask_user: bool,
}

impl Grant {
    /// Whose runs the holder's calls belong to.
    pub fn team(&self) -> Team {
        Team::new(&self.projects, &self.organizations)
    }

    /// The role with its usual memory profile, and no scopes.
    pub fn of(role: Role) -> Self {
        let profile = match role {
            Role::Admin | Role::Reviewer => Profile::AdminAgent,
            Role::Agent | Role::Gateway => Profile::TrustedLocalAgent,
            Role::Publisher | Role::Viewer | Role::Auditor => Profile::ReadOnlyAgent,
        };
        Self {
            role,
            profile,
            user: None,
            projects: Vec::new(),
            organizations: Vec::new(),
            servers: Vec::new(),
            max_class: None,
            ask_user: false,
        }
    }
}

/// An authenticated caller. It comes from the connection, never from a tool's arguments.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Principal {
    /// The actor of its events: a [key's](KeyCreated::principal), `owner`, `agent:<name>` or `oauth:<subject>`.
    pub name: String,
    pub grant: Grant,
}

impl Principal {
    /// The actor of what the node appends unasked.
    pub const NODE: &str = "node";
    /// In front of a token's subject.
    pub const TOKEN_PREFIX: &str = "oauth:";
    pub const OWNER: &str = "owner";
    const MAX_PLAIN_SUBJECT_BYTES: usize = 80;
    const AGENT_PREFIX: &str = "agent:";
    const INGEST_PREFIX: &str = "nats:";
    /// Between a key's name and its number. No name has it.
    const NUMBER_MARK: char = '#';

    /// Whoever can open the data directory's socket.
    pub fn owner() -> Self {
        Self { name: Self::OWNER.into(), grant: Grant::of(Role::Admin) }
    }

    /// An agent that the owner launched with `deedlog mcp`.
    pub fn local_agent(name: &Id, grant: Grant) -> Self {
        Self { name: format!("{}{name}", Self::AGENT_PREFIX), grant }
    }

    /// The holder of an OAuth token, who is a user of their own: they share no memory with another.
    pub fn token_holder(name: Id, grant: Grant) -> Self {
        Self { name: name.to_string(), grant: Grant { user: Some(name), ..grant } }
    }

    /// A subject is any text, and a name is an id. One that does not fit keeps what does, and a hash.
    pub fn name_of_subject(subject: &str) -> Id {
        let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || "._:-".contains(*letter);
        let fit = |letter| if is_plain(&letter) { letter } else { '_' };
        let plain: String = subject.chars().take(Self::MAX_PLAIN_SUBJECT_BYTES).map(fit).collect();
        let name = match plain == subject {
            true => plain,
            false => format!("{plain}/{}", &blake3::hash(subject.as_bytes()).to_hex()[..32]),
        };
        format!("{}{name}", Self::TOKEN_PREFIX).try_into().expect("it is short, and plain")
    }

    /// The holder that `oauth:SUB` names, as the record or as the issuer spells the subject.
    pub fn holder_named(text: &str) -> Option<Id> {
        let subject = text.strip_prefix(Self::TOKEN_PREFIX).filter(|it| !it.is_empty())?;
        let is_hash = |end: &str| end.len() == 32 && end.bytes().all(|it| it.is_ascii_hexdigit());
        let was_fitted =
            |start: &str| start.contains('_') || start.len() == Self::MAX_PLAIN_SUBJECT_BYTES;
        let as_recorded =
            subject.split_once('/').filter(|(start, end)| was_fitted(start) && is_hash(end));
        as_recorded.and_then(|_| text.parse().ok()).or_else(|| Some(Self::name_of_subject(subject)))
    }

    pub fn is_token_holder(&self) -> bool {
        self.name.starts_with(Self::TOKEN_PREFIX)
    }

    pub fn is_local_agent(&self) -> bool {
        self.name.starts_with(Self::AGENT_PREFIX)
    }

    /// The name that activity and memory show.
    pub fn agent(&self) -> &str {
        Self::agent_of(&self.name)
    }

    /// As [`Self::agent`], for a principal of which only the name is known.
    pub fn agent_of(principal: &str) -> &str {
        principal.strip_prefix(Self::AGENT_PREFIX).unwrap_or(Self::key_name(principal))
    }

    /// The principal of a name's second or later key, such as `bot#2`.
    pub fn of_later_key(name: &Id, number: usize) -> String {
        format!("{name}{}{number}", Self::NUMBER_MARK)
    }

    /// The name of the key that acts as `principal`.
    pub fn key_name(principal: &str) -> &str {
        principal.split_once(Self::NUMBER_MARK).map_or(principal, |(name, _)| name)
    }

    /// Whether a key of this name could be mistaken for an actor who has no key.
    pub fn is_reserved(name: &Id) -> bool {
        [Self::NODE, Self::OWNER].contains(&name.as_str())
            || [Self::AGENT_PREFIX, Self::TOKEN_PREFIX, Self::INGEST_PREFIX]
                .iter()
                .any(|prefix| name.as_str().starts_with(prefix))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KeyCreated {
    pub name: Id,
    /// BLAKE3 of the key, in hex. The key is 256 random bits, so this confirms no guess.
    pub key_hash: String,
    pub grant: Grant,
    /// From this time on it opens nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<i64>,
    /// Absent where it acts under its name, as a name's first key does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub principal: Option<String>,
}

impl KeyCreated {
    /// Stands for a token's holder among the keys, once that is revoked. No secret has its hash.
    pub fn of_holder(name: &Id) -> Self {
        let grant = Principal::token_holder(name.clone(), Grant::of(Role::Agent)).grant;
        Self {
            name: name.clone(),
            key_hash: name.to_string(),
            grant,
            expires_at: None,
            principal: None,
        }
    }

    /// Who it acts as. A later key of the same name is someone else.
    pub fn principal(&self) -> &str {
        self.principal.as_deref().unwrap_or(self.name.as_str())
    }
}

/// In front of a key's name, in the stream of its entries.
pub const KEY_STREAMS: &str = "key/";

pub fn key_stream(name: &str) -> String {
    format!("{KEY_STREAMS}{name}")
}

/// Reads RFC 3339, a date (its start, in UTC) or a length of time (so long from now).
pub fn parse_expiry(text: &str) -> Result<i64, InvalidTime> {
    let Ok(length) = text.trim().parse::<jiff::Span>() else { return time::parse(text) };
    let end = time::now().and_then(|now| now.checked_add(length));
    end.map(|end| end.timestamp().as_microsecond()).map_err(|_| InvalidTime)
}

impl Facts for KeyCreated {
    const KIND: &'static str = "key.created";
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KeyRevoked {
    pub name: Id,
}

impl Facts for KeyRevoked {
    const KIND: &'static str = "key.revoked";
}

/// Ends the revocation of a token's holder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HolderReadmitted {
    pub name: Id,
}

impl Facts for HolderReadmitted {
    const KIND: &'static str = "key.readmitted";
}

words! {
    /// Why a sign-in failed.
    pub enum Refusal { UnknownKey, RevokedKey, ExpiredKey, SuspendedKey, InvalidToken, ExpiredToken }
}

/// Requests that were refused for one reason, since the last such entry. Nothing that they sent is kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignInsFailed {
    pub reason: Refusal,
    /// Of a revoked, expired or suspended key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Id>,
    pub count: u64,
}

impl SignInsFailed {
    pub const STREAM: &str = "ledger/sign-ins";
}

impl Facts for SignInsFailed {
    const KIND: &'static str = "key.sign_ins_failed";
}
