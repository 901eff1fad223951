//! After any commands, the live views equal a rebuild, and both equal a model that keeps a stack of texts.

use std::collections::BTreeMap;

use deedlog_events::memory::Status;
use deedlog_testkit::Scratch;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::agent::{Agent, id_of};

#[derive(Debug, Clone)]
enum Step {
    Commit,
    /// Commits a memory that contradicts this one.
    Challenge(usize),
    Confirm(usize),
    Reject(usize),
    Correct(usize),
    Undo(usize),
    Forget(usize),
}

#[derive(Debug, Clone)]
struct Memory {
    id: String,
    status: Status,
    text: String,
    /// What each undo goes back to. When it is empty an undo retires the memory.
    earlier: Vec<(Status, String)>,
    rival: Option<usize>,
    superseded_by: Option<usize>,
}

impl Memory {
    fn change(&mut self, status: Status, text: String) {
        self.earlier.push((self.status, std::mem::replace(&mut self.text, text)));
        self.status = status;
    }
}

/// Takes a step in memory and in the model, which must agree on whether it is allowed.
async fn take(owner: &Agent, model: &mut Vec<Memory>, step: &Step, text: String) {
    let pick = |index: &usize| (!model.is_empty()).then(|| index % model.len());
    let at = match step {
        Step::Commit => None,
        Step::Challenge(i)
        | Step::Confirm(i)
        | Step::Reject(i)
        | Step::Correct(i)
        | Step::Undo(i)
        | Step::Forget(i) => pick(i),
    };
    let Some(at) = at.filter(|_| !matches!(step, Step::Challenge(_))) else {
        let rival = at.filter(|at| model[*at].status == Status::Active);
        let refs = Vec::from_iter(rival.map(|at| model[at].id.clone()));
        let id =
            id_of(&owner.commit_with(&text, json!({ "contradiction_refs": refs })).await.unwrap());
        let status = if rival.is_some() { Status::PendingConfirmation } else { Status::Active };
        return model.push(Memory {
            id,
            status,
            text,
            earlier: Vec::new(),
            rival,
            superseded_by: None,
        });
    };
    let Memory { id, status, rival, .. } = model[at].clone();
    let answer = |action: &str| owner.confirm(json!({ "confirmation_id": id, "action": action }));
    let (done, allowed) = match step {
        Step::Confirm(_) => (answer("confirm").await, status.is_pending()),
        Step::Reject(_) => (answer("reject").await, status.is_pending()),
        Step::Correct(_) => (owner.correct(&id, &text).await, status == Status::Active),
        Step::Undo(_) => {
            let undo = owner.undo(json!({ "memory_id": id })).await;
            (undo, ![Status::Undone, Status::Rejected, Status::Superseded].contains(&status))
        }
        _ => (owner.forget(&id).await, true),
    };
    assert_eq!(done.is_ok(), allowed, "{step:?} on {:?}", model[at]);
    match step {
        _ if !allowed => {}
        Step::Confirm(_) => {
            model[at].status = Status::Active;
            if let Some(rival) = rival.filter(|rival| model[*rival].status == Status::Active) {
                model[rival].status = Status::Superseded;
                model[rival].superseded_by = Some(at);
            }
        }
        Step::Reject(_) => model[at].status = Status::Rejected,
        Step::Correct(_) => model[at].change(Status::Active, text),
        Step::Forget(_) if status != Status::Forgotten => {
            let text = model[at].text.clone();
            model[at].change(Status::Forgotten, text);
        }
        Step::Undo(_) => {
            let retired = (Status::Undone, model[at].text.clone());
            (model[at].status, model[at].text) = model[at].earlier.pop().unwrap_or(retired);
            // What is superseded stays so only while its successor stands.
            for index in 0..model.len() {
                if model[index].status == Status::Superseded
                    && model[index]
                        .superseded_by
                        .is_some_and(|by| model[by].status == Status::Undone)
                {
                    model[index].status = Status::Active;
                }
            }
        }
        _ => {}
    }
}

type Seen = (BTreeMap<String, (Status, String)>, BTreeMap<String, String>, Vec<String>);

/// Every memory, what a search recalls, and every revision.
async fn observe(owner: &Agent) -> Seen {
    let all = owner.list().await;
    let recalled =
        owner.pack(json!({ "query": "memory", "max_items": 200 })).await.relevant_memories;
    let mut history = Vec::new();
    for item in &all {
        let audit = owner.audit(&item.id).await.unwrap();
        history.push(format!("{:?} {:?}", audit.memory, audit.revisions));
    }
    let states = all
        .into_iter()
        .map(|item| (item.id, (item.status.parse().unwrap(), item.canonical_text.unwrap())));
    let recalled = recalled.into_iter().map(|item| (item.id, item.canonical_text.unwrap()));
    (states.collect(), recalled.collect(), history)
}

fn step() -> impl Strategy<Value = Step> {
    let index = || 0..5usize;
    prop_oneof![
        1 => Just(Step::Commit),
        2 => index().prop_map(Step::Challenge),
        3 => index().prop_map(Step::Confirm),
        1 => index().prop_map(Step::Reject),
        3 => index().prop_map(Step::Correct),
        4 => index().prop_map(Step::Undo),
        1 => index().prop_map(Step::Forget),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 100, ..Config::default() })]

    #[test]
    fn live_views_equal_a_rebuild_and_the_model(steps in prop::collection::vec(step(), 1..40)) {
        let scratch = Scratch::default();
        let mut model = Vec::new();
        // A runtime for each life of the views, so that it is gone before the next.
        let runtime = || tokio::runtime::Runtime::new().unwrap();
        let live = runtime().block_on(async {
            let owner = Agent::on(&scratch).owner();
            for (number, step) in steps.iter().enumerate() {
                take(&owner, &mut model, step, format!("memory w{number}")).await;
            }
            observe(&owner).await
        });
        let active = model.iter().filter(|memory| memory.status == Status::Active);
        prop_assert_eq!(&live.1, &active.map(|memory| (memory.id.clone(), memory.text.clone())).collect());
        prop_assert_eq!(&live.0, &model.into_iter().map(|memory| (memory.id, (memory.status, memory.text))).collect());

        std::fs::remove_dir_all(scratch.projections()).unwrap();
        prop_assert_eq!(live, runtime().block_on(async { observe(&Agent::on(&scratch).owner()).await }));
    }
}
