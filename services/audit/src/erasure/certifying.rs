//! Words an erasure's certificate, records it, and adds the proofs.

use std::collections::BTreeSet;
use std::sync::Arc;

use deedlog_activity::view::row_of;
use deedlog_chain::kinds::SignerChanged;
use deedlog_chain::{Content, Seq, SeqSet};
use deedlog_command::{Blocking, Caller, Error, new_event};
use deedlog_events::controls::WebhookDelivered;
use deedlog_events::evidence::{Certified, CertifiedContent};
use deedlog_events::{encode_content, time};
use deedlog_proto::EraseResponse;
use deedlog_store::{Detail, NewEvent};
use deedlog_verify::certificate::{Certificate, Statement};

use super::Erasure;
use super::request::{Order, Subject};

/// So that a statement stays short enough to read.
const MAX_LISTED: usize = 200;

/// Those outside deedlog that have had the erased calls.
#[derive(Default)]
struct Parties {
    servers: BTreeSet<String>,
    clients: BTreeSet<String>,
    webhooks: BTreeSet<String>,
}

impl Erasure {
    pub(super) async fn certify(
        self: &Arc<Self>,
        caller: &Caller,
        order: &Order,
        searched_through: Seq,
        erased: BTreeSet<Seq>,
        response: &EraseResponse,
    ) -> Result<String, Error> {
        let named: SeqSet = erased.iter().copied().collect();
        let parties = self.blocking(move |this| this.parties(erased)).await?;
        let (key, _) = self.ledger.signed();
        let mut statement = Statement::default();
        statement.field("Ledger", key.origin());
        statement.field("Erased at", &time::format(time::now_us()));
        statement.field("Erased by", &order.hide(&caller.name));
        statement.field("Reason", order.reason.as_ref().map_or("", |reason| &reason.reason));
        statement.field(
            "Asked for",
            &match &order.subject {
                Subject::Target(target) => format!("the content of {target}"),
                Subject::Texts(query) => {
                    format!("all that has {}, in entries 1 to {searched_through}", query.describe())
                }
            },
        );
        statement.section("What was erased", what_was_erased(order, response, &named));
        statement.section("What was kept, and why", what_was_kept(order, response));
        statement
            .section("Where copies may remain", where_copies_remain(order, response, &parties));

        let erasures = response.recorded.iter().copied().map(Seq).collect();
        let facts = Certified { erasures, entries: response.erased };
        let content = encode_content(&CertifiedContent { statement: statement.finish() });
        let event = NewEvent { content: Some(content), ..new_event(Certified::STREAM, &facts) };
        // Retention must not take the statement before it is read back.
        let _erasure_guard = self.lock().await;
        let seq = self.ledger.append_one(&caller.name, event).await?;
        let (checkpoint, _) = self.proofs.cosigned(caller).await?;

        self.blocking(move |this| {
            let ledger = this.ledger.reader();
            let Content::Present { salt, bytes } = ledger.get(seq, Detail::Content)?.content else {
                return Err(Error::Failed("the certificate was not recorded".into()));
            };
            let signers = ledger.stream(SignerChanged::STREAM, Seq(1), usize::MAX)?;
            let cited = signers
                .into_iter()
                .filter(|seq| *seq <= checkpoint.size)
                .chain(facts.erasures.iter());
            let receipt = |seq| ledger.receipt(seq, checkpoint.clone());
            let certificate = Certificate {
                first_key: this.ledger.first_key().clone(),
                salt,
                content: String::from_utf8_lossy(&bytes).into_owned(),
                receipt: receipt(seq)?.to_string(),
                cited: cited
                    .map(|seq| Ok(receipt(seq)?.to_string()))
                    .collect::<Result<_, Error>>()?,
            };
            Ok(certificate.to_string())
        })
        .await
    }

