//! Why the model cannot be used.

/// Why search goes by words alone.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    #[error("the search model {0} is still being fetched or loaded")]
    Loading(String),
    #[error("the search model {name} cannot be used: {cause}")]
    Failed { name: String, cause: String },
}

impl ModelError {
    pub(crate) fn failed(name: &str, cause: &anyhow::Error) -> Self {
        // The errors between the two repeat the last, and candle's may end in a backtrace.
        let what = cause.to_string();
        let why = cause.root_cause().to_string();
        let cause = if what.ends_with(&why) { what } else { format!("{what}: {why}") };
        Self::Failed { name: name.into(), cause: cause.lines().next().unwrap_or_default().into() }
    }
}
