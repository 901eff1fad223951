//! `deedlog.v1.Evidence`.

use deedlog_chain::Trust;
use deedlog_node::Error;
use deedlog_node::offline::Progress;
use deedlog_node::replay::{Findings, Report};
use deedlog_proto::evidence_server::Evidence;
use deedlog_proto::*;
use futures::TryStreamExt;
use tonic::Request;

use crate::grpc::{Answer, Feed, Services, given, open, status};

const MAX_FINDINGS: usize = 1000;

#[tonic::async_trait]
impl Evidence for Services {
    type VerifyStream = Feed<VerifyProgress>;

    async fn verify(&self, request: Request<VerifyRequest>) -> Answer<Feed<VerifyProgress>> {
        let (access, request) = open(request)?;
        let trust = trust(&request).map_err(status)?;
        let steps = self.0.node.verify(&access.principal, trust, request.replay).map_err(status)?;
        self.feed(&access, steps.map_ok(|step| vec![step]), progress)
    }

    type ExportBundleStream = Feed<BundlePiece>;

    async fn export_bundle(
        &self,
        request: Request<ExportBundleRequest>,
    ) -> Answer<Feed<BundlePiece>> {
        let (access, request) = open(request)?;
        // A node that can sign no more still exports what it has signed.
        let fresh = self.0.client_for(&access.principal).checkpoint(GetCheckpointRequest {}).await;
        let fresh = fresh.ok().and_then(|fresh| fresh.note.parse().ok());
        let pieces = self.0.node.export_bundle(&access.principal, fresh, !request.omit_content);
        let pieces = pieces.map_err(status)?.map_ok(|piece| vec![piece]);
        self.feed(&access, pieces, |piece| BundlePiece { data: piece.into() })
    }
}

fn trust(request: &VerifyRequest) -> Result<Trust, Error> {
    let key = given(request.verifier_key.trim()).map(|key| Error::parse("verifier_key:", key));
    let earlier = given(&request.checkpoint).map(|note| Error::parse("checkpoint:", note));
    Ok(Trust { key: key.transpose()?, earlier: earlier.transpose()? })
}

fn progress(Progress { checked, total, verdict }: Progress) -> VerifyProgress {
    let verdict = verdict.map(|verdict| match verdict {
        Ok((verified, report)) => Verdict {
            ok: report.as_deref().is_none_or(Report::is_ok),
            entries: verified.entries,
            erased: Some(verified.erased),
            signed: Some(verified.checkpoint.size.0),
            verifier_key: Some(verified.signer.into()),
            replay: report.map(|report| replayed(*report)),
            ..Verdict::default()
        },
        Err(failure) => Verdict {
            entries: checked,
            first_bad_seq: failure.first_bad_seq.map(|seq| seq.0),
            error: Some(failure.to_string()),
            ..Verdict::default()
        },
    });
    VerifyProgress { checked, total, verdict }
}

fn replayed(report: Report) -> Replayed {
    let listed = |findings: Findings| {
        let first = findings.listed.into_iter().take(MAX_FINDINGS);
        first
            .map(|found| ReplayFinding {
                seq: found.seq.0,
                id: found.id,
                recorded: found.recorded,
                replayed: found.replayed,
            })
            .collect()
    };
    let differing = report.projections.iter().filter(|view| view.served == "differs");
    Replayed {
        decisions: report.decisions,
        not_replayable: report.not_replayable,
        differing_projections: differing.map(|view| view.name.to_owned()).collect(),
        changed: listed(report.wrong),
        orphans: listed(report.orphans),
        unknown: listed(report.unknown),
    }
}
