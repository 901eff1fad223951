//! Has the configured witnesses cosign checkpoints: in the background, and when one is asked for.

use std::path::PathBuf;
use std::time::Duration;

use deedlog_chain::Checkpoint;
use deedlog_config::WitnessEntry;
use deedlog_proto::WitnessStatus;
use deedlog_store::Ledger;
use deedlog_witness::Witness;
use futures::future::join_all;

const TIMEOUT: Duration = Duration::from_secs(3);

/// A witness, or why its entry cannot be used.
type Client = Result<Witness, String>;

pub struct Witnesses {
    /// With the last checkpoint that any of them cosigned. Held for a whole round.
    clients: tokio::sync::Mutex<(Vec<Client>, Option<Checkpoint>)>,
    statuses: parking_lot::Mutex<Vec<WitnessStatus>>,
    file: PathBuf,
}

impl Witnesses {
    pub fn new(entries: &[WitnessEntry], file: PathBuf) -> Self {
        let client = |entry: &WitnessEntry| {
            Witness::new(&entry.url, entry.key.clone(), TIMEOUT).map_err(|error| error.to_string())
        };
        let status = |entry: &WitnessEntry| WitnessStatus {
            name: entry.key.name().to_owned(),
            size: 0,
            problem: None,
        };
        Self {
            clients: (entries.iter().map(client).collect(), None).into(),
            statuses: parking_lot::Mutex::new(entries.iter().map(status).collect()),
            file,
        }
    }

    pub fn statuses(&self) -> Vec<WitnessStatus> {
        self.statuses.lock().clone()
    }

    /// The last checkpoint that any of them cosigned, also before a restart.
    pub(crate) fn kept(&self) -> Option<Checkpoint> {
        std::fs::read_to_string(&self.file).ok()?.parse().ok()
    }

    /// This checkpoint or a later one, with the cosignature of each witness that gives one in time.
    /// Only the leader asks them.
    pub(crate) async fn cosign(&self, ledger: &Ledger, checkpoint: Checkpoint) -> Checkpoint {
        if !ledger.leads() {
            return checkpoint;
        }
        let ledger = ledger.reader();
        let (clients, last) = &mut *self.clients.lock().await;
        // A witness takes an older checkpoint for a rollback.
        let base = last.clone().filter(|last| last.size >= checkpoint.size).unwrap_or(checkpoint);
        let answers = clients.iter_mut().map(async |client| {
            let witness = client.as_mut().map_err(|problem| problem.clone())?;
            let cosigned = match base.check_cosigned(witness.key()) {
                Ok(_) => base.clone(),
                Err(_) => witness.cosign(ledger, &base).await.map_err(|error| error.to_string())?,
            };
            Ok::<_, String>((witness.key().clone(), cosigned))
        });
        let answers = join_all(answers).await;
        let mut merged = base.clone();
        for (status, answer) in self.statuses.lock().iter_mut().zip(answers) {
            let added = answer.and_then(|(key, cosigned)| {
                merged
                    .add_cosignature(&key, &cosigned.to_string())
                    .map_err(|error| error.to_string())
            });
            match &added {
                Ok(_) => status.size = merged.size.0,
                Err(problem) if status.problem.as_ref() != Some(problem) => {
                    tracing::warn!(witness = status.name, problem, "a witness does not cosign")
                }
                Err(_) => {}
            }
            status.problem = added.err();
        }
        if merged != base {
            if let Err(error) =
                deedlog_store::write_atomically(&self.file, merged.to_string().as_bytes())
            {
                tracing::warn!(%error, "cannot keep the cosigned checkpoint");
            }
            *last = Some(merged.clone());
        }
        merged
    }
}
