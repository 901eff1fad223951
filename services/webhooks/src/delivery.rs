//! One webhook's way through the ledger: in order, and at least once.

use std::sync::Arc;
use std::time::Duration;

use deedlog_audit::exchange::Format;
use deedlog_chain::Seq;
use deedlog_command::{Error, new_event};
use deedlog_config::{Webhook, WebhookFormat};
use deedlog_events::controls::WebhookDelivered;
use deedlog_events::identity::Principal;
use deedlog_events::{Facts, Id, time};
use deedlog_node::Node;
use deedlog_policy::conditions::{Conditions, Outcome};
use deedlog_proto::WebhookStatus;
use deedlog_store::Detail;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use crate::alert::Alert;
use crate::receiver::{Post, Receiver, Refusal};
use crate::slack;

/// Entries gather for this long, so that webhooks stay off the path of appends.
const GATHER: Duration = Duration::from_millis(50);
const GATHER_FOR_BATCH: Duration = Duration::from_millis(250);
/// With no content, a batch takes about a kilobyte for each row.
const BATCH_ROWS: usize = 500;
const BATCH_ROWS_WITH_CONTENT: usize = 20;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Its place is noted no more often. After a crash, what was posted since is posted again.
const NOTE_EVERY: Duration = Duration::from_secs(5);
/// Where nothing is posted, its place is noted after so many entries.
const NOTE_AFTER_ENTRIES: u64 = 100_000;

pub(crate) struct Delivery {
    pub(crate) node: Arc<Node>,
    pub(crate) webhook: Webhook,
    pub(crate) name: Id,
    condition: Option<Conditions>,
    receiver: Receiver,
    dashboard: Option<String>,
    place: Mutex<Place>,
    problem: Mutex<Option<String>>,
}

#[derive(Clone, Copy, Default)]
struct Place {
    /// None on a follower.
    through: Option<Seq>,
    /// As the ledger has it.
    noted: Option<Seq>,
    has_posted_since: bool,
}

impl Delivery {
    pub(crate) fn new(
        node: Arc<Node>,
        webhook: &Webhook,
        dashboard: Option<String>,
        before: Option<&Self>,
    ) -> Self {
        // One that the ledger does not know begins here, before any call is served.
        let head = node.ledger.leads().then(|| node.ledger.reader().head());
        let place =
            before.map_or(Place { through: head, ..Place::default() }, |it| *it.place.lock());
        Self {
            node,
            name: webhook.name(),
            condition: webhook.condition().ok(),
            receiver: Receiver::new(webhook),
            webhook: webhook.clone(),
            dashboard,
            place: Mutex::new(place),
            problem: Mutex::default(),
        }
    }

    pub(crate) fn status(&self) -> WebhookStatus {
        let through = self.place.lock().through.filter(|_| self.node.ledger.leads());
        WebhookStatus {
            name: self.name.to_string(),
            seq: through.unwrap_or_default().0,
            problem: self.problem.lock().clone(),
        }
    }

    /// An alert on which the condition fails is posted: one too many is the lesser harm.
    pub(crate) fn wants(&self, alert: &Alert) -> bool {
        self.condition
            .as_ref()
            .is_none_or(|it| it.evaluate(&alert.fields()) != [Outcome::Is(false)])
    }

    /// For as long as the node leads.
    pub(crate) async fn follow_ledger(&self) {
        loop {
            let Err(error) = self.deliver().await else { return };
            self.report(Some(format!("the ledger cannot be read: {error}")));
            sleep(NOTE_EVERY).await;
        }
    }

    async fn deliver(&self) -> Result<(), Error> {
        let ledger = &self.node.ledger;
        let is_batched = self.webhook.format == WebhookFormat::Ocsf;
        let rows_per_post = match self.webhook.content {
            _ if !is_batched => 1,
            true => BATCH_ROWS_WITH_CONTENT,
            false => BATCH_ROWS,
        };
        let mut through = self.find_place()?;
        self.report(self.receiver.secret_problem());
        let mut noted_at: Option<Instant> = None;
        loop {
            let alerts = self.alerts_after(&mut through).await?;
            let mut posts = alerts.chunks(rows_per_post).peekable();
            loop {
                // An entry's alerts may fill several posts, so one is done only once the next begins.
                let next_seq = posts.peek().map(|post| Seq(post[0].row.updated_seq).previous());
                self.place.lock().through = Some(next_seq.unwrap_or(through));
                if noted_at.is_none_or(|at| at.elapsed() >= NOTE_EVERY) && self.note_place().await {
                    noted_at = Some(Instant::now());
                }
                let Some(post) = posts.next() else { break };
                self.post(post).await;
                self.place.lock().has_posted_since = true;
            }
            if ledger.reader().head() <= through {
                if timeout(NOTE_EVERY, ledger.reader().wait_for(through.next())).await == Ok(false)
                {
                    return Ok(());
                }
                sleep(if is_batched { GATHER_FOR_BATCH } else { GATHER }).await;
            }
        }
    }

