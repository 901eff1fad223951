//! Sends this member's heartbeats and takes in the others'. They go by plain NATS, so they keep
//! coming while JetStream elects, or has lost its streams.

use std::convert::Infallible;

use async_nats::Client;
use deedlog_chain::Seq;
use deedlog_nats::broker::Fault;
use deedlog_nats::events::RETRY;
use futures::StreamExt;
use tokio::time::{MissedTickBehavior, interval, sleep};

use crate::roster::{BEAT_EVERY, Heartbeat, LEASE, Role, SavedMember};
use crate::{Member, terms};

impl Member {
    /// How this member stands now.
    pub(crate) fn beat(&self) -> Result<Heartbeat, Fault> {
        let ledger = &self.ledger;
        // Read in this order, so that the reach and the size are never behind the epoch.
        let leads = ledger.leads();
        let epoch = terms::epoch(ledger)?;
        let size = ledger.reader().head();
        let reach = terms::reach(ledger)?;
        let alarm = self.alarm.get().cloned();
        let failure = ledger.marks().failure;
        let is_sound = alarm.is_none() && failure.is_none();
        let can_lead = is_sound && (leads || ledger.check_signing_key().is_ok());
        let SavedMember { member, mut signers, swept, .. } = self.roster.lock().saved.clone();
        signers.extend(can_lead.then(|| member.clone()));
        Ok(Heartbeat {
            ledger: ledger.first_key().origin().to_owned(),
            process: self.process,
            url: self.joining.url.clone(),
            role: match (&alarm, leads && is_sound) {
                (Some(_), _) => Role::Forked,
                (None, true) => Role::Leader,
                (None, false) => Role::Follower,
            },
            hash: (size > Seq(0))
                .then(|| ledger.reader().hash(size))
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

    pub(crate) async fn keep_beating(&self) -> Infallible {
        let mut saved = None;
        loop {
            let Err(fault) = self.beat_on_one_connection(&mut saved).await;
            tracing::debug!(%fault, "no heartbeats");
            sleep(RETRY).await;
        }
    }

    async fn beat_on_one_connection(
        &self,
        saved: &mut Option<SavedMember>,
    ) -> Result<Infallible, Fault> {
        let client = self.broker.connect().await?.client();
        let mut beats = client.subscribe(self.broker.subjects().members()).await?;
        let mut ticks = interval(BEAT_EVERY);
        let mut own = self.beat()?;
        let mut unanswered = 0;
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                // What the others have said comes first, so that a backlog is not taken for silence.
                biased;
                message = beats.next() => {
                    let message = message.ok_or("the connection closed")?;
                    if let Ok(beat) = serde_json::from_slice::<Heartbeat>(&message.payload) {
                        unanswered = 0;
                        self.roster.lock().hear(beat, &own);
                    }
                }
                _ = ticks.tick() => if self.is_in_cluster() {
                    self.save(saved)?;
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

    pub(crate) async fn send(&self, client: &Client, beat: &Heartbeat) -> Result<(), Fault> {
        Ok(client
            .publish(self.broker.subjects().members(), serde_json::to_vec(beat)?.into())
            .await?)
    }

    /// Writes what the member must keep, if it differs from what was last `written`.
    pub(crate) fn save(&self, written: &mut Option<SavedMember>) -> std::io::Result<()> {
        let saved = self.roster.lock().saved.clone();
        if written.as_ref() != Some(&saved) {
            deedlog_store::write_atomically(&self.joining.file, &serde_json::to_vec(&saved)?)?;
            *written = Some(saved);
        }
        Ok(())
    }
}
