//! A certificate of erasure: a statement for people, and below it the proof that the ledger has that statement.

use std::fmt;
use std::path::Path;

use base64::prelude::*;
use deedlog_chain::kinds::{Erased, SignerChanged};
use deedlog_chain::{Failure, Hash, Receipt, Record, Salt, SeqSet, VerifierKey, facts};
use deedlog_events::evidence::{Certified, CertifiedContent};
use deedlog_events::{Facts, time};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::files::read_certificate;
use crate::{Evidence, Problem, Verdict};
use deedlog_events::spell_out;

const TITLE: &str = "CERTIFICATE OF ERASURE";
const HOW_TO_CHECK: &str = "To check this offline: deedlog-verify --certificate FILE";
const BEGIN: &str = "-----BEGIN DEEDLOG PROOF-----";
const END: &str = "-----END DEEDLOG PROOF-----";
const SURROUNDED: &str = "it has other text before or after the certificate, as a mail would, and no proof covers that. Save the certificate alone";
const PROOF_LINE_BYTES: usize = 57;

/// The part that people read.
pub struct Statement {
    text: String,
}

impl Default for Statement {
    fn default() -> Self {
        Self { text: format!("{TITLE}\n\n") }
    }
}

impl Statement {
    pub fn field(&mut self, name: &str, value: &str) {
        self.text += &format!("{:11}{}\n", format!("{name}:"), spell_out(value, &[]));
    }

    pub fn section(&mut self, title: &str, lines: Vec<String>) {
        self.text += &format!("\n{title}\n");
        for line in lines {
            self.text += &format!("- {}\n", spell_out(&line, &[]));
        }
    }

    pub fn finish(self) -> String {
        format!("{}\n{HOW_TO_CHECK}\n", self.text)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Certificate {
    pub first_key: VerifierKey,
    /// Of the `ledger.certified` entry.
    pub salt: Salt,
    pub content: String,
    pub receipt: String,
    /// The receipts, under the same checkpoint, of every change of signer and of the erasures.
    pub cited: Vec<String>,
}

impl Certificate {
    fn statement(&self) -> Option<String> {
        serde_json::from_str::<CertifiedContent>(&self.content)
            .ok()
            .map(|content| content.statement)
    }

    /// Mail and editors may change the spaces and line ends of the statement, and nothing else.
    fn parse(text: &str) -> Result<Self, &'static str> {
        let (shown, proof) =
            text.rsplit_once(BEGIN).ok_or("it is not a certificate: it has no proof")?;
        let proof = proof.trim_end().strip_suffix(END).ok_or(if proof.contains(END) {
            SURROUNDED
        } else {
            "its end is missing"
        })?;
        if !shown.trim_start().starts_with(TITLE) && shown.contains(TITLE) {
            return Err(SURROUNDED);
        }
        let proof = BASE64_STANDARD.decode(proof.split_whitespace().collect::<String>()).ok();
        let certificate: Self = proof
            .and_then(|json| serde_json::from_slice(&json).ok())
            .ok_or("its proof is damaged")?;
        let is_same = |recorded: String| recorded.split_whitespace().eq(shown.split_whitespace());
        if certificate.statement().is_some_and(is_same) {
            Ok(certificate)
        } else {
            Err("its text was altered")
        }
    }
}

impl fmt::Display for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{BEGIN}", self.statement().unwrap_or_default())?;
        let proof = serde_json::to_vec(self).expect("it is plain JSON");
        proof
            .chunks(PROOF_LINE_BYTES)
            .try_for_each(|line| writeln!(f, "{}", BASE64_STANDARD.encode(line)))?;
        writeln!(f, "{END}")
    }
}

pub fn check_certificate(path: &Path, evidence: &Evidence) -> Result<Verdict, Problem> {
    let certificate = Certificate::parse(&read_certificate(path)?).map_err(Failure::whole);
    let verdict = certificate.and_then(|certificate| judge(&certificate, evidence));
    Ok(verdict.unwrap_or_else(|failure| Verdict::wrong(&failure, 0)))
}

fn judge(certificate: &Certificate, evidence: &Evidence) -> Result<Verdict, Failure> {
    let parse = |text: &String| text.parse::<Receipt>().map_err(Failure::whole);
    let receipt = parse(&certificate.receipt)?;
    let cited: Vec<Receipt> = certificate.cited.iter().map(parse).collect::<Result<_, _>>()?;
    let key = signer(certificate, &cited, evidence)?;
    let record = receipt.check(&key).map_err(Failure::whole)?;
    let commitment = Hash::commitment(&certificate.salt, certificate.content.as_bytes());
    let certified = Certified::of(record).filter(|_| record.commitment == Some(commitment));
    let certified =
        certified.ok_or_else(|| Failure::whole("the ledger has not recorded this statement"))?;

    let cited: Vec<&Record> =
        cited.iter().map(|it| it.check(&key).map_err(Failure::whole)).collect::<Result<_, _>>()?;
    let mut erased = Vec::new();
    for seq in certified.erasures.iter() {
        let erasure = cited.iter().find(|record| record.seq == seq && record.kind == Erased::KIND);
        let erasure = erasure.and_then(|record| facts::decode::<Erased>(&record.facts).ok());
        erased.extend(
            erasure
                .ok_or_else(|| Failure::at(seq, "it is not shown to be an erasure"))?
                .seqs
                .ranges(),
        );
    }
    if SeqSet::union_of(erased).count() < certified.entries {
        return Err(Failure::whole("its erasures name fewer entries than it says"));
    }

    let witnessed = evidence.witnessed(std::iter::once(receipt.checkpoint()))?;
    let time = time::format(record.time_us);
    let mut lines = vec![
        format!(
            "ok: {} entries were erased by {}, as certified at {time}",
            certified.entries, record.actor
        ),
        format!(
            "The statement is entry {} of {}, signed by {key}.",
            record.seq,
            receipt.checkpoint().size
        ),
    ];
    lines.extend(evidence.own_key_note("certificate"));
    let json = json!({
        "ok": true, "erased": certified.entries, "first_bad_seq": null, "seq": record.seq, "time": time, "actor": record.actor,
        "erasures": certified.erasures, "statement": certificate.statement(), "signed": receipt.checkpoint().size,
        "witnessed": witnessed, "verifier_key": key, "trusted_own_key": evidence.verifier_key.is_none(),
    });
    Ok(Verdict { ok: true, lines, json })
}

/// The last key, to which each earlier one has handed over.
fn signer(
    certificate: &Certificate,
    cited: &[Receipt],
    evidence: &Evidence,
) -> Result<VerifierKey, Failure> {
    let mut key = certificate.first_key.clone();
    let mut is_trusted = evidence.verifier_key.as_ref().is_none_or(|trusted| *trusted == key);
    for record in cited
        .iter()
        .map(Receipt::unchecked_record)
        .filter(|record| record.kind == SignerChanged::KIND)
    {
        let change = facts::decode::<SignerChanged>(&record.facts)
            .ok()
            .filter(|change| change.is_from(&key));
        key = change
            .ok_or_else(|| {
                Failure::at(record.seq, format!("{key} did not sign this change of signer"))
            })?
            .verifier_key;
        is_trusted |= evidence.verifier_key.as_ref() == Some(&key);
    }
    if is_trusted {
        Ok(key)
    } else {
        Err(Failure::whole(format!("it is signed by {key}, not by the given key or a successor")))
    }
}
