//! For the store of files on an agent's machine.

use deedlog_proto::files_client::FilesClient;

use super::*;

requests! {
    /// The ledger's part of a store's key, and its last erasure.
    retried open_files(OpenFilesRequest) -> OpenFilesResponse = FilesClient::open;
    /// Records lists of changes, or that those of an undo were carried out.
    retried record_files(RecordFilesRequest) -> RecordFilesResponse = FilesClient::record;
    /// The lists of a run.
    streamed list_files(UndoRequest) -> Stream<FileList> = FilesClient::list;
    /// Records that a store gives up the files of a run, unless a hold keeps them.
    retried evict_files(EvictFilesRequest) -> EvictFilesResponse = FilesClient::evict;
    /// The lists of a store that have been erased.
    retried find_erased_files(ErasedFilesRequest) -> ErasedFilesResponse = FilesClient::find_erased;
    /// Records that a store has carried out erasures.
    retried clear_files(ErasedFilesRequest) -> RecordFilesResponse = FilesClient::clear;
}
