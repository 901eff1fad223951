//! The client of a C2SP tlog-witness: it has checkpoints cosigned by someone who remembers the last.

mod http;

use std::time::Duration;

use deedlog_chain::{Checkpoint, Seq, WitnessKey};
use deedlog_store::{ReadError, Reader};
use reqwest::{StatusCode, Url};

pub use self::http::{Endpoint, PostError};

/// One attempt learns the witness's size and the next succeeds, unless another client races us.
const ATTEMPTS: usize = 3;

/// Why there is no cosignature. No message repeats the URL, which may hold credentials.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Post(#[from] PostError),
    #[error("it does not know {0}; check its url, and give its operator the verifier key")]
    UnknownLedger(String),
    #[error(
        "it has cosigned {seen} entries, more than this checkpoint's {size}: the ledger may have been rolled back"
    )]
    Ahead { seen: Seq, size: Seq },
    #[error(
        "the first {0} entries are not those that it cosigned: the ledger may have been forked"
    )]
    Inconsistent(Seq),
    #[error("its reply holds no valid cosignature by {0}")]
    NotCosigned(WitnessKey),
    #[error("it does not answer as a witness: {0}")]
    Protocol(String),
    #[error(transparent)]
    Ledger(#[from] ReadError),
}

#[derive(Debug)]
pub struct Witness {
    endpoint: Endpoint,
    key: WitnessKey,
    /// What it last cosigned for us. Only a guess: it corrects us if that is wrong.
    last_size: Seq,
}

impl Witness {
    /// `url` is the submission prefix, without `/add-checkpoint`. `timeout` bounds each request.
    pub fn new(url: &str, key: WitnessKey, timeout: Duration) -> Result<Self, Error> {
        let mut url = Url::parse(url).map_err(|_| PostError::Url)?;
        url.path_segments_mut().map_err(|()| PostError::Url)?.pop_if_empty().push("add-checkpoint");
        Ok(Self { endpoint: Endpoint::new(url, timeout)?, key, last_size: Seq(0) })
    }

    pub fn key(&self) -> &WitnessKey {
        &self.key
    }

    /// A checkpoint of `ledger`, with this witness's cosignature beside any that it had.
    pub async fn cosign(
        &mut self,
        ledger: &Reader,
        checkpoint: &Checkpoint,
    ) -> Result<Checkpoint, Error> {
        let size = checkpoint.size;
        let mut old = self.last_size.min(size);
        for _ in 0..ATTEMPTS {
            let proof = ledger.prove_consistency(old, size)?;
            let proof: String = proof.iter().map(|hash| hash.to_base64() + "\n").collect();
            let body = format!("old {old}\n{proof}\n{checkpoint}");
            let (status, reply) = self.endpoint.post("text/plain", body.into()).await?;
            let reply = String::from_utf8_lossy(&reply);
            match status {
                StatusCode::OK => {
                    self.last_size = size;
                    let mut cosigned = checkpoint.clone();
                    let added = cosigned.add_cosignature(&self.key, &reply);
                    return added
                        .map(|()| cosigned)
                        .map_err(|_| Error::NotCosigned(self.key.clone()));
                }
                StatusCode::CONFLICT => match reply.trim().parse().map(Seq) {
                    Ok(seen) if seen > size => return Err(Error::Ahead { seen, size }),
                    // The size was right, so it is the root that differs.
                    Ok(seen) if seen == old => return Err(Error::Inconsistent(old)),
                    Ok(seen) => old = seen,
                    Err(_) => return Err(Error::Protocol("its conflict names no size".into())),
                },
                StatusCode::UNPROCESSABLE_ENTITY => return Err(Error::Inconsistent(old)),
                StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => {
                    return Err(Error::UnknownLedger(checkpoint.origin.clone()));
                }
                other => return Err(Error::Protocol(format!("status {other}"))),
            }
        }
        Err(Error::Protocol(format!("its size changed {ATTEMPTS} times in a row")))
    }
}
