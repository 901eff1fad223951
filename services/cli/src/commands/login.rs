//! `login` and `logout`: signing in to an upstream server with OAuth.

use std::io::{self, BufRead};
use std::net::Ipv4Addr;
use std::time::Duration;

use axum::Router;
use axum::extract::RawQuery;
use axum::routing::get;
use deedlog_config::Server;
use deedlog_gateway::login::{self, LoginError, PendingLogin};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

const PATIENCE: Duration = Duration::from_secs(10 * 60);
/// How long the browser has to take its page, once all else is done.
const LAST_PAGE: Duration = Duration::from_secs(1);

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Sign in to a configured server that asks for OAuth
    Login {
        /// Its name in the config
        server: String,
        /// Print the address to sign in at, and open no browser
        #[arg(long)]
        no_browser: bool,
    },
    /// Delete the tokens of a server's login, and have its issuer revoke them
    Logout {
        /// Its name in the config
        server: String,
    },
}

pub(crate) async fn run(command: Command, context: &Context) -> Outcome {
    if context.url.is_some() {
        return Err(Exit::usage("a login is kept where its gateway runs, so it takes no --url"));
    }
    match command {
        Command::Login { server, no_browser } => {
            let scopes = log_in(&find(&server, context)?, !no_browser, context).await?;
            context.format.print(&json!({ "server": server, "scopes": scopes }), |_| {
                output::line(format!("logged in to {server}"))
            })
        }
        Command::Logout { server } => {
            let ended = login::log_out(&find(&server, context)?, context.local.dir.path()).await;
            let ended = ended.map_err(exit("log out of", &server))?;
            if let Some(problem) = &ended.problem {
                output::note(format!("The tokens are deleted here, but not revoked: {problem}."));
            }
            let mut report = json!(ended);
            report["server"] = server.as_str().into();
            context.format.print(&report, |_| {
                let done = if ended.removed { "logged out of" } else { "there was no login to" };
                output::line(format!("{done} {server}"))
            })
        }
    }
}

fn find(name: &str, context: &Context) -> Outcome<Server> {
    let config = context.config()?;
    if let Some(entry) = config.unusable.iter().find(|entry| entry.name == name) {
        return Err(Exit::usage(format!("the server {name:?} cannot be used: {}", entry.reason)));
    }
    let path = context.config_path()?;
    let server = config.servers.into_iter().find(|server| server.name == name);
    server.ok_or_else(|| Exit::usage(format!("{} has no server {name:?}", path.display())))
}

async fn log_in(server: &Server, browse: bool, context: &Context) -> Outcome<Vec<String>> {
    let port = server.oauth.as_ref().and_then(|oauth| oauth.callback_port).unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
        Exit::unreachable(format!("cannot listen on port {port} for the redirect: {error}"))
    })?;
    let redirect = format!("http://{}/callback", listener.local_addr()?);
    let failed = exit("log in to", &server.name);
    let pending =
        PendingLogin::begin(server, context.local.dir.path(), &redirect).await.map_err(&failed)?;

    let (heard, mut addresses) = mpsc::channel(16);
    let done = CancellationToken::new();
    let page = axum::serve(listener, callback(redirect, heard.clone()));
    let page =
        tokio::spawn(page.with_graceful_shutdown(done.clone().cancelled_owned()).into_future());
    std::thread::spawn(move || {
        io::stdin()
            .lock()
            .lines()
            .map_while(Result::ok)
            .try_for_each(|line| heard.blocking_send(line))
    });
    let address = pending.page().to_string();
    output::note(format!(
        "Sign in at\n\n  {address}\n\nIf the browser is on another machine, paste the address that it ends at here."
    ));
    if browse {
        std::thread::spawn(move || webbrowser::open(&address));
    }

    let answer = async {
        while let Some(address) = addresses.recv().await {
            match Url::parse(address.trim()) {
                Ok(url) if pending.is_answered_by(&url) => return Some(url),
                _ => output::note("That address does not answer this login. Still waiting."),
            }
        }
        None
    };
    let answer = timeout(PATIENCE, answer).await.ok().flatten();
    let answer = answer.ok_or_else(|| Exit::refused("nobody signed in within ten minutes"))?;
    done.cancel();
    let finished = pending.finish(&answer).await;
    let _ = timeout(LAST_PAGE, page).await;
    finished.map_err(failed)
}

/// The page that the issuer sends the browser back to.
fn callback(redirect: String, heard: mpsc::Sender<String>) -> Router {
    let page = move |RawQuery(query): RawQuery| async move {
        let _ = heard.try_send(format!("{redirect}?{}", query.unwrap_or_default()));
        "You can close this tab. The terminal says how the login went.\n"
    };
    Router::new().route("/callback", get(page))
}

fn exit(doing: &str, server: &str) -> impl Fn(LoginError) -> Exit {
    move |error| {
        let message = format!("cannot {doing} {server}: {error}");
        match error {
            LoginError::Unsuitable(_) => Exit::usage(message),
            LoginError::Unreachable(_) => Exit::unreachable(message),
            LoginError::Refused(_) => Exit::refused(message),
        }
    }
}
