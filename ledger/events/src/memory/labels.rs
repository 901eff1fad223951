//! The words that memories are labelled with, and the spellings that are forgiven.

use std::str::FromStr;

use super::Source;
use crate::UnknownWord;

pub trait Label: FromStr<Err = UnknownWord> + Copy + 'static {
    /// Words that are taken for another.
    const NEAR_MISSES: &[(&str, Self)] = &[];

    /// Forgives case, spaces and hyphens. The flag says whether it was a near miss.
    fn read(text: &str) -> Result<(Self, bool), UnknownWord> {
        let word = Self::normalise(text);
        let near = Self::NEAR_MISSES
            .iter()
            .find(|(miss, _)| *miss == word)
            .map(|(_, label)| (*label, true));
        near.map_or_else(|| word.parse().map(|label| (label, false)), Ok)
    }

    fn normalise(text: &str) -> String {
        text.trim().to_lowercase().replace([' ', '-'], "_")
    }
}

words! {
    #[derive(Default)]
    pub enum MemoryType {
        Preference, IdentityFact, RelationshipFact, ProjectFact, Decision, Commitment, Routine, Constraint,
        WorkingStyle, Episode, #[default] Semantic, Procedure, ProjectState, Belief, Thesis, Person, Relationship,
        OpenLoop, Value, Pattern, Contradiction, Question, Answer, ArtifactSummary, AgentRun, System,
    }
}

impl Label for MemoryType {
    const NEAR_MISSES: &[(&str, Self)] =
        &[("quote", Self::Semantic), ("fact", Self::Semantic), ("note", Self::Semantic)];
}

words! {
    #[derive(Default)]
    pub enum Domain {
        Professional, Personal, Learning, Relationship, Project, AgentRun, System, #[default] Unknown,
        Family, Health, Spiritual, Legal, Financial,
    }
}

impl Domain {
    pub fn is_restricted(self) -> bool {
        self >= Self::Family
    }
}

impl Label for Domain {
    const NEAR_MISSES: &[(&str, Self)] = &[
        ("quote", Self::Learning),
        ("quotes", Self::Learning),
        ("philosophy", Self::Learning),
        ("work", Self::Professional),
        ("career", Self::Professional),
        ("finance", Self::Financial),
        ("money", Self::Financial),
        ("general", Self::Unknown),
    ];
}

words! {
    #[derive(Default)]
    pub enum Sensitivity {
        Public, Internal, #[default] Unknown, Private,
        Confidential, HighlySensitive, Sacred, Regulated,
    }
}

impl Sensitivity {
    pub fn is_sensitive(self) -> bool {
        self >= Self::Confidential
    }
}

impl Label for Sensitivity {
    const NEAR_MISSES: &[(&str, Self)] =
        &[("sensitive", Self::Confidential), ("secret", Self::HighlySensitive)];
}

words! {
    #[derive(Default)]
    pub enum SourceType {
        #[default] DirectUserInstruction, TrustedAgent, LocalConversation,
        WebPage, Email, Pdf, Docx, Csv, Research, BrowserClip, ScreenshotOcr, VoiceTranscript, GeneratedArtifact, External,
        /// Any word that is not listed.
        Other,
    }
}

impl SourceType {
    pub fn source(self) -> Source {
        match self {
            Self::DirectUserInstruction | Self::TrustedAgent | Self::LocalConversation => {
                Source::Direct
            }
            Self::Other => Source::Other,
            _ => Source::External,
        }
    }
}

impl Label for SourceType {}

words! {
    #[derive(Default)]
    pub enum OutputType { SprintSummary, ResearchSummary, CodeReview, ProjectUpdate, Decision, #[default] General }
}

impl Label for OutputType {}

impl Label for crate::identity::Profile {}
