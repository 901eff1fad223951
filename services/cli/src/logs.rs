//! The log on standard error. Only deedlog's own lines reach it, at any level: libraries log
//! requests, headers and errors whole, and those hold content and keys.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::OnceLock;

use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

use crate::exit::{Exit, Outcome};
use crate::output;

/// Set where each line is JSON.
static JSON: OnceLock<()> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

/// `usual` is the filter where `DEEDLOG_LOG` sets none.
pub(crate) fn begin(format: Format, usual: &str) -> Outcome {
    let asked = std::env::var("DEEDLOG_LOG").ok().filter(|filter| !filter.is_empty());
    // No filter hides why a command failed.
    let filter = format!("{},{}=warn", asked.as_deref().unwrap_or(usual), module_path!());
    let filter = EnvFilter::try_new(filter).map_err(|error| {
        Exit::usage(format!("DEEDLOG_LOG must be a level or a filter: {error}"))
    })?;
    let own = filter_fn(|line| line.target().starts_with("deedlog"));
    let registry = tracing_subscriber::registry().with(filter).with(own);
    let lines = fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    if format == Format::Json {
        JSON.get_or_init(|| ());
        registry.with(lines.json().flatten_event(true)).init();
    } else {
        let coloured = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        registry.with(lines.with_ansi(coloured).with_target(false)).init();
    }
    Ok(())
}

pub(crate) fn warning(message: &str) {
    match JSON.get() {
        Some(()) => tracing::warn!("{message}"),
        None => output::note(format!("warning: {message}")),
    }
}

fn error(message: &str) {
    match JSON.get() {
        Some(()) => tracing::error!("{message}"),
        None => output::note(format!("error: {message}")),
    }
}

/// Says why a command failed, if it did, and gives its status.
pub(crate) fn report(outcome: Outcome) -> ExitCode {
    let Err(Exit { status, message }) = outcome else { return ExitCode::SUCCESS };
    if let Some(message) = message {
        error(&message);
    }
    status.into()
}
