//! `verify`: whether a history is whole, or a receipt or a certificate true. It starts no node, and changes no file.

use deedlog_audit::history;
use deedlog_chain::VerifierKey;
pub(crate) use deedlog_verify::Args;
use deedlog_verify::{Problem, check_bundle, check_certificate, check_receipt};

use super::evidence;
use crate::context::Context;
use crate::exit::Outcome;

pub(crate) fn run(args: Args, context: &Context) -> Outcome {
    let verdict = if let Some(path) = &args.receipt {
        check_receipt(path, &args.evidence, |origin| own_key(origin, context))?
    } else if let Some(path) = &args.certificate {
        check_certificate(path, &args.evidence)?
    } else if let Some(path) = &args.evidence.bundle {
        context.refuse_url("this command")?;
        check_bundle(path, &args.evidence)?
    } else {
        evidence::examine(&args.evidence, context, |history, trust, tell| {
            Ok((history.verify(trust, |passed| Ok(tell(passed)?))?, ()))
        })?
        .0
    };
    evidence::print(&verdict, context)
}

fn own_key(origin: &str, context: &Context) -> Result<VerifierKey, Problem> {
    let signers = match history::signers(&context.local.dir) {
        Err(error) if deedlog_store::is_shortage(&error.to_string()) => {
            return Err(Problem::Unreadable(error.to_string()));
        }
        signers => signers.unwrap_or_default(),
    };
    signers.into_iter().find(|key| key.origin() == origin).ok_or_else(|| {
        Problem::Usage("a receipt holds no key, and the data directory has none of its origin: pass --verifier-key".into())
    })
}
