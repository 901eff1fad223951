//! `keys`: who may use the port.

use deedlog_client::proto::{
    CreateKeyRequest, Key, ListKeysRequest, ReadmitRequest, RevokeKeyRequest,
};
use deedlog_events::identity::Role;
use serde_json::json;

use crate::context::Context;
use crate::exit::Outcome;
use crate::output;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a key, and print it this once
    Create {
        name: String,
        /// agent, publisher, gateway, viewer, auditor, reviewer or admin
        #[arg(long)]
        role: String,
        /// The memory profile [default: by role]
        #[arg(long)]
        profile: Option<String>,
        /// Whose memories it works with
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
        /// A project that it is confined to; may be repeated
        #[arg(long = "project", value_name = "NAME")]
        projects: Vec<String>,
        /// An organization that it is confined to; may be repeated
        #[arg(long = "organization", value_name = "NAME")]
        organizations: Vec<String>,
        /// A server that it is confined to; may be repeated
        #[arg(long = "server", value_name = "NAME")]
        servers: Vec<String>,
        /// The highest class of tool that it may call: read, write or destructive
        #[arg(long, value_name = "CLASS")]
        max_class: Option<String>,
        /// Count its client's answer to a question as a person's approval. Only for a client that shows questions to a person
        #[arg(long)]
        ask_user: bool,
        /// When it stops working: a length of time such as 90d, a date, or RFC 3339 [default: never]
        #[arg(long, value_name = "TIME")]
        expires: Option<String>,
    },
    /// List the keys
    List,
    /// Revoke a key, or as oauth:SUB the holder of OAuth tokens, at once
    Revoke { name: String },
    /// Let in again the holder of OAuth tokens, oauth:SUB, who was revoked
    Readmit { name: String },
}

pub(crate) async fn run(command: Command, context: &Context) -> Outcome {
    let client = context.client()?;
    let format = context.format;
    match command {
        Command::Create {
            name,
            role,
            profile,
            user,
            projects,
            organizations,
            servers,
            max_class,
            ask_user,
            expires,
        } => {
            let key = Key {
                name,
                role,
                profile,
                user,
                projects,
                organizations,
                servers,
                max_class,
                ask_user,
                expires_at: expires,
                ..Key::default()
            };
            let created = client.create_key(CreateKeyRequest { key: Some(key) }).await?;
            created
                .key
                .iter()
                .flat_map(idle_scopes)
                .for_each(|why| output::note(format!("warning: {why}")));
            let mut shown = json!(created.key);
            shown["key"] = created.secret.as_str().into();
            format.print(&shown, |_| {
                output::note("Keep this key: only its hash is stored.");
                output::line(&created.secret)
            })
        }
        Command::List => {
            let keys = client.list_keys(ListKeysRequest {}).await?.keys;
            format.print(&json!({ "keys": keys }), |_| {
                output::table(
                    &[
                        "NAME",
                        "ROLE",
                        "PROFILE",
                        "SCOPES",
                        "CREATED",
                        "EXPIRES",
                        "REVOKED",
                        "PRINCIPAL",
                    ],
                    keys.iter().map(row),
                )
            })
        }
        Command::Readmit { name } => format
            .print(&client.readmit(ReadmitRequest { name }).await?, |holder| {
                output::line(format!("readmitted {}", holder.name))
            }),
        Command::Revoke { name } => format
            .print(&client.revoke_key(RevokeKeyRequest { name }).await?, |key| {
                output::line(format!("revoked {}", key.name))
            }),
    }
}

/// The scopes that a key was given, by their flags.
fn scopes(key: &Key) -> impl Iterator<Item = (&'static str, &[String])> {
    let scopes = [
        ("user", key.user.as_slice()),
        ("project", &key.projects),
        ("organization", &key.organizations),
        ("server", &key.servers),
        ("max-class", key.max_class.as_slice()),
    ];
    scopes.into_iter().filter(|(_, values)| !values.is_empty())
}

/// The scopes that would only seem to confine a key of its role.
fn idle_scopes(key: &Key) -> impl Iterator<Item = String> {
    scopes(key).filter_map(|(flag, _)| match (key.role.parse().ok()?, flag) {
        (Role::Admin, _) => Some(format!(
            "an admin reads everything, and can make keys that --{flag} does not confine"
        )),
        (role @ (Role::Publisher | Role::Viewer | Role::Auditor), "user") => {
            Some(format!("--{flag} confines nothing that the role {role} does"))
        }
        _ => None,
    })
}

fn row(key: &Key) -> [String; 8] {
    let limits = scopes(key).map(|(name, values)| format!("{name}={}", values.join(",")));
    let scopes: Vec<String> = limits.chain(key.ask_user.then(|| "ask-user".into())).collect();
    [
        key.name.clone(),
        key.role.clone(),
        key.profile().into(),
        scopes.join(" "),
        output::short_time(&key.created_at),
        output::short_time(key.expires_at()),
        if key.suspended { "suspended".into() } else { output::short_time(key.revoked_at()) },
        key.principal.clone(),
    ]
}
