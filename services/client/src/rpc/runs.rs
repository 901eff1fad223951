//! Runs, their undoing, and traces.

use deedlog_proto::runs_client::RunsClient;
use deedlog_proto::undoing_client::UndoingClient;

use super::*;

requests! {
    /// One page of runs, the most recently active first.
    retried list_runs(ListRunsRequest) -> ListRunsResponse = RunsClient::list;
    /// One run, with its counts and a page of its timeline.
    retried get_run(GetRunRequest) -> GetRunResponse = RunsClient::get;
    /// The run that a person means by an id, the start of one, or `last`.
    retried find_run(FindRunRequest) -> Run = RunsClient::find;
    /// Each run as it changes.
    streamed watch_runs(WatchRunsRequest) -> Stream<Run> = RunsClient::watch;
    /// What an undo would do.
    retried plan_undo(UndoRequest) -> UndoPlan = RunsClient::plan_undo;
    /// Takes back all that can be, with the node's own servers.
    once apply_undo(UndoRequest) -> UndoPlan = RunsClient::apply_undo;
    /// Where memories came from, and what followed them.
    retried trace(TraceRequest) -> TraceResponse = RunsClient::trace;

    /// For a gateway: reverts a run's memory, and keeps other undos out while the stream is held.
    streamed begin_undo(UndoRequest) -> Stream<UndoPlan> = UndoingClient::begin;
    /// For a gateway: records that a plan is about to ask servers.
    retried check_undo(UndoRequest) -> NoteUndoResponse = UndoingClient::check;
    /// For a gateway: the calls that undo a call.
    retried get_inverse(GetInverseRequest) -> GetInverseResponse = UndoingClient::get_inverse;
    /// For a gateway: records what it found of a call's state.
    retried note_undo(NoteUndoRequest) -> NoteUndoResponse = UndoingClient::note;
    /// For a gateway: records how much of a run is undone.
    retried end_undo(UndoRequest) -> Run = UndoingClient::end;
}