    fn parties(&self, erased: BTreeSet<Seq>) -> Result<Parties, Error> {
        let ledger = self.ledger.reader();
        let mut parties = Parties::default();
        for seq in erased {
            let Some(row) = row_of(ledger, &ledger.get(seq, Detail::Facts)?.into(), seq)? else {
                continue;
            };
            parties.servers.extend(
                row.server
                    .filter(|server| row.client.is_none_or(|client| client.as_str() != server)),
            );
            parties.clients.extend(row.client.map(|client| client.to_string()));
        }
        parties.servers.remove(deedlog_events::rules::BUILT_IN_SERVER);
        for (stream, _) in ledger.stream_ends(WebhookDelivered::STREAMS)? {
            parties.webhooks.insert(stream[WebhookDelivered::STREAMS.len()..].to_owned());
        }
        Ok(parties)
    }
}

impl Order {
    /// A name from the ledger may have the erased text too.
    fn hide(&self, names: &str) -> String {
        const WITHHELD: &str = "[withheld]";
        let has_it =
            |text: &str| matches!(&self.subject, Subject::Texts(query) if query.is_in(text));
        let words = names.split(' ').map(|word| if has_it(word) { WITHHELD } else { word });
        let shown = words.collect::<Vec<_>>().join(" ");
        if has_it(&shown) { WITHHELD.to_owned() } else { shown }
    }
}

fn what_was_erased(order: &Order, response: &EraseResponse, named: &SeqSet) -> Vec<String> {
    let mut lines = vec![format!(
        "The content of {} entries, with the stored results and files that belong to them.",
        response.erased
    )];
    lines.extend(
        response
            .by_kind
            .iter()
            .take(MAX_LISTED)
            .map(|kind| format!("Of the kind {}: {}", order.hide(&kind.name), kind.count)),
    );
    if response.erased > 0 {
        let recorded = response.recorded.iter().copied().map(Seq).collect();
        lines.push(format!("They are the entries {}.", listed(named)));
        lines.push(format!("The erasure is recorded in the entries {}.", listed(&recorded)));
    }
    lines.extend(
        (response.files > 0)
            .then(|| format!("Stored copies of files that had the text: {}", response.files)),
    );
    lines
}

fn what_was_kept(order: &Order, response: &EraseResponse) -> Vec<String> {
    let facts = "The facts of each entry, such as its time, its tool and who called, which keep the history verifiable.";
    let kept = response.kept.iter().take(MAX_LISTED).map(|kept| match kept.entries {
        0 => format!("No entry, but {}.", order.hide(&kept.why)),
        count => format!(
            "{count} entries, since {}: {}.",
            order.hide(&kept.why),
            listed(&kept.seqs.iter().copied().map(Seq).collect())
        ),
    });
    let sources = response
        .sources
        .iter()
        .map(|id| format!("The source {id}, from which an erased memory was drawn."));
    kept.chain(sources).chain([facts.to_owned()]).collect()
}

fn where_copies_remain(order: &Order, response: &EraseResponse, parties: &Parties) -> Vec<String> {
    let naming = |what: &str, names: &BTreeSet<String>| match names.is_empty() {
        true => format!("{what}."),
        false => format!(
            "{what}: {}.",
            Vec::from_iter(names.iter().take(MAX_LISTED).map(|name| order.hide(name))).join(", ")
        ),
    };
    let mut lines: Vec<String> = response
        .owed
        .iter()
        .map(|place| format!("Not yet cleared: {}.", order.hide(place)))
        .collect();
    lines.extend(response.later.iter().map(|place| format!("Still in {}.", order.hide(place))));
    lines.extend([
        "Backups made earlier, until they are brought up to date or deleted.".to_owned(),
        "Bundles and exports made earlier, and programs that subscribed to the ledger.".to_owned(),
        naming("Webhook receivers", &parties.webhooks),
        naming("The clients' own transcripts", &parties.clients),
        naming("The agents' workspaces, and the servers that were called", &parties.servers),
    ]);
    if matches!(order.subject, Subject::Texts(_)) {
        lines.push("Stored files and results on other machines, which were not searched. Those of the erased entries go.".into());
    }
    lines
}

fn listed(seqs: &SeqSet) -> String {
    let range = |(first, last): &(Seq, Seq)| {
        if first == last { first.to_string() } else { format!("{first}-{last}") }
    };
    let shown: Vec<String> = seqs.ranges().iter().take(MAX_LISTED).map(range).collect();
    shown.join(", ") + if seqs.ranges().len() > MAX_LISTED { " and more" } else { "" }
}
