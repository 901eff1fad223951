//! `backup` and `restore`.

use std::path::PathBuf;

use deedlog_audit::orders::{self, Repeated};
use deedlog_chain::{Trust, VerifierKey};
use deedlog_client::proto::GetCheckpointRequest;
use deedlog_events::identity::Principal;
use deedlog_events::time;
use deedlog_files::{back_up_stores, restore_stores};
use deedlog_server::is_within;
use deedlog_store::{BackupError, DataDir, OpenError, Options, Original, ReadError};
use serde_json::json;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

pub(super) const AFTER_RESTORE: &str =
    "Repeat each erasure, hold and revocation that is missing, then run `deedlog confirm restore`";

#[derive(clap::Args)]
pub(crate) struct Backup {
    /// A directory that is absent or empty, or an earlier backup to bring up to date
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
    /// The key to seal the signing key under, made if absent [default: ~/.local/state/deedlog/recovery.key]
    #[arg(long, value_name = "FILE")]
    recovery_key: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct Restore {
    /// A directory that `deedlog backup` wrote
    #[arg(long, value_name = "DIR")]
    from: PathBuf,
    /// The key that must have signed it, as `deedlog verifier-key` printed it
    #[arg(long, value_name = "KEY")]
    verifier_key: Option<VerifierKey>,
    /// A checkpoint saved earlier, which the backup must extend
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// Where the signing key is kept [default: signing_key in the config, or else the backup]
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
    /// The key that opens the backup's signing key [default: ~/.local/state/deedlog/recovery.key]
    #[arg(long, value_name = "FILE")]
    recovery_key: Option<PathBuf>,
    /// For when the keys are lost: start an empty ledger that cites the backup's checkpoint
    #[arg(long, conflicts_with = "recovery_key")]
    new_ledger: bool,
}

pub(super) async fn backup(args: Backup, context: &Context) -> Outcome {
    context.refuse_url("backup")?;
    let to = DataDir::new(std::path::absolute(&args.to).map_err(Exit::file(&args.to))?);
    let key_path = recovery_key_path(args.recovery_key, context)?;
    if [&to, &context.local.dir].iter().any(|dir| is_within(&key_path, dir.path())) {
        return Err(Exit::usage(format!(
            "the recovery key {} must lie outside the data directory and the backup",
            key_path.display()
        )));
    }
    if is_within(to.path(), context.local.dir.path())
        && to.is_backup()
        && context.local.dir.is_backup()
    {
        return Err(Exit::usage("a backup cannot be its own original"));
    }
    if let Some(node) = context.running_client()?
        && let Err(error) = node.checkpoint(GetCheckpointRequest {}).await
    {
        output::note(format!("warning: the node signed no fresh checkpoint: {error}"));
    }
    let original = Original::open(&context.local.dir).map_err(failed)?;
    let progress = output::progress(original.size().0);
    let made = original.back_up(&to, &key_path, |seq| progress.set_position(seq.0));
    let made = made.await.map_err(failed)?;
    progress.finish_and_clear();

    back_up_stores(context.local.dir.path(), to.path()).map_err(|error| {
        Exit::unreachable(format!("the ledger is backed up, but not the agents' files: {error}"))
    })?;
    let entries = made.entries;
    let shown = json!({
        "entries": entries, "added": made.added, "signed": made.signed, "path": to.path(),
        "verifier_key": made.signer, "holds_signing_key": made.holds_signing_key,
        "recovery_key": made.holds_signing_key.then(|| key_path.display().to_string()),
    });
    output::note(if made.holds_signing_key {
        format!(
            "The backup holds all content, and the signing key sealed under the recovery key {}. Keep a copy of that key elsewhere, apart from the backup: a restore needs it.",
            key_path.display()
        )
    } else {
        "The signing key is not in the data directory, or is damaged there, so it is not in the backup. A restore needs it: keep a copy.".into()
    });
    context.format.print(&shown, |_| {
        let new = if made.added < entries {
            format!(", of which {} are new", made.added)
        } else {
            String::new()
        };
        output::line(format!("backed up {entries} entries to {}{new}", to.path().display()))
    })
}

pub(super) async fn restore(args: Restore, context: &Context) -> Outcome {
    context.refuse_url("restore")?;
    let earlier = args.checkpoint.as_deref().map(deedlog_verify::read_checkpoint);
    let trust = Trust { key: args.verifier_key, earlier: earlier.transpose()? };
    let config = context.config()?;
    let to = &context.local.dir;
    let options = Options {
        signing_key: args.signing_key.clone().or(config.settings.signing_key),
        compression: config.settings.storage.compression,
        ..Options::default()
    };
    let key_path = recovery_key_path(args.recovery_key, context)?;
    let trusted_own_key = trust.key.is_none();
    let backup = Original::open(&DataDir::new(&args.from)).map_err(failed)?;
    let progress = output::progress(2 * backup.size().0);
    let restoring = if args.new_ledger {
        backup.continue_in(to, options, trust, Principal::NODE, || progress.inc(2)).await
    } else {
        backup.restore(to, options, &key_path, trust, Principal::NODE, || progress.inc(1)).await
    };
    progress.finish_and_clear();
    let restoring = restoring.map_err(failed)?;
    let (entries, repeated) = if args.new_ledger {
        (0, Repeated::default())
    } else {
        let repeated = orders::repeat(&restoring.ledger, &context.local.recovery_dir()).await;
        let repeated = repeated.map_err(not_repeated)?;
        restore_stores(&args.from, to.path())?;
        (restoring.verified.entries, repeated)
    };
    let until = restoring.last_time_us.map(time::format);
    let key = restoring.finish().map_err(failed)?;

    let shown = json!({
        "entries": entries, "last_entry_at": until, "path": to.path(), "repeated": repeated,
        "origin": key.origin(), "verifier_key": key, "trusted_own_key": trusted_own_key,
    });
    context.format.print(&shown, |_| {
        output::fields([
            ("restored", format!("{entries} entries to {}", to.path().display())),
            ("last entry", until.as_deref().map(output::short_time).unwrap_or_default()),
            ("repeated", describe(&repeated)),
            ("verifier key", key.to_string()),
        ])
    })?;
    output::note(if args.new_ledger {
        "This is a new ledger, whose first entry cites the backup's checkpoint. The history stays in the backup: keep that. Auditors and witnesses need the new verifier key."
    } else {
        "Histories still verify with the old verifier key; new receipts, and witnesses, need this one."
    });
    if let Some(doubt) = &repeated.doubt {
        output::note(format!(
            "warning: keys are suspended and retention is paused, since {doubt}. {AFTER_RESTORE}."
        ));
    }
    if let Some(path) = args.signing_key {
        output::note(format!("Start the node with --signing-key {}.", path.display()));
    }
    Ok(())
}

fn recovery_key_path(named: Option<PathBuf>, context: &Context) -> Outcome<PathBuf> {
    let path = named.unwrap_or_else(|| context.local.recovery_dir().join("recovery.key"));
    std::path::absolute(&path).map_err(Exit::file(&path))
}

fn describe(repeated: &Repeated) -> String {
    let counts = [
        ("entries erased", repeated.erased),
        ("keys revoked", repeated.revoked),
        ("holds added", repeated.held),
        ("holds released", repeated.released),
        ("suspensions", repeated.suspended),
        ("policies published", repeated.published.into()),
        ("signing keys retired", repeated.rotated.into()),
    ];
    let done = counts.iter().filter(|(_, count)| *count > 0);
    done.map(|(what, count)| format!("{what}: {count}")).collect::<Vec<_>>().join(", ")
}

fn not_repeated(error: deedlog_command::Error) -> Exit {
    Exit::unreachable(format!(
        "nothing was restored, since the orders given after the backup could not be repeated: {error}. Mend that, then try again"
    ))
}

fn failed(error: impl Into<BackupError>) -> Exit {
    match error.into() {
        BackupError::Open(OpenError::Read(error @ ReadError::Shortage(_))) => {
            Exit::unreachable(error)
        }
        error @ (BackupError::Occupied(_)
        | BackupError::OtherHistory(_)
        | BackupError::NotABackup(_)
        | BackupError::NoKey
        | BackupError::NoRecoveryKey(_)
        | BackupError::WrongRecoveryKey(_)
        | BackupError::OtherRecoveryKey(_)
        | BackupError::NotARecoveryKey(_)
        | BackupError::KeyInTheWay(_)
        | BackupError::Wrong(_)
        | BackupError::Open(
            OpenError::Damaged(_)
            | OpenError::RolledBack { .. }
            | OpenError::Checkpoint { .. }
            | OpenError::SigningKey { .. }
            | OpenError::Unfinished(_)
            | OpenError::Read(_),
        )) => Exit::refused(error),
        error => Exit::unreachable(error),
    }
}
