//! Sends this member's heartbeats and takes in the others'. They go by plain NATS, so they keep
//! coming while JetStream elects, or has lost its streams.

use std::convert::Infallible;
use std::fs;
use std::path::Path;

use async_nats::Client;
use deedlog_chain::Seq;
use futures::StreamExt;
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::Member;
use super::roster::{BEAT_EVERY, Beat, LEASE, Memory, Role};
use crate::broker::Fault;
use crate::events::RETRY;

impl Member {
    /// How this member stands now.
    pub(super) fn beat(&self) -> Result<Beat, Fault> {
        let (node, ledger) = (&self.node, self.node.ledger());
        // Read in this order, so that the reach and the size are never behind the epoch.
        let (leads, epoch) = (node.leads(), node.term()?.map_or(0, |(_, term)| term.epoch));
        let (size, reach) = (node.reader().head(), node.reach()?);
        let (alarm, failure) = (self.alarm.get().cloned(), ledger.marks().failure);
        let is_sound = alarm.is_none() && failure.is_none();
        let can_lead = is_sound && (leads || ledger.check_signing_key().is_ok());
        let Memory { member, mut signers, swept, .. } = self.roster.lock().memory.clone();
        signers.extend(can_lead.then(|| member.clone()));
        Ok(Beat {
            ledger: ledger.first_key().origin().to_owned(),
            process: self.process,
            url: self.joining.url.clone(),
            role: match (&alarm, leads && is_sound) {
                (Some(_), _) => Role::Forked,
                (None, true) => Role::Leader,
                (None, false) => Role::Follower,
            },
            hash: (size > Seq(0))
                .then(|| node.reader().hash(size))
                .transpose()?
                .map(|hash| hash.to_string()),
            checkpoint: leads.then(|| ledger.signed().1.to_string()),
            problem: alarm.or(failure).or_else(|| self.progress.borrow().problem.clone()),
            member,
            can_lead,
            epoch,
            size,
            reach,
            signers,
            swept,
        })
    }

    pub(super) async fn keep_beating(&self) -> Infallible {
        let mut saved = None;
        loop {
            let Err(fault) = self.beat_on_one_connection(&mut saved).await;
            tracing::debug!(%fault, "no heartbeats");
            sleep(RETRY).await;
        }
    }

    async fn beat_on_one_connection(
        &self,
        saved: &mut Option<Memory>,
    ) -> Result<Infallible, Fault> {
        let client = self.broker.connect().await?.client();
        let mut beats = client.subscribe(self.broker.subjects().members()).await?;
        let (mut ticks, mut own, mut unanswered) = (interval(BEAT_EVERY), self.beat()?, 0);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                // What the others have said comes first, so that a backlog is not taken for silence.
                biased;
                message = beats.next() => {
                    let message = message.ok_or("the connection closed")?;
                    if let Ok(beat) = serde_json::from_slice::<Beat>(&message.payload) {
                        unanswered = 0;
                        self.roster.lock().hear(beat, &own);
                    }
                }
                _ = ticks.tick() => if self.is_in_cluster() {
                    self.remember(saved)?;
                    own = self.beat()?;
                    self.send(&client, &own).await?;
                    unanswered += 1;
                    if BEAT_EVERY * unanswered > LEASE / 2 {
                        return Err("the broker does not answer".into());
                    }
                },
            }
        }
    }

    pub(super) async fn send(&self, client: &Client, beat: &Beat) -> Result<(), Fault> {
        Ok(client
            .publish(self.broker.subjects().members(), serde_json::to_vec(beat)?.into())
            .await?)
    }

    /// Saves what the member must keep, if it differs from what was `saved`.
    pub(super) fn remember(&self, saved: &mut Option<Memory>) -> std::io::Result<()> {
        let memory = self.roster.lock().memory.clone();
        if saved.as_ref() != Some(&memory) {
            deedlog_store::write_atomically(&self.joining.file, &serde_json::to_vec(&memory)?)?;
            *saved = Some(memory);
        }
        Ok(())
    }
}

pub(super) fn recall(file: &Path) -> std::io::Result<Option<Memory>> {
    match fs::read(file) {
        Ok(json) => Ok(Some(serde_json::from_slice(&json)?)),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}
