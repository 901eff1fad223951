//! Which rules and keys changed, what was erased, and when nothing was being recorded.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use deedlog_chain::{Entry, Record};
use deedlog_events::catalog::CatalogApproved;
use deedlog_events::controls::Policy;
use deedlog_events::hold::ReasonContent;
use deedlog_events::rules::Rules;
use deedlog_events::ruling::Rule;
use deedlog_events::{
    CatalogEvent, ControlEvent, Decoded, Event, KeyEvent, LedgerEvent, RunEvent, content_of, time,
};
use maud::{Markup, html};
use serde_json::json;

use super::Table;
use super::page::section;

const LONGEST_SILENCES: usize = 10;
/// Shorter ones are no news.
const LEAST_SILENCE_US: i64 = 60 * 60 * 1_000_000;

#[derive(Default)]
pub(super) struct Changes {
    rules: Table<4>,
    keys: Table<4>,
    erasures: Table<4>,
    unrecorded: Table<4>,
    /// The digest of the rules that each actor last declared. A gateway declares them anew whenever it starts.
    declared: HashMap<String, blake3::Hash>,
    /// The seq and the time of the entry before.
    previous: Option<(u64, i64)>,
    /// Their lengths and starts.
    silences: Vec<(Reverse<i64>, i64)>,
}

impl Changes {
    pub(super) fn push(
        &mut self,
        Decoded { record, event, .. }: &Decoded,
        entry: &Entry,
        period_us: &Range<i64>,
    ) {
        self.note_silence(record, period_us);
        let reason = || {
            content_of::<ReasonContent>(entry)
                .map(|it| format!(", with the reason {:?}", it.reason))
                .unwrap_or_default()
        };
        let (table, what) = match event {
            Event::Rules(_) => {
                let Some(rules) = self.newly_declared(entry) else { return };
                let approval = needing_approval(&rules.approval.require_for);
                (
                    &mut self.rules,
                    format!(
                        "Began to use a config with {}, and {} guards{approval}",
                        named(&rules.rules),
                        rules.guards.len()
                    ),
                )
            }
            Event::Control(ControlEvent::Published(published)) => {
                let policy: Policy = content_of(entry).unwrap_or_default();
                let approval = needing_approval(&policy.approval.require_for);
                (
                    &mut self.rules,
                    format!(
                        "Published version {} of the policy, with {}{approval}",
                        published.version,
                        named(&policy.rules)
                    ),
                )
            }
            Event::Control(ControlEvent::Suspended(suspended)) => {
                (&mut self.rules, format!("Suspended {}", suspended.target))
            }
            Event::Control(ControlEvent::Resumed(resumed)) => {
                (&mut self.rules, format!("Ended the suspension of entry {}", resumed.suspension))
            }
            Event::Catalog(CatalogEvent::Approved(CatalogApproved(listing))) => {
                let tools: Vec<&str> =
                    listing.tools.iter().map(|tool| tool.name.as_str()).collect();
                (
                    &mut self.rules,
                    format!("Approved changed tools of {}: {}", listing.server, tools.join(", ")),
                )
            }
            Event::Key(KeyEvent::Created(key)) => (
                &mut self.keys,
                format!("Created the key {}, with {}", key.principal(), json!(key.grant)),
            ),
            Event::Key(KeyEvent::Revoked(key)) => (&mut self.keys, format!("Revoked {}", key.name)),
            Event::Key(KeyEvent::Readmitted(holder)) => {
                (&mut self.keys, format!("Readmitted {}", holder.name))
            }
            Event::Ledger(LedgerEvent::SignerChanged(change)) => (
                &mut self.keys,
                format!("The ledger signs as {} from here on", change.verifier_key),
            ),
            Event::Ledger(LedgerEvent::Erased(erased)) => (
                &mut self.erasures,
                format!(
                    "Erased the content of entries, {} in all{}",
                    erased.seqs.count(),
                    reason()
                ),
            ),
            Event::Ledger(LedgerEvent::HoldAdded(hold)) => {
                (&mut self.erasures, format!("Put a hold on {}{}", hold.target, reason()))
            }
            Event::Ledger(LedgerEvent::HoldReleased(released)) => {
                (&mut self.erasures, format!("Released hold {}{}", released.hold, reason()))
            }
            Event::Run(RunEvent::Paused(pause)) => {
                // It is recorded once it is over, which may be after the period.
                if pause.until >= period_us.start && pause.from < period_us.end {
                    let what = format!(
                        "Hooks were paused from {} until {}, and calls passed unrecorded",
                        time::format(pause.from),
                        time::format(pause.until)
                    );
                    self.unrecorded.push(|| line(record, what));
                }
                return;
            }
            Event::Ledger(LedgerEvent::RestoreInDoubt(_)) => (
                &mut self.unrecorded,
                "The ledger was restored from a backup, and later entries may be lost".into(),
            ),
            Event::Ledger(LedgerEvent::Leader(leader)) if leader.promoted => (
                &mut self.unrecorded,
                "A follower was promoted, and entries that it lacked may be lost".into(),
            ),
            Event::Ledger(LedgerEvent::ClockJumped(jump)) => (
                &mut self.unrecorded,
                format!(
                    "The clock leapt from {} to {}",
                    time::format(jump.from),
                    time::format(jump.to)
                ),
            ),
            _ => return,
        };
        if period_us.contains(&record.time_us) {
            table.push(|| line(record, what));
        }
    }

