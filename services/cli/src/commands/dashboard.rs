//! `dashboard`, which prints a link that signs a browser in, and `openapi`.

use std::error::Error;
use std::io::IsTerminal;
use std::path::Path;

use deedlog_client::Client;
use deedlog_client::proto::*;
use serde_json::json;

use crate::context::Context;
use crate::exit::Outcome;
use crate::output;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print a one-time link that signs a browser in to the dashboard, and open it
    Dashboard {
        /// The port on loopback, where the node has none open [default: 8080, or any that is free]
        #[arg(long)]
        port: Option<u16>,
        /// Only print the link
        #[arg(long)]
        no_open: bool,
    },
    /// Print the OpenAPI document of the REST API
    Openapi,
}

pub(crate) async fn run(command: Command, context: &Context) -> Outcome {
    let Command::Dashboard { port, no_open } = command else {
        return output::json(&deedlog_api::openapi());
    };
    let client = context.client()?;
    let (target, made) = match &context.url {
        Some(urls) => {
            // A code is known only to the node that made it.
            let target = urls.split(',').next().unwrap_or(urls).trim_end_matches('/');
            let key = std::env::var("DEEDLOG_KEY").unwrap_or_default().trim().to_owned();
            let client = context.connector.connect(target)?;
            (
                target.to_owned(),
                client.create_sign_in(CreateSignInRequest { key, new_key: false }).await?,
            )
        }
        None => {
            let target = client.open_port(OpenPortRequest { port: port.map(u32::from) }).await?.url;
            if let Err(error) = add_config(&client, context).await {
                output::note(format!(
                    "warning: the page cannot undo with this config's servers: {error}"
                ));
            }
            // A follower makes no keys.
            let by_hand =
                |_: &_| output::note(format!("Sign in at {target} with a key of your own."));
            let request = CreateSignInRequest { key: String::new(), new_key: true };
            let made = client.create_sign_in(request).await.inspect_err(by_hand)?;
            (target, made)
        }
    };
    let link = format!("{target}/#/sign-in?code={}", made.code);
    let shown = json!({ "url": link, "expires_in_seconds": made.expires_in_seconds });
    context.format.print(&shown, |_| {
        let minutes = made.expires_in_seconds / 60;
        output::note(format!("This link signs one browser in, within {minutes} minutes:"));
        output::line(&link)
    })?;
    if !no_open
        && std::io::stdout().is_terminal()
        && has_desktop()
        && webbrowser::open(&link).is_err()
    {
        output::note("No browser could be started; paste the link into one.");
    }
    Ok(())
}

/// So that the page can undo what `deedlog undo` could, with this config and in this folder.
async fn add_config(client: &Client, context: &Context) -> Result<(), Box<dyn Error>> {
    let path = context.named_config.clone().or_else(deedlog_hook::default_config_path);
    let Some(path) = path.map(std::path::absolute).transpose()? else { return Ok(()) };
    // Such a name means another file to the node's process.
    if path.starts_with("/dev/fd") || path.starts_with("/proc") || path == Path::new("/dev/stdin") {
        return Err("the node cannot read a pipe".into());
    }
    let [path, folder] = [path, std::env::current_dir()?].map(|it| it.display().to_string());
    client.add_config(AddConfigRequest { path, folder }).await?;
    Ok(())
}

/// Without one, a text browser would take the terminal, and cannot show the page.
fn has_desktop() -> bool {
    cfg!(target_os = "macos")
        || ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"]
            .iter()
            .any(|name| std::env::var_os(name).is_some())
}
