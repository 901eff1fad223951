//! The table. Each row is printed as soon as it is known, since a full run takes minutes.

use std::fmt::Display;

use crate::measure::Latencies;

pub(crate) fn heading(suite: impl Display) {
    println!("\n{suite}");
}

pub(crate) fn row(what: impl Display, figure: impl Display) {
    println!("  {:<62} {figure}", what.to_string());
}

pub(crate) fn latency(what: impl Display, latencies: &Latencies) {
    row(what, latencies);
}

pub(crate) fn recall(what: impl Display, by_words: f64, with_model: f64) {
    row(what, format!("{with_model:.3} with the model, {by_words:.3} by words"));
}

pub(crate) fn share(what: impl Display, part: usize, whole: usize) {
    row(what, format!("{part} of {whole} ({:.1}%)", 100.0 * part as f64 / whole as f64));
}
