//! The index against a list that is filtered and sorted the slow way.

use serde_json::json;
use std::collections::BTreeMap;
use std::ops::Range;

use deedlog_activity::view::{FOLD, Field, Filter, Selection};
use deedlog_engine::{Rows, ViewError};
use deedlog_testkit::{Scratch, completed, decided};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::{all_rows, catch_up, view};

/// Into the fourth zone of 1,024 rows.
const CALLS: i64 = 3300;
const CLASSES: &[&str] = &["read", "write", "destructive"];
const STATUSES: &[&str] = &["running", "success", "error", "blocked"];
/// One name is a prefix of another, as their keys then are.
const SERVERS: &[&str] = &["fs", "fs2", "git"];

#[derive(Debug)]
struct Call {
    occurred_us: i64,
    server: &'static str,
    class: &'static str,
    operation: &'static str,
    status: &'static str,
}

impl Call {
    /// Most calls occur about when they arrive, many at the same instant. Some are far out of order.
    fn arbitrary(number: i64) -> impl Strategy<Value = Self> {
        let near = (-3..3i64).prop_map(move |skew| number / 4 + skew);
        let time = prop_oneof![400 => near, 1 => -100..CALLS / 4];
        (time, select(SERVERS), select(CLASSES), select(CLASSES), select(STATUSES)).prop_map(
            |(occurred_us, server, class, operation, status)| Self {
                occurred_us,
                server,
                class,
                operation,
                status,
            },
        )
    }

    fn decided(&self, number: usize) -> deedlog_store::NewEvent {
        let Self { occurred_us, server, class, operation, .. } = self;
        let decision = if self.status == "blocked" { "denied" } else { "allowed" };
        let run = number / 500;
        let facts = json!({
            "decision": decision, "occurred_at": occurred_us, "server": server,
            "class": class, "operation": operation, "run_id": format!("run{run}"),
        });
        decided(&number.to_string(), &facts)
    }

    fn has(&self, number: usize, field: Field, value: &str) -> bool {
        match field {
            Field::Server => self.server == value,
            Field::Status => self.status == value,
            Field::Intent => self.class == value || self.operation == value,
            Field::Run => format!("run{}", number / 500) == value,
            other => unreachable!("no query filters by {other:?}"),
        }
    }
}

#[derive(Debug)]
struct Query {
    filter: Filter,
    offset: usize,
    limit: usize,
}

fn queries() -> impl Strategy<Value = Query> {
    let term = prop_oneof![
        select(SERVERS).prop_map(|name| (Field::Server, name.to_owned())),
        select(STATUSES).prop_map(|name| (Field::Status, name.to_owned())),
        select(CLASSES).prop_map(|name| (Field::Intent, name.to_owned())),
        (0..8).prop_map(|run| (Field::Run, format!("run{run}"))),
    ];
    let span = (-150..CALLS / 4, 0..600i64).prop_map(|(start, length)| start..start + length);
    let times = prop_oneof![Just::<Range<i64>>(i64::MIN..i64::MAX), span];
    let offset = prop_oneof![Just(0), 0..1200usize];
    (prop::collection::vec(term, 0..3), times, offset, 1..400usize).prop_map(
        |(terms, occurred_us, offset, limit)| Query {
            filter: Filter { terms, occurred_us, ..Filter::default() },
            offset,
            limit,
        },
    )
}

fn check(rows: &Rows<'_>, calls: &[Call], query: &Query) -> Result<(), ViewError> {
    let Query { filter, offset, limit } = query;
    let mut expected: Vec<usize> = (0..calls.len())
        .filter(|&n| filter.occurred_us.contains(&calls[n].occurred_us))
        .filter(|&n| filter.terms.iter().all(|(field, value)| calls[n].has(n, *field, value)))
        .collect();
    expected.sort_by_key(|&n| std::cmp::Reverse((calls[n].occurred_us, n)));

    let selection = Selection::new(rows, filter)?;
    assert_eq!(selection.total(), expected.len() as u64);
    let mut by_status = BTreeMap::new();
    expected.iter().for_each(|&n| *by_status.entry(calls[n].status.to_owned()).or_default() += 1);
    assert_eq!(
        BTreeMap::from_iter(
            selection.counts(Field::Status)?.into_iter().map(|it| (it.name, it.count))
        ),
        by_status
    );

    // The first page is found by its offset, and the next three by their cursors.
    let mut cursor = None;
    let mut skip = *offset;
    let mut left = expected.get(*offset..).unwrap_or(&[]);
    for _ in 0..4 {
        let (page, next) = selection.page(cursor, skip, *limit)?;
        let wanted = left.split_off(..left.len().min(*limit)).unwrap();
        assert_eq!(Vec::from_iter(page.iter().map(|row| row.id.parse::<usize>().unwrap())), wanted);
        assert!(page.iter().all(|row| filter.matches(row)));
        assert_eq!(next.is_some(), !left.is_empty());
        let Some(next) = next else { break };
        cursor = Some(next.to_string().parse().unwrap());
        skip = 0;
    }
    Ok(())
}

#[tokio::test]
async fn filters_totals_and_pages_agree_with_a_plain_list() {
    let config = Config { cases: 120, failure_persistence: None, ..Config::default() };
    let mut cases =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let calls: Vec<Call> =
        (0..CALLS).map(|n| Call::arbitrary(n).new_tree(&mut cases).unwrap().current()).collect();

    // Each outcome comes 100 calls after its decision, so some are folded in a later page.
    let mut events = Vec::new();
    for number in 0..calls.len() + 100 {
        events.extend(calls.get(number).map(|call| call.decided(number)));
        if let Some(earlier) = number.checked_sub(100)
            && ["success", "error"].contains(&calls[earlier].status)
        {
            events.push(completed(&earlier.to_string(), calls[earlier].status));
        }
    }
    let scratch = Scratch::default();
    let runner = scratch.runner(&FOLD);
    for page in events.chunks(333) {
        scratch.append("gateway", page).await;
        catch_up(&runner);
    }

    let agrees = |query| Ok(view(&runner).read(|rows| check(rows, &calls, &query))?);
    cases.run(&queries(), agrees).unwrap();

    let folded_in_steps = all_rows(&runner);
    drop(runner);
    std::fs::remove_dir_all(scratch.projections()).unwrap();
    assert!(all_rows(&scratch.runner(&FOLD)) == folded_in_steps);
}

#[tokio::test]
async fn filters_and_pages_cross_from_one_chunk_of_bitmaps_to_the_next() {
    let scratch = Scratch::default();
    let chunk = 65_536;
    let calls: Vec<Call> = (0..chunk + 50)
        .map(|number| Call {
            occurred_us: number as i64,
            server: SERVERS[number % 3],
            class: "read",
            operation: "read",
            status: if number % 2 == 0 { "running" } else { "blocked" },
        })
        .collect();
    let events: Vec<_> = calls.iter().enumerate().map(|(n, call)| call.decided(n)).collect();
    for batch in events.chunks(10_000) {
        scratch.append("gateway", batch).await;
    }
    let runner = scratch.runner(&FOLD);
    catch_up(&runner);
    let edge = chunk as i64;
    for occurred_us in [0..i64::MAX, edge - 9..edge + 9, edge..i64::MAX, 0..edge] {
        let filter =
            Filter { terms: vec![(Field::Server, "fs".into())], occurred_us, ..Filter::default() };
        let query = Query { filter, offset: 0, limit: 7 };
        view(&runner).read(|rows| check(rows, &calls, &query)).unwrap();
    }
}
