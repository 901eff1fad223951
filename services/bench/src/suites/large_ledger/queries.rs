//! Pages under every filter and every pair of filters, and summaries.

use anyhow::{Context, Result, ensure};
use deedlog_client::proto::{ActivityFilter, ListActivityRequest, SummarizeActivityRequest};
use jiff::Timestamp;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::measure::Latencies;
use crate::report;
use crate::scratch::Node;
use crate::tool_calls::{Call, DAY_US, Publisher, RARE_REASON};

const PAGE: u64 = 50;

/// A filter. It takes its value from some call, so that it always matches a row.
#[derive(Debug, Clone, Copy)]
enum By {
    Type,
    Intent,
    Status,
    Server,
    Tool,
    Agent,
    Run,
    /// The 24 hours that end with the call.
    Day,
    Grep,
}

impl By {
    const INDEXED: [Self; 8] = {
        use By::*;
        [Type, Intent, Status, Server, Tool, Agent, Run, Day]
    };

    fn set(self, filter: &mut ActivityFilter, like: &Call) -> Result<()> {
        match self {
            Self::Type => filter.r#type = "tool_call".into(),
            Self::Intent => filter.intent_type = like.class.into(),
            Self::Status => filter.status = like.status.into(),
            Self::Server => filter.server = format!("server{}", like.server),
            Self::Tool => filter.tool = format!("tool{}", like.tool),
            Self::Agent => filter.agent = format!("agent{}", like.agent),
            Self::Run => filter.run_id = format!("run{}", like.run),
            Self::Grep => filter.grep = RARE_REASON.into(),
            Self::Day => {
                let end = like.occurred_us + 1;
                filter.start_time = Timestamp::from_microsecond(end - DAY_US)?.to_string();
                filter.end_time = Timestamp::from_microsecond(end)?.to_string();
            }
        }
        Ok(())
    }

    fn matches(self, call: &Call, like: &Call) -> bool {
        match self {
            Self::Type => true,
            Self::Intent => call.class == like.class,
            Self::Status => call.status == like.status,
            Self::Server => call.server == like.server,
            Self::Tool => call.tool == like.tool,
            Self::Agent => call.agent == like.agent,
            Self::Run => call.run == like.run,
            Self::Grep => call.is_rare,
            Self::Day => (0..DAY_US).contains(&(like.occurred_us - call.occurred_us)),
        }
    }
}

pub(super) async fn run(node: &Node, publisher: &Publisher, repeats: usize) -> Result<()> {
    let page = async |filter| {
        let limit = Some(PAGE as u32);
        let request = ListActivityRequest { filter, limit, ..ListActivityRequest::default() };
        let page = node.client.list_activity(request).await?;
        ensure!(page.activities.len() as u64 == page.total.min(PAGE), "a page is short");
        Ok(page.total)
    };
    let summary = async |filter| {
        Ok(node.client.summarize_activity(SummarizeActivityRequest { filter }).await?.total)
    };

    let singles = By::INDEXED.map(|by| vec![by]).to_vec();
    let pairs = (0..By::INDEXED.len()).flat_map(|second| {
        (0..second).map(move |first| vec![By::INDEXED[first], By::INDEXED[second]])
    });
    for (what, cases) in [("one filter", singles), ("two filters", pairs.collect())] {
        let mut timed = Vec::new();
        for filters in cases {
            timed.push((time(publisher, &filters, repeats, &page).await?, filters));
        }
        let tail = |latencies: &Latencies| latencies.percentile_ms(99);
        let worst = timed.into_iter().max_by(|a, b| tail(&a.0).total_cmp(&tail(&b.0)));
        let (worst, filters) = worst.context("no filters")?;
        let what = format!("  a page of {PAGE} with its total, {what}, at worst");
        report::row(what, format!("{worst}, by {filters:?}"));
    }
    report::latency("  a day's summary", &time(publisher, &[By::Day], repeats, &summary).await?);
    let whole = time(publisher, &[By::Type], repeats.div_ceil(10), &summary).await?;
    report::latency("  a summary of all calls", &whole);
    let grep = time(publisher, &[By::Day, By::Grep], 1, &page).await?;
    report::row("  --grep over a day's calls, once", format!("{:.0} ms", grep.median_ms()));
    Ok(())
}

/// Each query has the values of another call. It gives its total, and the first is counted again here.
async fn time(
    publisher: &Publisher,
    filters: &[By],
    repeats: usize,
    query: &impl AsyncFn(Option<ActivityFilter>) -> Result<u64>,
) -> Result<Latencies> {
    let calls = publisher.published();
    let mut random = StdRng::seed_from_u64(0);
    // The last call comes first, so that its day is a whole one.
    let numbers = (1..repeats).map(|_| random.random_range(0..calls));
    let likes: Vec<Call> =
        [calls - 1].into_iter().chain(numbers).map(|n| publisher.call(n)).collect();
    let all = (0..calls).map(|number| publisher.call(number));
    let expected = all.filter(|call| filters.iter().all(|by| by.matches(call, &likes[0]))).count();

    Latencies::of(repeats, async |number| {
        let mut filter = ActivityFilter::default();
        filters.iter().try_for_each(|by| by.set(&mut filter, &likes[number]))?;
        let total = query(Some(filter)).await?;
        let is_right = if number == 0 { total == expected as u64 } else { total > 0 };
        ensure!(is_right, "query {number} by {filters:?} counts {total}; the first has {expected}");
        Ok(())
    })
    .await
}
