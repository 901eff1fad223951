use std::sync::Arc;

use deedlog_access::keys::view::FOLD;
use deedlog_access::keys::{Keys, Lapse};
use deedlog_command::{Caller, Error};
use deedlog_events::identity::Role;
use deedlog_proto::{CreateKeyRequest, Key, ListKeysRequest, RevokeKeyRequest};
use deedlog_testkit::{Scratch, caller, event};
use serde_json::json;

fn keys_on(scratch: &Scratch) -> Arc<Keys> {
    Keys::new(scratch.ledger.clone(), scratch.projection(&FOLD))
}

/// Gives the key's secret.
async fn create(keys: &Keys, name: &str) -> Result<String, Error> {
    let key = Some(Key { name: name.into(), role: "agent".into(), ..Key::default() });
    Ok(keys.create(&Caller::owner(), CreateKeyRequest { key }).await?.secret)
}

#[tokio::test]
async fn a_name_is_free_again_once_revoked_and_its_next_key_is_someone_else() {
    let scratch = Scratch::default();
    let keys = keys_on(&scratch);
    let secret = create(&keys, "bot").await.unwrap();
    let first = keys.recognise(&secret).await.unwrap().unwrap();
    assert_eq!(first.lapse(), None);
    assert!(matches!(create(&keys, "bot").await, Err(Error::Taken(_))));

    keys.revoke(&Caller::owner(), RevokeKeyRequest { name: "bot".into() }).await.unwrap();
    assert_eq!(first.lapse(), Some(Lapse::Revoked));
    let second = keys.recognise(&create(&keys, "bot").await.unwrap()).await.unwrap().unwrap();
    assert_eq!([&*first.principal.name, &*second.principal.name], ["bot", "bot#2"]);
    assert!(!scratch.stored_text().contains(&secret));
}

#[tokio::test]
async fn no_key_passes_for_an_actor_that_has_none() {
    let scratch = Scratch::default();
    let keys = keys_on(&scratch);
    for name in ["owner", "node", "agent:a", "oauth:a", "nats:a", "bot#2"] {
        assert!(matches!(create(&keys, name).await, Err(Error::Invalid(_))), "{name}");
    }
    assert!(scratch.kinds().is_empty());
}

#[tokio::test]
async fn a_restore_in_doubt_suspends_the_keys_before_it_until_it_is_confirmed() {
    let scratch = Scratch::default();
    let keys = keys_on(&scratch);
    let suspended = async || {
        let listed = keys.list(&Caller::owner(), ListKeysRequest {}).await.unwrap().keys;
        Vec::from_iter(listed.into_iter().filter(|key| key.suspended).map(|key| key.name))
    };
    let confirmed =
        |doubt| [event("ledger.confirmed", "ledger/doubts", &json!({ "doubt": doubt }))];
    create(&keys, "before").await.unwrap();
    scratch.append("node", &[event("ledger.restore_in_doubt", "ledger/doubts", &json!({}))]).await;
    create(&keys, "after").await.unwrap();

    scratch.append("owner", &confirmed("clock")).await;
    assert_eq!(suspended().await, ["before"]);
    scratch.append("owner", &confirmed("restore")).await;
    assert!(suspended().await.is_empty());
}

#[tokio::test]
async fn only_an_admin_lists_keys() {
    let scratch = Scratch::default();
    let keys = keys_on(&scratch);
    for role in Role::ALL {
        let listed = keys.list(&caller("someone", *role), ListKeysRequest {}).await;
        assert_eq!(listed.is_ok(), *role == Role::Admin, "{role}");
    }
}