    /// Where the ledger says that it stands, unless this process has come further since.
    fn find_place(&self) -> Result<Seq, Error> {
        let ledger = self.node.ledger.reader();
        let mut place = self.place.lock();
        let from = place.noted.unwrap_or(Seq(1));
        let last = ledger.stream(&WebhookDelivered::stream(&self.name), from, usize::MAX)?.pop();
        let last = last.map(|seq| ledger.get(seq, Detail::Facts)).transpose()?;
        let noted = last.and_then(|entry| WebhookDelivered::of(&entry.record)).map(|it| it.through);
        let own = place.through.filter(|_| noted.is_none() || place.noted.is_some());
        let through = own.max(noted).unwrap_or(ledger.head());
        *place = Place { through: Some(through), noted, ..*place };
        Ok(through)
    }

    /// Those that it wants of the next entries. It moves `through` past these.
    async fn alerts_after(&self, through: &mut Seq) -> Result<Vec<Alert>, Error> {
        let activity = &self.node.activity;
        let page = self.node.ledger.decoded_after(*through).await?;
        let mut alerts = Vec::new();
        for (entry, rows) in activity.settled_by(page).await? {
            alerts.extend(
                Alert::all_of(activity, &entry, rows)?.into_iter().filter(|it| self.wants(it)),
            );
            *through = entry.record.seq;
            tokio::task::coop::consume_budget().await;
        }
        Ok(alerts)
    }

    /// Says whether there was reason to. Where it fails, some posts are only made again.
    pub(crate) async fn note_place(&self) -> bool {
        let Place { through: Some(through), noted, has_posted_since } = *self.place.lock() else {
            return false;
        };
        let is_due = noted.is_none_or(|noted| {
            through > noted && has_posted_since || through.0 > noted.0 + NOTE_AFTER_ENTRIES
        });
        if is_due {
            let event =
                new_event(&WebhookDelivered::stream(&self.name), &WebhookDelivered { through });
            if self.node.ledger.append_one(Principal::NODE, event).await.is_ok() {
                let mut place = self.place.lock();
                *place = Place { noted: Some(through), has_posted_since: false, ..*place };
            }
        }
        is_due
    }

    /// Returns once the receiver has taken it.
    pub(crate) async fn post(&self, alerts: &[Alert]) {
        let mut pause = FIRST_PAUSE;
        loop {
            let sent = match self.compose(alerts) {
                Ok(post) => self.receiver.send(post).await,
                Err(error) => Err(Refusal::from(error.to_string())),
            };
            let Err(refusal) = sent else { return self.report(None) };
            self.report(Some(refusal.cause));
            sleep(pause.max(refusal.retry_after)).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    fn compose(&self, alerts: &[Alert]) -> Result<Post, Error> {
        let first = &alerts[0];
        let shown = |alert: &Alert| alert.shown(&self.node.activity, self.webhook.content);
        let id = format!("msg_{}", first.id);
        let json = |body: serde_json::Value| Post {
            id: id.clone(),
            media_type: "application/json",
            body: body.to_string().into(),
        };
        Ok(match self.webhook.format {
            WebhookFormat::Json => json(
                json!({ "type": first.event(), "timestamp": time::format(first.time_us), "data": shown(first)? }),
            ),
            WebhookFormat::Slack => json(slack::message(&shown(first)?, self.dashboard.as_deref())),
            WebhookFormat::Ocsf => {
                let mut body = Vec::new();
                for alert in alerts {
                    Format::Ocsf
                        .write_row(&mut body, &shown(alert)?)
                        .map_err(|error| Error::Failed(error.to_string()))?;
                }
                Post {
                    id: format!("{id}_{}", alerts.len()),
                    media_type: Format::Ocsf.media_type(),
                    body,
                }
            }
        })
    }

    fn report(&self, problem: Option<String>) {
        let before = std::mem::replace(&mut *self.problem.lock(), problem.clone());
        let webhook = self.name.as_str();
        match (before, problem) {
            (None, Some(problem)) => {
                tracing::warn!(webhook, problem, "a webhook cannot post, and keeps trying")
            }
            (Some(_), None) => tracing::info!(webhook, "a webhook posts again"),
            _ => {}
        }
    }
}
