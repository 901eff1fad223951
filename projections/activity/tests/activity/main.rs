//! The activity view and its queries, over a real ledger.
#![cfg(test)]

mod abandoned_query;
mod activity_model;
mod call_status;
mod rebuilding;
mod visibility;

use deedlog_activity::view::{Filter, Row, Selection};
use deedlog_engine::{Runner, View};

fn view(runner: &Runner) -> &View {
    runner.views().next().unwrap()
}

fn catch_up(runner: &Runner) {
    while runner.step().unwrap() {}
}

/// Every row, in the order of arrival, once the view has caught up.
fn all_rows(runner: &Runner) -> Vec<Row> {
    catch_up(runner);
    view(runner).read(|rows| Selection::new(rows, &Filter::default())?.rows().collect()).unwrap()
}
