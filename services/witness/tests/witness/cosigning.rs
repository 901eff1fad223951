//! A real witness cosigns a growing ledger, and no other history.

use deedlog_chain::Seq;
use deedlog_witness::{Error, Witness};

use crate::litewitness::Litewitness;
use crate::{Log, PATIENCE, ledger_key};

fn admitting() -> Litewitness {
    let server = Litewitness::start();
    server.admit(ledger_key().verifier_key());
    server
}

#[tokio::test]
async fn a_ledger_is_cosigned_from_size_0_as_it_grows_or_stands_still() {
    let server = admitting();
    let log = Log::of(0).await;
    let mut witness = server.client();
    for more in [0, 1, 0, 6, 200] {
        log.grow(more).await;
        let cosigned = log.cosign(&mut witness).await.unwrap();
        assert_eq!(cosigned.size, log.ledger.reader().head());
        cosigned.check_cosigned(&server.key).unwrap();
        cosigned.check(ledger_key().verifier_key()).unwrap();
    }
}

#[tokio::test]
async fn after_a_restart_the_witness_tells_where_to_prove_from() {
    let server = admitting();
    let log = Log::of(5).await;
    log.cosign(&mut server.client()).await.unwrap();
    log.grow(9).await;
    let cosigned = log.cosign(&mut server.client()).await.unwrap();
    cosigned.check_cosigned(&server.key).unwrap();
}

#[tokio::test]
async fn two_witnesses_cosign_one_checkpoint() {
    let first = admitting();
    let second = admitting();
    let log = Log::of(3).await;
    let once = log.cosign(&mut first.client()).await.unwrap();
    let twice = second.client().cosign(log.ledger.reader(), &once).await.unwrap();
    twice.check_cosigned(&first.key).unwrap();
    twice.check_cosigned(&second.key).unwrap();

    let mut mistaken =
        Witness::new(&format!("{}/", first.url), second.key.clone(), PATIENCE).unwrap();
    let error = log.cosign(&mut mistaken).await.unwrap_err();
    assert!(matches!(error, Error::NotCosigned(_)), "{error}");
}

#[tokio::test]
async fn a_rollback_and_a_fork_get_no_cosignature() {
    let server = admitting();
    let honest = Log::of(5).await;
    let other = Log::of(4).await;
    let mut witness = server.client();
    honest.cosign(&mut witness).await.unwrap();
    let error = other.cosign(&mut witness).await.unwrap_err();
    assert!(matches!(error, Error::Ahead { seen: Seq(5), size: Seq(4) }), "{error}");
    for _ in 0..2 {
        other.grow(1).await;
        let error = other.cosign(&mut witness).await.unwrap_err();
        assert!(matches!(error, Error::Inconsistent(Seq(5))), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rotated_key_is_cosigned_once_the_witness_admits_it() {
    let server = admitting();
    let log = Log::of(3).await;
    let mut witness = server.client();
    log.cosign(&mut witness).await.unwrap();
    let next = tokio::task::block_in_place(|| log.ledger.rotate_key("owner")).unwrap();
    let error = log.cosign(&mut witness).await.unwrap_err();
    assert!(matches!(&error, Error::UnknownLedger(origin) if origin == next.origin()), "{error}");
    server.admit(&next);
    log.cosign(&mut witness).await.unwrap().check_cosigned(&server.key).unwrap();
}
