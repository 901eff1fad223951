//! Tool calls as another gateway would publish them. A call's facts follow from its number.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use deedlog_client::Client;
use deedlog_client::proto::NewEvent;
use deedlog_client::proto::new_event::Facts;
use futures::future::try_join_all;
use jiff::Timestamp;

use crate::load::Filler;
use crate::measure::Latencies;
use crate::scratch::Node;

pub(crate) const DAY_US: i64 = 86_400_000_000;
/// The reason of one call in a thousand, and no other text.
pub(crate) const RARE_REASON: &str = "needle in hay";
/// In the result of one call in 500, once [`Publisher::name_people`] was called.
pub(crate) const ADDRESS: &str = "test.customer@example.org";
pub(crate) const CALLS_AN_ADDRESS: usize = 500;
/// The same for an [`invoice`].
pub(crate) const CALLS_AN_INVOICE: usize = 100_000;
const SPREAD_US: i64 = 30 * DAY_US;
const CALLS_IN_BATCH: usize = 500;
const WRITERS: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub(crate) server: usize,
    pub(crate) tool: usize,
    pub(crate) agent: usize,
    pub(crate) run: usize,
    pub(crate) class: &'static str,
    pub(crate) status: &'static str,
    pub(crate) is_rare: bool,
    pub(crate) occurred_us: i64,
}

pub(crate) struct Publisher {
    clients: Vec<Client>,
    filler: RefCell<Filler>,
    first_us: i64,
    step_us: i64,
    published: Cell<usize>,
    names_people: bool,
}

impl Publisher {
    /// The first `planned` calls are spread evenly over the thirty days that end now.
    pub(crate) async fn new(node: &Node, planned: usize) -> Result<Self> {
        Ok(Self {
            clients: node.publishers(WRITERS).await?,
            filler: RefCell::new(Filler::new(2 * planned)),
            first_us: Timestamp::now().as_microsecond() - SPREAD_US,
            step_us: SPREAD_US / planned as i64,
            published: Cell::new(0),
            names_people: false,
        })
    }

    pub(crate) fn name_people(&mut self) {
        self.names_people = true;
    }

    /// After a restart, which changes the node's port.
    pub(crate) async fn reconnect(&mut self, node: &Node) -> Result<()> {
        self.clients = node.publishers(WRITERS).await?;
        Ok(())
    }

    /// How many calls were sent. Each is two entries.
    pub(crate) fn published(&self) -> usize {
        self.published.get()
    }

    pub(crate) fn call(&self, number: usize) -> Call {
        Call {
            server: number % 10,
            tool: number % 199,
            agent: number % 13,
            run: number / 100,
            class: ["read", "read", "write"][number % 3],
            status: if number.is_multiple_of(23) { "error" } else { "success" },
            is_rare: number.is_multiple_of(1_000),
            occurred_us: self.first_us + self.step_us * number as i64,
        }
    }

    /// Sends batches from every writer until there are `goal` calls, or `time` is up.
    pub(crate) async fn publish(&self, goal: usize, time: Duration) -> Result<Latencies> {
        let began = Instant::now();
        let writing = self.clients.iter().map(async |client| {
            let mut times = Vec::new();
            while self.published() < goal && began.elapsed() < time {
                let end = goal.min(self.published() + CALLS_IN_BATCH);
                let numbers = self.published.replace(end)..end;
                let events: Vec<_> = numbers.flat_map(|number| self.events(number)).collect();
                let count = events.len();
                let sent = Instant::now();
                let positions = client.append(events).await?;
                times.push(sent.elapsed());
                ensure!(positions.len() == count, "{} of {count} were placed", positions.len());
            }
            Ok(Latencies::from_iter(times))
        });
        Ok(Latencies::merge(try_join_all(writing).await?))
    }

    /// A decision and its outcome.
    fn events(&self, number: usize) -> [NewEvent; 2] {
        let Call { server, tool, agent, run, class, status, is_rare, occurred_us } =
            self.call(number);
        let event = |kind: &str, facts: String, before: &str| NewEvent {
            kind: kind.into(),
            stream: format!("call/c{number:09}"),
            facts: Some(Facts::FactsJson(facts)),
            content: self.filler.borrow_mut().between(before, r#""}}"#),
            ..NewEvent::default()
        };
        let named = match number {
            _ if !self.names_people => String::new(),
            _ if number.is_multiple_of(CALLS_AN_INVOICE) => {
                format!("{} to {ADDRESS} ", invoice(number))
            }
            _ if number.is_multiple_of(CALLS_AN_ADDRESS) => format!("to {ADDRESS} "),
            _ => format!("to user{}@example.org ", number % 9973),
        };
        let reason = if is_rare { RARE_REASON } else { "to see what the file holds" };
        [
            event(
                "intent.decided",
                format!(
                    r#"{{"decision":"allowed","server":"server{server}","tool":"tool{tool}","class":"{class}","operation":"{class}","agent":"agent{agent}","run_id":"run{run}","occurred_at":{occurred_us}}}"#
                ),
                &format!(r#"{{"reason":"{reason}","arguments":{{"text":""#),
            ),
            event(
                "tool.completed",
                format!(r#"{{"status":"{status}","duration_ms":{tool}}}"#),
                &format!(r#"{{"response":{{"text":"{named}"#),
            ),
        ]
    }
}

pub(crate) fn invoice(call: usize) -> String {
    format!("INV-{:08}", call + 7)
}
