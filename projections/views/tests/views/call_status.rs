use deedlog_views::activity::Status;

use crate::support::*;

#[tokio::test]
async fn a_calls_status_follows_from_its_entries() {
    let scratch = Scratch::new();
    let abandoned = |call| event("call.abandoned", call, r#"{"cause":"deadline"}"#);
    let events = [
        vec![allowed("open")],
        vec![allowed("lost"), abandoned("lost")],
        vec![allowed("late"), abandoned("late"), completed("late", "success")],
        vec![allowed("twice"), completed("twice", "error"), completed("twice", "success")],
        vec![allowed("done"), completed("done", "success"), abandoned("done")],
        vec![event("intent.decided", "no", r#"{"decision":"denied"}"#), completed("no", "success")],
        vec![completed("undecided", "success"), event("future.kind", "open", "{}")],
    ];
    scratch.append("gateway", &events.concat()).await;
    scratch.append("stranger", &[completed("open", "success")]).await;

    let rows = all_rows(&scratch.views());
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
