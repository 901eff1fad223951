use deedlog_activity::view::{FOLD, Status};
use deedlog_testkit::{Scratch, allowed, completed, event};
use serde_json::json;

use crate::all_rows;

#[tokio::test]
async fn a_calls_status_follows_from_its_entries() {
    let scratch = Scratch::default();
    let abandoned =
        |call| event("call.abandoned", &format!("call/{call}"), &json!({"cause":"deadline"}));
    let events = [
        vec![allowed("open")],
        vec![allowed("lost"), abandoned("lost")],
        vec![allowed("late"), abandoned("late"), completed("late", "success")],
        vec![allowed("twice"), completed("twice", "error"), completed("twice", "success")],
        vec![allowed("done"), completed("done", "success"), abandoned("done")],
        vec![
            event("intent.decided", "call/no", &json!({"decision":"denied"})),
            completed("no", "success"),
        ],
        vec![completed("undecided", "success"), event("future.kind", "call/open", &json!({}))],
    ];
    scratch.append("gateway", &events.concat()).await;
    scratch.append("stranger", &[completed("open", "success")]).await;

    let rows = all_rows(&scratch.runner(&FOLD));
    let statuses: Vec<_> = rows.iter().map(|row| (row.id.as_str(), row.status)).collect();
    let expected = [
        ("open", Status::Running),
        ("lost", Status::Unknown),
        ("late", Status::Success),
        ("twice", Status::Error),
        ("done", Status::Success),
        ("no", Status::Blocked),
    ];
    assert_eq!(statuses, expected);
}
