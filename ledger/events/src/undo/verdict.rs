//! What an undo can do about one step, and why not.

words! {
    /// Why a step cannot be taken back.
    pub enum Obstacle {
        NoInverse,
        NoSnapshot,
        OutcomeUnknown,
        Erased,
        Masked,
        NotText,
        StateUnknown,
        ChangedSince,
        OtherServer,
        NotPermitted,
        OtherMachine,
        Damaged,
        MovedIn,
        ThroughLink,
    }
}

impl Obstacle {
    /// For a person, where there is nothing more exact to say.
    pub fn describe(self) -> &'static str {
        match self {
            Self::NoInverse => "this tool had no undo recipe when it was called",
            Self::NoSnapshot => "there is no earlier state to go back to",
            Self::OutcomeUnknown => "it is not known whether the call took effect",
            Self::Erased => "the content that an undo needs was erased",
            Self::Masked => "a secret was masked in the record, and a mask is never written back",
            Self::NotText => "the snapshot was not valid text, so writing it back would damage it",
            Self::StateUnknown => "the state could not be read, so newer work could be overwritten",
            Self::ChangedSince => "it has been changed since, and is left alone",
            Self::OtherServer => {
                "this config lacks the server that was called; give the agent's with --config"
            }
            Self::NotPermitted => "this caller may not change it",
            Self::OtherMachine => "its files are in another store; undo it on the agent's machine",
            Self::Damaged => "its copy in the store is damaged, and is never written back",
            Self::MovedIn => {
                "it was moved here from outside the snapshot, so this may be its only copy"
            }
            Self::ThroughLink => {
                "a folder above it has become a link or a file, so it is left alone"
            }
        }
    }
}

words! {
    pub enum StepStatus {
        Ready,
        Undone,
        /// Its undo was taken back.
        Redone,
        /// Its compensating call needs approval.
        Held,
        /// A newer step that is held must go first.
        Waiting,
        /// Its compensating call was refused, or failed. Another undo tries again.
        Failed,
        Blocked,
        /// The call failed, so there is nothing to undo.
        Skipped,
    }
}

#[derive(Clone)]
pub struct Verdict {
    pub status: StepStatus,
    pub obstacle: Option<Obstacle>,
    /// What would be done, or why it cannot be.
    pub message: String,
}

impl Verdict {
    pub fn new(status: StepStatus, message: impl Into<String>) -> Self {
        Self { status, obstacle: None, message: message.into() }
    }

    pub fn ready(message: String) -> Self {
        Self::new(StepStatus::Ready, message)
    }

    pub fn undone() -> Self {
        Self::new(StepStatus::Undone, "it was taken back")
    }

    pub fn redone() -> Self {
        Self::new(StepStatus::Redone, "its undo was taken back")
    }

    pub fn skipped(message: &str) -> Self {
        Self::new(StepStatus::Skipped, message)
    }

    pub fn blocked(obstacle: Obstacle, message: impl Into<String>) -> Self {
        Self { obstacle: Some(obstacle), ..Self::new(StepStatus::Blocked, message) }
    }
}

impl From<Obstacle> for Verdict {
    fn from(obstacle: Obstacle) -> Self {
        Self::blocked(obstacle, obstacle.describe())
    }
}
