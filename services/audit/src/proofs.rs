//! Checkpoints, and proofs that an entry is in the ledger and that the ledger only grew.

use std::sync::Arc;
use std::time::Duration;

use deedlog_activity::view::{Filter, row_of};
use deedlog_chain::{Checkpoint, Hash, Seq, VerifierKey};
use deedlog_command::{Blocking, Caller, Error, SharedLedger, require, require_role};
use deedlog_events::Decoded;
use deedlog_policy::access::Action;
use deedlog_proto::{
    GetCheckpointRequest, GetCheckpointResponse, GetConsistencyProofRequest,
    GetInclusionProofRequest, GetReceiptRequest, GetReceiptResponse, ListSignersRequest,
    ListSignersResponse, Proof, RotateSigningKeyRequest, RotateSigningKeyResponse, WitnessStatus,
};
use deedlog_store::{Detail, Reader};
use tokio::time::timeout;

use crate::orders::OrderCopies;
use crate::timestamps::Timestamps;
use crate::witnesses::Witnesses;

/// How long a follower that is asked for a checkpoint waits for one of all that it holds.
const CHECKPOINT_WAIT: Duration = Duration::from_secs(3);

const COSIGN_EVERY: Duration = Duration::from_secs(5);

const STAMP_CHECK_EVERY: Duration = Duration::from_secs(1);

pub struct Proofs {
    ledger: SharedLedger,
    witnesses: Witnesses,
    timestamps: Arc<Timestamps>,
    orders: Arc<OrderCopies>,
}

impl Proofs {
    pub fn new(
        ledger: SharedLedger,
        witnesses: Witnesses,
        timestamps: Arc<Timestamps>,
        orders: Arc<OrderCopies>,
    ) -> Arc<Self> {
        Arc::new(Self { ledger, witnesses, timestamps, orders })
    }

    pub fn witnesses(&self) -> Vec<WitnessStatus> {
        self.witnesses.statuses()
    }

    pub fn timestamp_authorities(&self) -> Vec<WitnessStatus> {
        self.timestamps.statuses()
    }

    /// Has the witnesses cosign a checkpoint now and then, until it is dropped.
    pub async fn keep_cosigning(self: Arc<Self>) {
        while !self.witnesses().is_empty() {
            // The next one takes the place of the last, whose time may be the first for some entries.
            if let Some(kept) = self.witnesses.kept()
                && let Err(error) = self.timestamps.record_cosigned(&kept).await
            {
                tracing::debug!(%error, "cannot record a cosigned checkpoint");
            }
            let _ = self.cosigned(&Caller::owner()).await;
            tokio::time::sleep(COSIGN_EVERY).await;
        }
    }

    /// The same for the timestamp authorities.
    pub async fn keep_stamping(self: Arc<Self>) {
        while !self.timestamp_authorities().is_empty() {
            self.timestamps.stamp(false).await;
            tokio::time::sleep(STAMP_CHECK_EVERY).await;
        }
    }

    /// For a node that stops, whose last entries would otherwise wait for its next start.
    pub async fn vouch_for_last_entries(self: &Arc<Self>) {
        self.timestamps.stamp(true).await;
        if self.ledger.leads() && !self.witnesses().is_empty() {
            let _ = self.cosigned(&Caller::owner()).await;
        }
    }

    /// As [`Self::cosigned`], after a stamp of all that is committed. Each stamp is an entry, so not every key can ask for one.
    pub(crate) async fn stamped(
        self: &Arc<Self>,
        caller: &Caller,
    ) -> Result<(Checkpoint, VerifierKey), Error> {
        if require(caller, Action::ReadFacts).is_ok() {
            self.timestamps.stamp(true).await;
        }
        self.cosigned(caller).await
    }

    pub async fn checkpoint(
        self: &Arc<Self>,
        caller: &Caller,
        _: GetCheckpointRequest,
    ) -> Result<GetCheckpointResponse, Error> {
        let (checkpoint, key) = self.stamped(caller).await?;
        Ok(GetCheckpointResponse {
            note: checkpoint.to_string(),
            size: checkpoint.size.0,
            verifier_key: key.into(),
        })
    }

    pub async fn inclusion(
        self: &Arc<Self>,
        caller: &Caller,
        request: GetInclusionProofRequest,
    ) -> Result<Proof, Error> {
        let seq = Seq(request.seq);
        self.prove(caller, seq, request.size, move |ledger, size| {
            Ok(ledger.prove_inclusion(seq, size)?)
        })
        .await
    }

    pub async fn consistency(
        self: &Arc<Self>,
        caller: &Caller,
        request: GetConsistencyProofRequest,
    ) -> Result<Proof, Error> {
        let old_size = Seq(request.old_size);
        self.prove(caller, old_size, request.size, move |ledger, size| {
            Ok(ledger.prove_consistency(old_size, size)?)
        })
        .await
    }

