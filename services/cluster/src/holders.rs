//! The places that a leader's erasures must reach, and retiring one that never will confirm.

use deedlog_audit::erasure::Holder;
use deedlog_command::{Caller, Error, new_event};
use deedlog_events::leader::{Place, Retired};

use crate::Member;
use crate::beat::Role;

impl Member {
    /// Gives up on a member or a broker that does not answer, and gives the seq of the record of
    /// that. If it answers again, it counts again.
    pub async fn retire(&self, caller: &Caller, name: &str) -> Result<u64, Error> {
        self.ledger.require_leader()?;
        let place = self.place_to_retire(name)?;
        let retired = new_event(Retired::STREAM, &Retired { place, name: name.to_owned() });
        let seq = self.ledger.append_one(&caller.name, retired).await?;
        self.roster.lock().retire(place, name);
        self.save().map_err(|error| Error::Failed(error.to_string()))?;
        self.sweep.lock().again();
        self.name_holders();
        Ok(seq.0)
    }

    fn place_to_retire(&self, name: &str) -> Result<Place, Error> {
        if self.sweep.lock().missed.contains(name) {
            return Ok(Place::Broker);
        }
        let roster = self.roster.lock();
        if roster.saved.member.as_str() == name
            || roster.present().any(|it| it.member.as_str() == name)
        {
            Err(Error::Stale(format!("member {name} is running; stop it first")))
        } else if roster.saved.members.keys().any(|member| member.as_str() == name) {
            Ok(Place::Member)
        } else {
            Err(Error::NotFound(format!(
                "{name:?} is no member, and no broker that owes an erasure; `deedlog status` names those"
            )))
        }
    }

    /// Tells the node which places it answers for, and how far each has come.
    pub(crate) fn name_holders(&self) {
        let sweep = self.sweep.lock().clone();
        let roster = self.roster.lock();
        let saved = &roster.saved;
        let if_gone = |name: &str| format!("if it is gone for good, run `deedlog retire {name}`");
        let mut holders = Vec::new();
        for (name, erased_through) in &saved.members {
            let heard = roster.present().find(|beat| beat.member == *name);
            let why = match heard.map(|beat| &beat.problem) {
                None => format!("it does not answer; {}", if_gone(name.as_str())),
                Some(Some(problem)) => problem.clone(),
                Some(None) => "it has not confirmed yet".into(),
            };
            holders.push(Holder {
                description: format!("member {name}: {why}"),
                erased_through: *erased_through,
                is_away: heard.is_none_or(|beat| beat.role == Role::Forked),
            });
        }
        for name in sweep.missed.difference(&saved.retired_brokers) {
            let description = format!("broker {name}: it does not answer; {}", if_gone(name));
            holders.push(Holder { description, erased_through: saved.swept, is_away: true });
        }
        if sweep.has_replicated || self.broker.settings().ingest || self.ledger.is_replicating() {
            let why = sweep.problem.as_deref().unwrap_or("they have not confirmed yet");
            holders.push(Holder {
                description: format!("the brokers: {why}"),
                erased_through: sweep.done_through,
                is_away: sweep.problem.is_some() && !self.ledger.is_replicating(),
            });
        }
        drop(roster);
        self.erasure.set_holders(holders);
    }
}
