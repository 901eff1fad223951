//! Printing text that others wrote, so that it never steers the terminal.

use std::fmt::Display;
use std::io::{self, Write};

use deedlog_events::spell_out;

/// Prints to standard output. In JSON the escapes that this adds mean the same.
pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{}", spell_out(&text.to_string(), &['\n', '\t']))
}

/// Prints to standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr().lock(), "{}", spell_out(&text.to_string(), &['\n', '\t']));
}

/// A bar on standard error, where that is a terminal.
pub fn progress(entries: u64) -> indicatif::ProgressBar {
    let style = indicatif::ProgressStyle::with_template(
        "{wide_bar} {human_pos}/{human_len} entries, {eta} left",
    );
    indicatif::ProgressBar::new(entries)
        .with_style(style.expect("a valid template"))
        .with_finish(indicatif::ProgressFinish::AndClear)
}
