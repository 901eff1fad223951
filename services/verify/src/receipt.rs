//! Checks one receipt.

use std::path::Path;

use deedlog_chain::{Failure, Receipt, VerifierKey};
use deedlog_events::time;
use serde_json::json;

use crate::files::read_note;
use crate::{Evidence, Problem, Verdict};

pub const NO_COMPLETENESS: &str = "A receipt proves that this one entry is in the ledger. It proves no completeness: there may be others.";

/// Where the auditor brings no key, `own_key` is asked for that of the receipt's origin.
pub fn check_receipt(
    path: &Path,
    evidence: &Evidence,
    own_key: impl FnOnce(&str) -> Result<VerifierKey, Problem>,
) -> Result<Verdict, Problem> {
    let receipt: Receipt = match read_note(path)?.parse() {
        Ok(receipt) => receipt,
        Err(error) => return Ok(Verdict::wrong(&Failure::whole(error), 0)),
    };
    let key =
        evidence.verifier_key.clone().map_or_else(|| own_key(&receipt.checkpoint().origin), Ok)?;
    Ok(judge(&receipt, &key, evidence).unwrap_or_else(|failure| Verdict::wrong(&failure, 0)))
}

fn judge(receipt: &Receipt, key: &VerifierKey, evidence: &Evidence) -> Result<Verdict, Failure> {
    let record = receipt.check(key).map_err(Failure::whole)?;
    let size = receipt.checkpoint().size;
    let time = time::format(record.time_us);
    let witnessed = evidence.witnessed(std::iter::once(receipt.checkpoint()))?;
    let facts = deedlog_chain::facts::to_json(&record.facts).unwrap_or_default();
    let mut lines = vec![
        format!("ok: entry {} of {size}, signed by {key}", record.seq),
        format!("{time}  {}  by {}  hash {}", record.kind, record.actor, receipt.hash()),
        facts.to_string(),
        NO_COMPLETENESS.to_owned(),
    ];
    lines.extend(
        evidence
            .verifier_key
            .is_none()
            .then(|| "This trusted the data directory's own key.".to_owned()),
    );
    let json = json!({
        "ok": true, "entries": 1, "erased": 0, "first_bad_seq": null,
        "seq": record.seq, "hash": receipt.hash().to_string(), "time": time, "kind": record.kind, "actor": record.actor, "facts": facts,
        "notes": [NO_COMPLETENESS], "signed": size, "witnessed": witnessed, "verifier_key": key, "trusted_own_key": evidence.verifier_key.is_none(),
    });
    Ok(Verdict { ok: true, lines, json })
}
