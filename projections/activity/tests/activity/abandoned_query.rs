use deedlog_activity::view::{FOLD, Filter, Selection};
use deedlog_engine::{Projection, Rows, ViewError};
use deedlog_testkit::{Scratch, allowed};
use tokio::sync::mpsc;

use crate::catch_up;

#[tokio::test]
async fn a_scan_ends_when_its_caller_goes() {
    let scratch = Scratch::default();
    scratch.append("gateway", &[allowed("one")]).await;
    let runner = scratch.runner(&FOLD);
    catch_up(&runner);

    let (sender, mut scans) = mpsc::channel(1);
    let caller = tokio::spawn(async move {
        let scan_for_ever = move |rows: &Rows<'_>| loop {
            let scan = Selection::new(rows, &Filter::default())
                .and_then(|all| all.rows().try_for_each(|row| row.map(drop)));
            let _ = sender.blocking_send(scan.clone());
            scan?;
        };
        Projection::new(&runner, &FOLD).query::<(), _>(scan_for_ever).await
    });
    assert!(scans.recv().await.unwrap().is_ok());
    caller.abort();
    assert!(caller.await.unwrap_err().is_cancelled());

    // One scan may be in the channel, and another may wait to enter it.
    let mut later = Vec::new();
    while later.len() < 3
        && let Some(scan) = scans.recv().await
    {
        later.push(scan);
    }
    assert!(matches!(later.last(), Some(Err(ViewError::Abandoned))));
}
