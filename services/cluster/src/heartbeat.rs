//! Sends this member's heartbeats and takes in the others'. They go by plain NATS, so they keep
//! coming while JetStream elects, or has lost its streams. They go by every server, so they keep
//! coming where a route between two is cut.

use std::convert::Infallible;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use deedlog_chain::Seq;
use deedlog_nats::broker::Fault;
use deedlog_nats::events::RETRY;
use futures::StreamExt;
use futures::future::join_all;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::beat::{Heartbeat, Role};
use crate::roster::{BEAT_EVERY, LEASE};
use crate::saved::SavedMember;
use crate::{Member, terms};

impl Member {
    /// How this member stands now.
    pub(crate) fn beat(&self) -> Result<Heartbeat, Fault> {
        let ledger = &self.ledger;
        // Read in this order, so that the size is never older than a heartbeat that it answers, nor
        // behind the epoch.
        let (sent_ms, heard, saved) = {
            let mut roster = self.roster.lock();
            (roster.next_stamp(), roster.stamps_heard(), roster.saved.clone())
        };
        let leads = ledger.leads();
        let epoch = terms::epoch(ledger)?;
        let size = ledger.reader().head();
        let reach = terms::reach(ledger)?;
        let erased = ledger.erased_through()?;
        let alarm = self.alarm();
        let failure = ledger.marks().failure;
        let is_sound = alarm.is_none() && failure.is_none();
        let can_lead = is_sound && (leads || ledger.check_signing_key().is_ok());
        let SavedMember { member, mut signers, mut members, swept, retired_brokers, .. } = saved;
        signers.extend(can_lead.then(|| member.clone()));
        members.insert(member.clone(), erased);
        Ok(Heartbeat {
            ledger: ledger.first_key().origin().to_owned(),
            process: self.process,
            pass: self.pass,
            url: self.joining.url.clone(),
            role: match (&alarm, leads && is_sound) {
                (Some(_), _) => Role::Forked,
                (None, true) => Role::Leader,
                (None, false) => Role::Follower,
            },
            replicated: ledger.is_replicating(),
            wants_refill: !leads && self.is_stuck.load(Ordering::Relaxed),
            hash: (size > Seq(0))
                .then(|| ledger.reader().hash(size))
                .transpose()?
                .map(|hash| hash.to_string()),
            checkpoint: leads.then(|| ledger.signed().1.to_string()),
            problem: alarm.or(failure).or_else(|| self.problem.lock().clone()),
            member,
            sent_ms,
            heard,
            can_lead,
            epoch,
            size,
            reach,
            signers,
            members,
            swept,
            retired_brokers,
        })
    }

    pub(crate) async fn keep_beating(&self) {
        let own = watch::Sender::new(None);
        let carry = async |server| -> Infallible {
            loop {
                let Err(fault) = self.carry_beats(server, own.subscribe()).await;
                tracing::debug!(%fault, "no heartbeats");
                sleep(RETRY).await;
            }
        };
        let beat = async {
            loop {
                match self.next_beat() {
                    Ok(beat) => drop(own.send_replace(Some(beat))),
                    Err(fault) => tracing::debug!(%fault, "no heartbeat"),
                }
                let _ = timeout(BEAT_EVERY, self.beat_now.notified()).await;
            }
        };
        tokio::join!(beat, join_all((0..self.broker.server_count()).map(carry)));
    }

    fn next_beat(&self) -> Result<Heartbeat, Fault> {
        if self.is_in_cluster() {
            self.save()?;
        }
        let own = self.beat()?;
        self.ledger.point_to_leader(self.roster.lock().leader_url(&own));
        Ok(own)
    }

    /// Sends and receives by one server.
    async fn carry_beats(
        &self,
        server: usize,
        mut own: watch::Receiver<Option<Heartbeat>>,
    ) -> Result<Infallible, Fault> {
        let client = self.broker.connect_to(server).await?.client();
        let subject = self.broker.subjects().members();
        let mut beats = client.subscribe(subject.clone()).await?;
        let mut unanswered = 0;
        own.mark_changed();
        loop {
            tokio::select! {
                // What the others have said comes first, so that a backlog is not taken for silence.
                biased;
                message = beats.next() => {
                    let message = message.ok_or("the connection closed")?;
                    if let (Ok(beat), Some(own)) = (serde_json::from_slice(&message.payload), &*own.borrow()) {
                        unanswered = 0;
                        if self.roster.lock().hear(beat, own) {
                            self.beat_now.notify_one();
                        }
                    }
                }
                _ = own.changed() => if self.is_in_cluster() {
                    let Some(payload) = own.borrow().as_ref().map(encode) else { continue };
                    client.publish(subject.clone(), payload).await?;
                    unanswered += 1;
                    if BEAT_EVERY * unanswered > LEASE / 2 {
                        return Err("the broker does not answer".into());
                    }
                },
            }
        }
    }

    /// Sends one heartbeat in this role, by any server.
    pub(crate) async fn send_beat(&self, role: Role) -> Result<(), Fault> {
        let payload = &encode(&Heartbeat { role, ..self.beat()? });
        let send = |context: async_nats::jetstream::Context| async move {
            context.client().publish(self.broker.subjects().members(), payload.clone()).await?;
            Ok(context.client().flush().await?)
        };
        // A connection that was left idle may have broken, and a flush would not show that.
        self.commits.links.move_on();
        self.commits.links.ask(send).await
    }
}

fn encode(beat: &Heartbeat) -> Bytes {
    serde_json::to_vec(beat).expect("a heartbeat is plain JSON").into()
}
