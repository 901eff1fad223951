//! `dashboard`, which prints a link that signs a browser in, and `openapi`.

use std::io::IsTerminal;

use deedlog_client::Client;
use deedlog_client::proto::*;
use serde_json::json;

use crate::context::Context;
use crate::exit::Outcome;
use crate::output;

const KEY_LIFETIME: &str = "30d";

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
    let (target, key, key_name) = match &context.url {
        Some(urls) => {
            // A code is known only to the node that made it.
            let target = urls.split(',').next().unwrap_or(urls).trim_end_matches('/');
            (target.to_owned(), std::env::var("DEEDLOG_KEY").unwrap_or_default(), None)
        }
        None => {
            let target = client.open_port(OpenPortRequest { port: port.map(u32::from) }).await?.url;
            // A follower makes no keys.
            let by_hand =
                |_: &_| output::note(format!("Sign in at {target} with a key of your own."));
            let (name, key) = make_key(&client).await.inspect_err(by_hand)?;
            (target, key, Some(name))
        }
    };
    let client = if context.url.is_some() { context.connector.connect(&target)? } else { client };
    let made = client.create_sign_in(CreateSignInRequest { key: key.trim().into() }).await?;
    let link = format!("{target}/#/sign-in?code={}", made.code);
    let shown =
        json!({ "url": link, "expires_in_seconds": made.expires_in_seconds, "key_name": key_name });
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

/// The browser gets a key of its own, so that the record names it and it can be revoked alone.
async fn make_key(client: &Client) -> Outcome<(String, String)> {
    // Making a key grows the ledger, so no number comes twice.
    let name = format!("browser:{}", client.status(StatusRequest {}).await?.size + 1);
    let key = Key {
        name: name.clone(),
        role: "admin".into(),
        expires_at: Some(KEY_LIFETIME.into()),
        ..Key::default()
    };
    Ok((name, client.create_key(CreateKeyRequest { key: Some(key) }).await?.secret))
}

/// Without one, a text browser would take the terminal, and cannot show the page.
fn has_desktop() -> bool {
    cfg!(target_os = "macos")
        || ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"]
            .iter()
            .any(|name| std::env::var_os(name).is_some())
}