    /// `imported` calls were told after the fact.
    pub(super) fn render(&self, imported: u64) -> Markup {
        let columns = ["Time", "Entry", "By", "What"];
        let silences = self.silences.iter().map(|(Reverse(length_us), from_us)| {
            [
                time::format(*from_us),
                time::format(from_us + length_us),
                format!("{:#}", jiff::SignedDuration::from_mins(length_us / 60_000_000)),
            ]
        });
        html! {
            (section(&format!("Changes of rules: {}", self.rules.count), columns, &self.rules))
            (section(&format!("Changes of keys: {}", self.keys.count), columns, &self.keys))
            (section(&format!("Erasures and holds: {}", self.erasures.count), columns, &self.erasures))
            (section(&format!("When nothing was being recorded: {}", self.unrecorded.count), columns, &self.unrecorded))
            p { "While the ledger cannot be written, gateways and hooks refuse calls. An agent that runs without either leaves no trace. "
                (imported) " calls were not recorded as they happened, but told afterwards." }
            (section("The longest times with no entry, of an hour or more", ["From", "Until", "Length"], &silences.collect()))
        }
    }

    fn newly_declared(&mut self, entry: &Entry) -> Option<Rules> {
        let digest = blake3::hash(entry.content.bytes()?);
        let before = self.declared.insert(entry.record.actor.clone(), digest);
        content_of(entry).filter(|_| before != Some(digest))
    }

    fn note_silence(&mut self, record: &Record, period_us: &Range<i64>) {
        let previous = self.previous.replace((record.seq.0, record.time_us));
        let Some((_, from_us)) = previous.filter(|(seq, _)| seq + 1 == record.seq.0) else {
            return;
        };
        let from_us = from_us.max(period_us.start);
        let length_us = record.time_us.min(period_us.end).saturating_sub(from_us);
        if length_us >= LEAST_SILENCE_US {
            self.silences.push((Reverse(length_us), from_us));
            self.silences.sort_unstable();
            self.silences.truncate(LONGEST_SILENCES);
        }
    }
}

fn line(record: &Record, what: String) -> [String; 4] {
    [time::format(record.time_us), record.seq.to_string(), record.actor.clone(), what]
}

fn named(rules: &[Rule]) -> String {
    let names: Vec<String> =
        rules.iter().map(|rule| format!("{} ({})", rule.name, rule.action)).collect();
    if names.is_empty() { "no rules".into() } else { format!("the rules {}", names.join(", ")) }
}

fn needing_approval(calls: &[impl ToString]) -> String {
    let names: Vec<String> = calls.iter().map(ToString::to_string).collect();
    if names.is_empty() {
        String::new()
    } else {
        format!(". Approval is required for {}", names.join(", "))
    }
}
