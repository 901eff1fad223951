//! A run's rows in the activity view.

use deedlog_activity::view::{Field, Filter, Row, Selection};
use deedlog_engine::{Rows, ViewError};
use deedlog_events::run::RunKey;

/// A run's activity rows that `keep` accepts, in the order of arrival.
pub(crate) fn rows_of(
    rows: &Rows<'_>,
    run: &RunKey,
    keep: impl Fn(&Row) -> bool,
) -> Result<Vec<Row>, ViewError> {
    let filter = Filter::of_run(run.clone());
    Selection::new(rows, &filter)?.rows().filter(|row| row.as_ref().map_or(true, &keep)).collect()
}

/// The rows of the calls that undid `call`, whose arguments are a copy of its snapshot.
pub fn compensations(rows: &Rows<'_>, call: &Row) -> Result<Vec<Row>, ViewError> {
    let Some(run) = call.run() else { return Ok(Vec::new()) };
    // First comes the term that leaves the fewest rows.
    let mut filter = Filter::default().and(Field::Undoes, &call.id);
    filter.terms.extend(Filter::of_run(run).terms);
    Selection::new(rows, &filter)?.rows().collect()
}
