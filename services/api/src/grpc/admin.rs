//! `deedlog.v1.Admin`.

use deedlog_events::identity::Grant;
use deedlog_events::time;
use deedlog_node::Error;
use deedlog_proto::admin_server::Admin;
use deedlog_proto::*;
use tonic::{Request, Response};

use super::{Answer, Services, open, status};

#[tonic::async_trait]
impl Admin for Services {
    async fn status(&self, request: Request<StatusRequest>) -> Answer<StatusResponse> {
        let (standing, about) =
            (self.0.node.standing(&open(request)?.0.principal).map_err(status)?, &self.0.about);
        let relay = about.relay.as_ref().map(|relay| relay.borrow().clone());
        let embedding = self.0.node.embedding().await;
        Ok(Response::new(StatusResponse {
            embedding_backlog: embedding.backlog,
            search_model: embedding.model,
            search_problem: embedding.problem,
            role: "leader".into(),
            witnesses: self.0.witnesses.statuses(),
            erasures_owed: standing.erasures_owed as u64,
            size: standing.marks.committed.0,
            synced: standing.marks.synced.0,
            signed: standing.checkpoint.size.0,
            syncs: standing.marks.syncs,
            origin: standing.checkpoint.origin,
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            background: about.background,
            listen: about.listen.map(|address| address.to_string()),
            failure: standing.marks.failure,
            projections: standing
                .views
                .into_iter()
                .map(|(name, seq)| ViewStatus { name: name.into(), seq: seq.0 })
                .collect(),
            nats: relay.map(|relay| RelayStatus {
                stream: relay.stream,
                seq: relay.seq.0,
                problem: relay.problem,
            }),
        }))
    }

    async fn stop(&self, request: Request<StopRequest>) -> Answer<StopResponse> {
        self.0.node.stop(&open(request)?.0.principal).map_err(status)?;
        Ok(Response::new(StopResponse {}))
    }

    async fn rotate_signing_key(
        &self,
        request: Request<RotateSigningKeyRequest>,
    ) -> Answer<RotateSigningKeyResponse> {
        let key =
            self.0.node.rotate_signing_key(&open(request)?.0.principal).await.map_err(status)?;
        Ok(Response::new(RotateSigningKeyResponse { verifier_key: key.into() }))
    }

    async fn create_key(&self, request: Request<CreateKeyRequest>) -> Answer<CreateKeyResponse> {
        let (access, request) = open(request)?;
        let wanted = request.key.unwrap_or_default();
        let name = Error::parse("name", &wanted.name).map_err(status)?;
        let created =
            self.0.node.create_key(&access.principal, name, grant(wanted).map_err(status)?);
        let (created, secret) = created.await.map_err(status)?;
        Ok(Response::new(CreateKeyResponse { key: Some(key(created)), secret }))
    }

    async fn list_keys(&self, request: Request<ListKeysRequest>) -> Answer<ListKeysResponse> {
        let keys = self.0.node.list_keys(&open(request)?.0.principal).await.map_err(status)?;
        Ok(Response::new(ListKeysResponse { keys: keys.into_iter().map(key).collect() }))
    }

    async fn revoke_key(&self, request: Request<RevokeKeyRequest>) -> Answer<Key> {
        let (access, request) = open(request)?;
        let name = Error::parse("name", &request.name).map_err(status)?;
        Ok(Response::new(key(self
            .0
            .node
            .revoke_key(&access.principal, name)
            .await
            .map_err(status)?)))
    }
}

fn grant(key: Key) -> Result<Grant, Error> {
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
    })
}

fn key(key: deedlog_views::keys::Key) -> Key {
    let grant = key.created.grant;
    Key {
        name: key.created.name.into(),
        role: grant.role.to_string(),
        profile: Some(grant.profile.to_string()),
        user: grant.user.map(String::from),
        projects: grant.projects.into_iter().map(String::from).collect(),
        organizations: grant.organizations.into_iter().map(String::from).collect(),
        servers: grant.servers,
        max_class: grant.max_class.map(|class| class.to_string()),
        created_at: time::format(key.created_us),
        revoked_at: key.revoked_us.map(time::format),
    }
}
