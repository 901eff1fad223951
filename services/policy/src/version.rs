//! The released versions of the policy. A stored decision replays under the one that made it.

/// There is a new one whenever the same facts and rules would be decided otherwise, and
/// whenever a rule would see other commands, paths or effects in the same arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    V1 = 1,
    /// A tool is destructive unless its hints or its name plainly say less, and a tool above the
    /// caller's class is refused before anything else is said of it.
    V2 = 2,
    /// Rules with conditions, a published policy, and suspensions.
    V3 = 3,
}

impl Version {
    pub const CURRENT: Self = Self::V3;

    /// As it is recorded with the rules.
    pub fn number(self) -> u32 {
        self as u32
    }

    /// None for a version that is newer than this code.
    pub fn of(number: u32) -> Option<Self> {
        [Self::V1, Self::V2, Self::V3].into_iter().find(|version| version.number() == number)
    }
}
