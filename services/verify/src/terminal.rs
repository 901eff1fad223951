//! Printing text that others wrote, so that it never steers the terminal.

use std::fmt::Display;
use std::io::{self, Write};

/// Prints to standard output. In JSON the escapes that this adds mean the same.
pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{}", escape(&text.to_string(), &['\n', '\t']))
}

/// Prints to standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr().lock(), "{}", escape(&text.to_string(), &['\n', '\t']));
}

/// Spells out control characters, and those that reorder text.
pub fn escape(text: &str, kept: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for char in text.chars() {
        match char {
            _ if kept.contains(&char) => escaped.push(char),
            '\n' => escaped += "\\n",
            '\0'..='\x1f'
            | '\x7f'..='\u{9f}'
            | '\u{202a}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}' => {
                escaped += &format!("\\u{:04x}", u32::from(char));
            }
            _ => escaped.push(char),
        }
    }
    escaped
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