    /// A receipt holds its entry's facts, so it is for that entry's actor, or a reader within whose scopes it lies.
    pub async fn receipt(
        self: &Arc<Self>,
        caller: &Caller,
        request: GetReceiptRequest,
    ) -> Result<GetReceiptResponse, Error> {
        let (checkpoint, _) = self.cosigned(caller).await?;
        let caller = caller.clone();
        let seq = Seq(request.seq);
        self.blocking(move |this| {
            let ledger = this.ledger.reader();
            let entry = Decoded::from(ledger.get(seq, Detail::Facts)?);
            if entry.record.actor != caller.name {
                let row = row_of(ledger, &entry, seq)?;
                let is_within =
                    row.is_some_and(|row| Filter::default().within(&caller.grant).matches(&row));
                if is_within {
                    require_role(&caller, Action::ReadFacts)?
                } else {
                    require(&caller, Action::ReadFacts)?
                }
            }
            Ok(GetReceiptResponse { receipt: ledger.receipt(seq, checkpoint)?.to_string() })
        })
        .await
    }

    /// The keys that the ledger has had, from the first.
    pub async fn signers(
        &self,
        caller: &Caller,
        _: ListSignersRequest,
    ) -> Result<ListSignersResponse, Error> {
        require(caller, Action::Observe)?;
        let keys = self.ledger.signers()?;
        Ok(ListSignersResponse { verifier_keys: keys.into_iter().map(String::from).collect() })
    }

    /// Signs from now on with a new key, under a new origin, which the old key vouches for.
    pub async fn rotate_signing_key(
        self: &Arc<Self>,
        caller: &Caller,
        _: RotateSigningKeyRequest,
    ) -> Result<RotateSigningKeyResponse, Error> {
        require(caller, Action::Administer)?;
        let actor = caller.name.clone();
        let key = self.blocking(move |this| Ok(this.ledger.rotate_key(&actor)?)).await?;
        self.orders.update().await?;
        Ok(RotateSigningKeyResponse { verifier_key: key.into() })
    }

    /// The last checkpoint that was signed. It signs none.
    pub async fn last_checkpoint(self: &Arc<Self>) -> Result<Checkpoint, Error> {
        self.blocking(|this| Ok(this.ledger.signed().1)).await
    }

    /// Signs all that is committed, and has the witnesses cosign it. A follower gives its leader's
    /// latest checkpoint.
    pub(crate) async fn cosigned(
        self: &Arc<Self>,
        caller: &Caller,
    ) -> Result<(Checkpoint, VerifierKey), Error> {
        require(caller, Action::Observe)?;
        self.await_checkpoint().await?;
        let signed = self.blocking(|this| {
            this.ledger.checkpoint()?;
            Ok(this.ledger.signed())
        });
        let (key, checkpoint) = signed.await?;
        let cosigned = self.witnesses.cosign(&self.ledger, checkpoint.clone()).await;
        // The key may have been rotated meanwhile.
        let latest = if cosigned.origin == key.origin() { cosigned } else { checkpoint };
        Ok((latest, key))
    }

    /// A proof for `size`: by default the last signed one, if that is at least `least`.
    async fn prove(
        self: &Arc<Self>,
        caller: &Caller,
        least: Seq,
        size: Option<u64>,
        prove: impl FnOnce(&Reader, Seq) -> Result<Vec<Hash>, Error> + Send + 'static,
    ) -> Result<Proof, Error> {
        require(caller, Action::Observe)?;
        self.blocking(move |this| {
            let signed = || Some(this.ledger.signed().1.size).filter(|signed| *signed >= least);
            let size = match size.map(Seq).or_else(signed) {
                Some(size) => size,
                None => this.ledger.checkpoint()?.size,
            };
            let hashes = prove(this.ledger.reader(), size)?;
            Ok(Proof {
                size: size.0,
                hashes: hashes.iter().map(|hash| hash.0.to_vec().into()).collect(),
            })
        })
        .await
    }

    /// On a follower, waits a moment for the leader's checkpoint of all that is here.
    async fn await_checkpoint(&self) -> Result<(), Error> {
        let head = self.ledger.reader().head();
        let mut adopted = self.ledger.adopted_checkpoints();
        if self.ledger.leads() {
            return Ok(());
        }
        let _ = timeout(CHECKPOINT_WAIT, async {
            while let (_, latest) = self.ledger.signed()
                && (latest.size < head || !latest.is_signed())
            {
                let _ = adopted.changed().await;
            }
        })
        .await;
        if self.ledger.signed().1.is_signed() {
            return Ok(());
        }
        Err(Error::Stale("this follower has had no checkpoint from a leader yet".into()))
    }
}
