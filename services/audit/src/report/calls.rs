//! Who did what, which destructive calls ran, and what was refused.

use std::collections::BTreeMap;

use deedlog_activity::view::{Row, Status};
use deedlog_events::call::Class;
use deedlog_events::time;
use maud::{Markup, html};

use super::Table;
use super::page::section;

#[derive(Default)]
pub struct CallAccount {
    pub count: u64,
    /// By caller, user and tool.
    done: BTreeMap<[String; 3], Counts>,
    destructive: Table<7>,
    refused: Table<6>,
    /// How many were told after the fact.
    pub(super) imported: u64,
}

#[derive(Default)]
struct Counts {
    /// Of those that ran, by class.
    ran: BTreeMap<Option<Class>, u64>,
    failed: u64,
    refused: u64,
    never_ran: u64,
}

impl CallAccount {
    pub fn add(&mut self, row: Row) {
        self.count += 1;
        self.imported += u64::from(row.imported_as.is_some());
        let tool =
            [&row.server, &row.tool].into_iter().flatten().cloned().collect::<Vec<_>>().join(":");
        let caller = caller(&row);
        let class = row.class.max(row.operation);
        let counts = self
            .done
            .entry([caller.clone(), row.user.clone().unwrap_or_default(), tool.clone()])
            .or_default();
        let time = || time::format(row.occurred_us);
        if row.status == Status::Blocked {
            counts.refused += 1;
            let why = row.code.iter().chain(&row.denied_by).cloned().collect::<Vec<_>>().join(": ");
            self.refused.push(|| [time(), row.seq.to_string(), row.id.clone(), caller, tool, why]);
        } else if row.status == Status::Held || row.never_sent {
            counts.never_ran += 1;
        } else {
            *counts.ran.entry(class).or_default() += 1;
            counts.failed += u64::from(matches!(row.status, Status::Error | Status::Timeout));
            if class == Some(Class::Destructive) {
                let unknown = if row.imported_as.is_some() { "not on record" } else { "nobody" };
                let approver = row.approved_by.clone().unwrap_or_else(|| unknown.into());
                self.destructive.push(|| {
                    [
                        time(),
                        row.seq.to_string(),
                        row.id.clone(),
                        caller,
                        tool,
                        approver,
                        row.status.to_string(),
                    ]
                });
            }
        }
    }

    pub(super) fn render(&self) -> Markup {
        let done = self.done.iter().map(|([caller, user, tool], counts)| {
            let ran = |class| counts.ran.get(&class).copied().unwrap_or(0);
            let numbers = [
                ran(Some(Class::Read)),
                ran(Some(Class::Write)),
                ran(Some(Class::Destructive)),
                ran(None),
                counts.failed,
                counts.refused,
                counts.never_ran,
            ];
            let [read, write, destructive, other, failed, refused, never_ran] =
                numbers.map(|count| count.to_string());
            [
                caller.clone(),
                user.clone(),
                tool.clone(),
                read,
                write,
                destructive,
                other,
                failed,
                refused,
                never_ran,
            ]
        });
        html! {
            (section(&format!("Who did what: {} calls", self.count), ["Caller", "User", "Tool", "Read", "Write", "Destructive", "Of no class", "Of those, failed", "Refused", "Held or never sent"], &done.collect()))
            (section(&format!("Destructive calls that ran: {}", self.destructive.count), ["Time", "Entry", "Id", "Caller", "Tool", "Approved by", "Status"], &self.destructive))
            (section(&format!("Calls that were refused: {}", self.refused.count), ["Time", "Entry", "Id", "Caller", "Tool", "Why"], &self.refused))
        }
    }
}

/// Where another recorded it, deedlog has only that one's word for who called.
fn caller(row: &Row) -> String {
    let name = if row.imported_as.is_some() { &row.agent } else { &row.principal };
    if *name == row.actor { name.clone() } else { format!("{name} (by {})", row.actor) }
}
