//! Keys as messages, and back.

use deedlog_command::Error;
use deedlog_events::identity::{Grant, KeyCreated, parse_expiry};
use deedlog_events::time;
use deedlog_proto::Key;

use super::view;

pub fn grant(key: Key) -> Result<Grant, Error> {
    let usual = Grant::of(Error::parse("role", &key.role)?);
    let ids = |field, ids: &[String]| {
        ids.iter().map(|id| Error::parse(field, id)).collect::<Result<_, _>>()
    };
    Ok(Grant {
        role: usual.role,
        profile: key
            .profile
            .map_or(Ok(usual.profile), |profile| Error::parse("profile", &profile))?,
        user: key.user.map(|user| Error::parse("user", &user)).transpose()?,
        projects: ids("project", &key.projects)?,
        organizations: ids("organization", &key.organizations)?,
        servers: key.servers,
        max_class: key.max_class.map(|class| Error::parse("max_class", &class)).transpose()?,
        ask_user: key.ask_user,
    })
}

/// What `key` describes, for a secret with this hash.
pub fn created(key: Key, key_hash: String) -> Result<KeyCreated, Error> {
    let expires_at = key.expires_at.as_deref().map(parse_expiry).transpose();
    Ok(KeyCreated {
        name: Error::parse("name", &key.name)?,
        key_hash,
        principal: Some(key.principal.clone()).filter(|principal| !principal.is_empty()),
        expires_at: expires_at.map_err(|_| {
            Error::Invalid("the expiry must be RFC 3339 (2027-01-31T09:00:00Z), a date (2027-01-31) or a length of time (12h, 90d)".into())
        })?,
        grant: grant(key)?,
    })
}

pub(super) fn message(key: view::Key) -> Key {
    Key {
        principal: key.created.principal().to_owned(),
        suspended: key.suspended,
        name: key.created.name.into(),
        created_at: time::format(key.created_us),
        revoked_at: key.revoked_us.map(time::format),
        expires_at: key.created.expires_at.map(time::format),
        ..of_grant(key.created.grant)
    }
}

pub(super) fn of_grant(grant: Grant) -> Key {
    Key {
        role: grant.role.to_string(),
        profile: Some(grant.profile.to_string()),
        user: grant.user.map(String::from),
        projects: grant.projects.into_iter().map(String::from).collect(),
        organizations: grant.organizations.into_iter().map(String::from).collect(),
        servers: grant.servers,
        max_class: grant.max_class.map(|class| class.to_string()),
        ask_user: grant.ask_user,
        ..Key::default()
    }
}
