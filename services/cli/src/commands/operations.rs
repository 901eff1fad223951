//! `backup`, `restore` and `rebuild`.

use std::path::PathBuf;

use deedlog_chain::{Trust, VerifierKey};
use deedlog_client::proto::{GetCheckpointRequest, RebuildRequest};
use deedlog_events::identity::Principal;
use deedlog_events::time;
use deedlog_store::{BackupError, DataDir, OpenError, Options, Original};
use serde_json::json;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write a verified copy of the ledger, whether or not its node runs
    Backup {
        /// A directory that is absent or empty
        #[arg(long, value_name = "DIR")]
        to: PathBuf,
    },
    /// Verify a backup, then fill an empty data directory from it
    ///
    /// Entries may have been lost since the backup, so the ledger signs under a new origin from then on.
    Restore(Restore),
    /// Fold every view and the search index again from the ledger
    Rebuild,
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
}

pub(crate) async fn run(command: Command, context: &Context) -> Outcome {
    match command {
        Command::Backup { to } => backup(to, context).await,
        Command::Restore(args) => restore(args, context).await,
        Command::Rebuild => {
            let rebuilt = context.client()?.rebuild(RebuildRequest {}).await?;
            context.format.print(&rebuilt, |rebuilt| {
                output::line(format!("rebuilt the projections from {} entries", rebuilt.entries))
            })
        }
    }
}

async fn backup(to: PathBuf, context: &Context) -> Outcome {
    context.refuse_url("backup")?;
    let to = DataDir::new(std::path::absolute(&to).map_err(Exit::file(&to))?);
    if let Some(node) = context.running_client()?
        && let Err(error) = node.checkpoint(GetCheckpointRequest {}).await
    {
        output::note(format!("warning: the node signed no fresh checkpoint: {error}"));
    }
    let original = Original::open(&context.local.dir).map_err(failed)?;
    let progress = output::progress(original.size().0);
    let made = original.back_up(&to, || progress.inc(1)).await.map_err(failed)?;
    progress.finish_and_clear();

    let entries = made.verified.entries;
    let shown = json!({
        "entries": entries, "signed": made.verified.checkpoint.size, "path": to.path(),
        "verifier_key": made.verified.signer, "holds_signing_key": made.holds_signing_key,
    });
    output::note(if made.holds_signing_key {
        "The backup holds the signing key and all content. Guard it as you do the data directory."
    } else {
        "The signing key is not in the data directory, or is damaged there, so it is not in the backup. A restore needs it: keep a copy."
    });
    context.format.print(&shown, |_| {
        output::line(format!("backed up {entries} entries to {}", to.path().display()))
    })
}

async fn restore(args: Restore, context: &Context) -> Outcome {
    context.refuse_url("restore")?;
    let earlier = args.checkpoint.as_deref().map(deedlog_verify::read_checkpoint);
    let trust = Trust { key: args.verifier_key, earlier: earlier.transpose()? };
    let (config, to) = (context.config()?, &context.local.dir);
    let options = Options {
        signing_key: args.signing_key.clone().or(config.settings.signing_key),
        compression: config.settings.storage.compression,
        ..Options::default()
    };
    let trusted_own_key = trust.key.is_none();
    let backup = Original::open(&DataDir::new(args.from)).map_err(failed)?;
    let progress = output::progress(2 * backup.size().0);
    let restored = backup.restore(to, options, trust, Principal::NODE, || progress.inc(1)).await;
    progress.finish_and_clear();
    let restored = restored.map_err(failed)?;

    let (entries, key) = (restored.verified.entries, &restored.verifier_key);
    let until = restored.last_time_us.map(time::format);
    let shown = json!({
        "entries": entries, "last_entry_at": until, "path": to.path(),
        "origin": key.origin(), "verifier_key": key, "trusted_own_key": trusted_own_key,
    });
    context.format.print(&shown, |_| {
        output::fields([
            ("restored", format!("{entries} entries to {}", to.path().display())),
            ("last entry", until.as_deref().map(output::short_time).unwrap_or_default()),
            ("verifier key", key.to_string()),
        ])
    })?;
    output::note(
        "Repeat each erasure, hold and revocation made since the backup. Histories still verify with the old verifier key; new receipts, and witnesses, need this one.",
    );
    if let Some(path) = args.signing_key {
        output::note(format!("Start the node with --signing-key {}.", path.display()));
    }
    Ok(())
}

fn failed(error: impl Into<BackupError>) -> Exit {
    match error.into() {
        error @ (BackupError::Occupied(_)
        | BackupError::NotABackup(_)
        | BackupError::NoKey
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
