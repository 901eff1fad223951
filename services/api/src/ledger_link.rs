//! What a gateway node copies from the ledger: the keys, so that checking one costs no round trip,
//! and word of erasures, which must reach its stored results and files.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use deedlog_access::keys::{Credential, Keyring, Lapse, messages};
use deedlog_client::{Client, Code, Error};
use deedlog_events::identity::Grant;
use deedlog_files::Machine;
use deedlog_proto::{FindErasedCallsRequest, GetKeyringRequest, GetKeyringResponse};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::poll::Poll;

/// A revocation must arrive within a second.
const POLL_EVERY: Duration = Duration::from_millis(200);
/// However many unknown keys come, the ledger is asked no more often.
const LEAST_GAP: Duration = Duration::from_millis(20);
const CALLS_PER_REQUEST: usize = 1000;
const ERASE_RETRY: Duration = Duration::from_secs(5);

pub(crate) struct LedgerLink {
    ledger: Client,
    keys: Keyring,
    trusted_until: Mutex<Instant>,
    own_grant: Mutex<Option<Grant>>,
    last_erasure: watch::Sender<u64>,
    poll: Poll,
}

impl LedgerLink {
    pub(crate) async fn start(ledger: Client, data_dir: PathBuf) -> Result<Arc<Self>, Error> {
        if let Err(error) = ledger.get_keyring(GetKeyringRequest::default()).await
            && (refuses_gateway(&error) || error.code == Code::Unimplemented)
        {
            return Err(error);
        }
        let link = Arc::new(Self {
            ledger,
            keys: Keyring::default(),
            trusted_until: Mutex::new(Instant::now()),
            own_grant: Mutex::default(),
            last_erasure: watch::Sender::new(0),
            poll: Poll::new("the ledger", POLL_EVERY, LEAST_GAP),
        });
        let kept = Arc::clone(&link);
        tokio::spawn(async move {
            tokio::join!(kept.poll.run(|| kept.refresh()), kept.follow_erasures(&data_dir))
        });
        Ok(link)
    }

    pub(crate) fn is_up(&self) -> bool {
        self.poll.standing().is_ok()
    }

    /// Until when no revocation or erasure that is older than a lease can have been missed.
    pub(crate) fn trusted_until(&self) -> Instant {
        *self.trusted_until.lock()
    }

    /// Whose key this is or was. One that is not known may just have been made, so the ledger is asked.
    pub(crate) async fn recognise(&self, secret: &str) -> Result<Option<Credential>, Status> {
        self.known(|| self.keys.by_secret(secret)).await
    }

    pub(crate) async fn holder_revoked(&self, name: &str) -> Result<CancellationToken, Status> {
        // The keys come with the gateway's own grant.
        self.own_grant().await?;
        Ok(self.keys.holder_revoked(name))
    }

    pub(crate) async fn own_grant(&self) -> Result<Grant, Status> {
        let grant = self.known(|| self.own_grant.lock().clone()).await?;
        grant.ok_or_else(|| Status::unavailable("the ledger has refused this gateway's key"))
    }

    async fn known<T>(&self, find: impl Fn() -> Option<T>) -> Result<Option<T>, Status> {
        if let Some(found) = find() {
            return Ok(Some(found));
        }
        self.poll.afresh().await.map_err(Status::unavailable)?;
        Ok(find())
    }

    async fn refresh(&self) -> Result<(), String> {
        let version = self.keys.version();
        let erasure_seq = *self.last_erasure.borrow();
        let asked_at = Instant::now();
        match self.ledger.get_keyring(GetKeyringRequest { version, erasure_seq }).await {
            Ok(answer) => self.take(answer, asked_at).map_err(|error| error.to_string()),
            Err(error) if refuses_gateway(&error) => {
                // It would hear of no more revocations, so it serves nobody.
                self.keys.replace(String::new(), []);
                *self.own_grant.lock() = None;
                Err(format!("it refuses this gateway: {error}"))
            }
            Err(error) => Err(error.message),
        }
    }

    fn take(
        &self,
        answer: GetKeyringResponse,
        asked_at: Instant,
    ) -> Result<(), deedlog_command::Error> {
        if answer.version != self.keys.version() {
            let read = answer.keys.into_iter().map(|known| {
                let key = known.key.unwrap_or_default();
                let lapse = Lapse::on_record(key.revoked_at.is_some(), key.suspended);
                messages::created(key, known.hash).map(|created| (created, lapse))
            });
            self.keys.replace(answer.version, read.collect::<Result<Vec<_>, _>>()?);
        }
        *self.own_grant.lock() = Some(messages::grant(answer.gateway.unwrap_or_default())?);
        *self.trusted_until.lock() = asked_at + deedlog_cluster::LEASE;
        self.last_erasure.send_replace(answer.erasure_seq);
        Ok(())
    }

    async fn follow_erasures(&self, data_dir: &Path) {
        let mut erasures = self.last_erasure.subscribe();
        let mut done = 0;
        loop {
            let Ok(last) = erasures.wait_for(|last| *last > done).await.map(|last| *last) else {
                return;
            };
            match self.remove_erased(data_dir, done).await {
                Ok(()) => done = last,
                Err(error) => {
                    tracing::warn!(%error, "cannot yet remove the stored results of erased calls");
                    tokio::time::sleep(ERASE_RETRY).await;
                }
            }
        }
    }

    /// A result's file is named for its call.
    async fn remove_erased(&self, data_dir: &Path, after_seq: u64) -> io::Result<()> {
        if let Some(machine) = Machine::existing(&self.ledger, data_dir, Default::default())
            .await
            .map_err(io::Error::other)?
        {
            machine.follow_erasures().await.map_err(io::Error::other)?;
        }
        let results_dir = data_dir.join(deedlog_config::RESULT_FILES);
        let files = match fs::read_dir(&results_dir) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            files => files?,
        };
        let names = files.map(|file| Ok(file?.file_name().to_string_lossy().into_owned()));
        for stored in names.collect::<io::Result<Vec<_>>>()?.chunks(CALLS_PER_REQUEST) {
            let request = FindErasedCallsRequest { call_ids: stored.to_vec(), after_seq };
            let erased =
                self.ledger.find_erased_calls(request).await.map_err(io::Error::other)?.call_ids;
            for name in stored.iter().filter(|name| erased.contains(name)) {
                fs::remove_file(results_dir.join(name))?;
            }
        }
        Ok(())
    }
}

fn refuses_gateway(error: &Error) -> bool {
    matches!(error.code, Code::Unauthenticated | Code::PermissionDenied)
}
