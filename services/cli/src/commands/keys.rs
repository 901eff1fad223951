//! `keys`: who may use the port.

use deedlog_client::proto::{CreateKeyRequest, Key, ListKeysRequest, RevokeKeyRequest};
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
    },
    /// List the keys
    List,
    /// Revoke a key, at once
    Revoke { name: String },
}

pub(crate) async fn run(command: Command, context: &Context) -> Outcome {
    let (client, format) = (context.client()?, context.format);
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
                ..Key::default()
            };
            let created = client.create_key(CreateKeyRequest { key: Some(key) }).await?;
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
                    &["NAME", "ROLE", "PROFILE", "SCOPES", "CREATED", "REVOKED"],
                    keys.iter().map(row),
                )
            })
        }
        Command::Revoke { name } => format
            .print(&client.revoke_key(RevokeKeyRequest { name }).await?, |key| {
                output::line(format!("revoked {}", key.name))
            }),
    }
}

fn row(key: &Key) -> [String; 6] {
    let scopes = [
        ("user", key.user.as_slice()),
        ("project", &key.projects),
        ("organization", &key.organizations),
        ("server", &key.servers),
        ("max-class", key.max_class.as_slice()),
    ];
    let scopes: Vec<String> = scopes
        .iter()
        .filter(|(_, values)| !values.is_empty())
        .map(|(name, values)| format!("{name}={}", values.join(",")))
        .collect();
    [
        key.name.clone(),
        key.role.clone(),
        key.profile().into(),
        scopes.join(" "),
        output::short_time(&key.created_at),
        output::short_time(key.revoked_at()),
    ]
}
