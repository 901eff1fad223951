//! Checkpoints, and proofs that an entry is in the ledger and that the ledger only grew.

use std::sync::Arc;
use std::time::Duration;

use deedlog_chain::{Checkpoint, Hash, Receipt, Seq, VerifierKey};
use deedlog_command::{Blocking, Caller, Error, SharedLedger, require};
use deedlog_policy::access::Action;
use deedlog_proto::{
    GetCheckpointRequest, GetCheckpointResponse, GetConsistencyProofRequest,
    GetInclusionProofRequest, GetReceiptRequest, GetReceiptResponse, ListSignersRequest,
    ListSignersResponse, Proof, RotateSigningKeyRequest, RotateSigningKeyResponse, WitnessStatus,
};
use deedlog_store::{Detail, Reader};
use tokio::time::timeout;

use crate::orders::OrderCopies;
use crate::witnesses::Witnesses;

/// How long a follower that is asked for a checkpoint waits for one of all that it holds.
const CHECKPOINT_WAIT: Duration = Duration::from_secs(3);

const COSIGN_EVERY: Duration = Duration::from_secs(5);

pub struct Proofs {
    ledger: SharedLedger,
    witnesses: Witnesses,
    orders: Arc<OrderCopies>,
}

impl Proofs {
    pub fn new(ledger: SharedLedger, witnesses: Witnesses, orders: Arc<OrderCopies>) -> Arc<Self> {
        Arc::new(Self { ledger, witnesses, orders })
    }

    pub fn witnesses(&self) -> Vec<WitnessStatus> {
        self.witnesses.statuses()
    }

    /// Has the witnesses cosign a checkpoint now and then, until it is dropped.
    pub async fn keep_cosigning(self: Arc<Self>) {
        while !self.witnesses().is_empty() {
            let _ = self.cosigned(&Caller::owner()).await;
            tokio::time::sleep(COSIGN_EVERY).await;
        }
    }

    pub async fn checkpoint(
        self: &Arc<Self>,
        caller: &Caller,
        _: GetCheckpointRequest,
    ) -> Result<GetCheckpointResponse, Error> {
        let (checkpoint, key) = self.cosigned(caller).await?;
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

    /// A receipt holds its entry's facts, so it is for that entry's actor, or a reader of the ledger.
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
            let record = ledger.get(seq, Detail::Facts)?.record;
            if record.actor != caller.name {
                require(&caller, Action::ReadFacts)?;
            }
            let previous = ledger.hash(seq.previous())?;
            let proof = ledger.prove_inclusion(seq, checkpoint.size)?;
            let receipt = Receipt::new(previous, record.bytes, proof, checkpoint);
            let receipt = receipt.map_err(|error| Error::Damaged(error.to_string()))?;
            Ok(GetReceiptResponse { receipt: receipt.to_string() })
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
