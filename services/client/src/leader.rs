//! Several nodes of one ledger as one connection, whose requests go to the node that leads.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use deedlog_proto::StatusRequest;
use deedlog_proto::admin_client::AdminClient;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use http::{Request, Response};
use http_body_util::{BodyStream, StreamBody};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep, timeout_at};
use tonic::body::Body;
use tonic::{Code, Status};
use tower::ServiceExt;

use crate::Error;
use crate::error::NoneInReach;
use crate::transport::Transport;

const SURVEY_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the other nodes have to answer, once a follower has, and once a leader has.
const AFTER_A_FOLLOWER: Duration = Duration::from_secs(1);
const AFTER_A_LEADER: Duration = Duration::from_millis(250);
/// A deposed leader may never answer. A request that takes this long has the nodes asked again.
const DOUBT_AFTER: Duration = Duration::from_secs(2);

/// A node's place in the list.
type Place = usize;

pub(crate) struct Nodes {
    members: Vec<(String, Transport)>,
    leader: watch::Sender<Option<Place>>,
    /// When the last survey ended, and what it found. Requests that waited for it share that.
    surveyed: Mutex<Option<(Instant, Result<Place, NoneInReach>)>>,
}

impl Nodes {
    pub(crate) fn new(members: Vec<(String, Transport)>) -> Arc<Self> {
        Arc::new(Self { members, leader: watch::Sender::new(None), surveyed: Mutex::default() })
    }

    /// While no node leads, a follower gets the request: it serves a read, and refuses a write.
    pub(crate) async fn send(
        self: Arc<Self>,
        request: Request<Body>,
    ) -> Result<Response<Body>, Status> {
        let known = *self.leader.borrow();
        let place = match known {
            Some(place) => place,
            None => self.survey().await.map_err(|none| Status::from_error(none.into()))?,
        };
        let (url, node) = &self.members[place];
        let doubt = async {
            loop {
                sleep(DOUBT_AFTER).await;
                let _ = self.survey().await;
            }
        };
        let answer = tokio::select! {
            biased;
            answer = node.clone().oneshot(request) => answer,
            moved = self.lead_leaves(place) => return Err(moved),
            never = doubt => never,
        };
        let status = |response: &Response<Body>| Status::from_header_map(response.headers());
        if answer.as_ref().ok().is_none_or(|response| {
            status(response).is_some_and(|status| status.code() == Code::Unavailable)
        }) {
            self.leader.send_if_modified(|leader| leader.take_if(|at| *at == place).is_some());
        }
        // A status with no source is worth a retry, as this is: another node may be in reach.
        let mut response = answer
            .map_err(|broken| Status::unavailable(format!("{url}: {}", Error::from(broken))))?;
        // The leader may be among the nodes, so a follower's refusal is worth a retry too.
        response.headers_mut().remove(deedlog_proto::LEADER_HEADER);
        Ok(response.map(|body| self.until_lead_leaves(place, body)))
    }

    async fn lead_leaves(&self, place: Place) -> Status {
        let _ = self.leader.subscribe().wait_for(|at| at.is_some_and(|at| at != place)).await;
        Status::unavailable("another node has taken the lead")
    }

    /// A stream from a deposed leader would fall silent, so it ends, and can be opened again.
    fn until_lead_leaves(self: Arc<Self>, place: Place, body: Body) -> Body {
        Body::new(StreamBody::new(async_stream::stream! {
            let mut frames = BodyStream::new(body).take_until(Box::pin(self.lead_leaves(place)));
            while let Some(frame) = frames.next().await {
                yield frame;
            }
            if let Some(moved) = frames.take_result() {
                yield Err(moved);
            }
        }))
    }

    async fn survey(&self) -> Result<Place, NoneInReach> {
        let asked = Instant::now();
        let mut surveyed = self.surveyed.lock().await;
        if let Some((_, found)) = surveyed.as_ref().filter(|(ended, _)| *ended > asked) {
            return found.clone();
        }
        let found = self.ask_all().await;
        *surveyed = Some((Instant::now(), found.clone()));
        found
    }

    /// Of two nodes that say that they lead, the newer has more entries: it began with one of its own.
    async fn ask_all(&self) -> Result<Place, NoneInReach> {
        let ask = async |place: Place| {
            let status =
                AdminClient::new(self.members[place].1.clone()).status(StatusRequest {}).await;
            (place, status.map(tonic::Response::into_inner))
        };
        let mut asking: FuturesUnordered<_> = (0..self.members.len()).map(ask).collect();
        let mut problems = vec!["no answer".to_owned(); self.members.len()];
        let known = *self.leader.borrow();
        let mut deadline = Instant::now() + SURVEY_TIMEOUT;
        let mut best = None;
        while let Ok(Some((place, answer))) = timeout_at(deadline, asking.next()).await {
            let (leads, size) = match answer {
                Ok(status) => {
                    (status.role == "leader" && status.failure.is_none(), Some(status.size))
                }
                // A status with a source was made on this side: the node gave no answer.
                Err(broken) if broken.source().is_some() => {
                    problems[place] = Error::from(broken).cause().to_owned();
                    continue;
                }
                // It refuses the key, or hears no leader, and will say so to the request itself.
                Err(_) => (false, None),
            };
            best = best.max(Some((leads, size, known == Some(place), place)));
            let grace = if leads { AFTER_A_LEADER } else { AFTER_A_FOLLOWER };
            deadline = deadline.min(Instant::now() + grace);
        }
        let Some((leads, _, _, place)) = best else {
            let each =
                self.members.iter().zip(problems).map(|((url, _), why)| format!("{url}: {why}"));
            return Err(NoneInReach(each.collect::<Vec<_>>().join("; ")));
        };
        if leads {
            self.leader.send_replace(Some(place));
        }
        Ok(place)
    }
}
