//! Runs, their undoing, and traces.
