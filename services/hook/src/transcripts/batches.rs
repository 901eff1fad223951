//! A whole transcript, as the requests that import it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use deedlog_client::proto::{AgentCall, ImportSessionRequest};
use deedlog_config::Hooks;
use deedlog_events::open_text;
use deedlog_events::origin::Client;

use super::Conversation;
use super::conversation::Item;
use crate::{json, workspace};

/// A longer record is passed over, and counted as unreadable.
pub const MAX_LINE_BYTES: usize = 32 * 1024 * 1024;
/// With one more call of the largest size, a batch is within what a node takes.
const BATCH_BYTES: usize = 1024 * 1024;
const BATCH_ITEMS: usize = 2000;

#[derive(Default)]
pub struct Tally {
    /// Of the types that this version knows.
    pub known_records: u64,
    pub unknown_records: u64,
    /// Half written, or no JSON.
    pub unreadable_lines: u64,
    /// Calls in folders that the config leaves out.
    pub left_out: u64,
}

pub enum Progress {
    /// So many more bytes of the file were read.
    Read(u64),
    Batch(ImportSessionRequest),
}

struct Batcher<'a> {
    client: Client,
    hooks: &'a Hooks,
    batch: ImportSessionRequest,
    session: String,
    is_left_out: bool,
    bytes: usize,
}

/// Hands each batch to `take`, whose error ends the reading.
pub fn read(
    client: Client,
    path: &Path,
    hooks: &Hooks,
    tally: &mut Tally,
    mut take: impl FnMut(Progress) -> io::Result<()>,
) -> io::Result<()> {
    let mut input = BufReader::with_capacity(256 * 1024, open_text(File::open(path)?));
    let is_one_object = client == Client::Gemini && path.extension().is_some_and(|it| it == "json");
    let (mut conversation, add) = super::open(client, path);
    let mut batcher = Batcher {
        client,
        hooks,
        batch: Default::default(),
        session: String::new(),
        is_left_out: false,
        bytes: 0,
    };
    let mut line = Vec::new();
    loop {
        line.clear();
        let mut bounded = (&mut input).take(MAX_LINE_BYTES as u64 + 1);
        let mut bytes = if is_one_object {
            bounded.read_to_end(&mut line)?
        } else {
            bounded.read_until(b'\n', &mut line)?
        };
        if bytes == 0 {
            break;
        } else if bytes > MAX_LINE_BYTES && !line.ends_with(b"\n") {
            bytes += input.skip_until(b'\n')?;
            tally.unreadable_lines += 1;
        } else if !line.trim_ascii().is_empty() {
            match json::parse(&String::from_utf8_lossy(&line))
                .map(|record| add(&mut conversation, record.into()))
            {
                Ok(true) => tally.known_records += 1,
                Ok(false) => tally.unknown_records += 1,
                Err(_) => tally.unreadable_lines += 1,
            }
        }
        take(Progress::Read(bytes as u64))?;
        batcher.take_items(&mut conversation, tally, &mut take)?;
    }
    conversation.finish();
    batcher.take_items(&mut conversation, tally, &mut take)?;
    batcher.send(&mut take)
}

impl Batcher<'_> {
    fn take_items(
        &mut self,
        conversation: &mut Conversation,
        tally: &mut Tally,
        take: &mut impl FnMut(Progress) -> io::Result<()>,
    ) -> io::Result<()> {
        for (session, item) in std::mem::take(&mut conversation.items) {
            if session.is_empty() {
                tally.unknown_records += 1;
                continue;
            } else if session != self.session {
                self.send(take)?;
                let folder = Path::new(&conversation.began_in);
                self.is_left_out = self.hooks.excludes(folder);
                self.batch.session = Some(workspace::session(self.client, session.clone(), folder));
                self.session = session;
            }
            match item {
                Item::Call(_) if self.is_left_out => tally.left_out += 1,
                Item::Prompt(_) if self.is_left_out => {}
                Item::Call(call) => {
                    let call = call.into_message();
                    self.bytes += bytes_of(&call);
                    self.batch.calls.push(call);
                }
                Item::Prompt(mut prompt) => {
                    prompt.text.take_if(|_| !self.hooks.record_prompts);
                    let likeness =
                        if prompt.id.is_empty() { prompt.text().trim() } else { &prompt.id };
                    prompt.occurrence = conversation.count(
                        &self.session,
                        blake3::hash(format!("prompt {likeness}").as_bytes()),
                    );
                    self.bytes += prompt.id.len() + prompt.text().len();
                    self.batch.prompts.push(prompt);
                }
            }
            if self.bytes >= BATCH_BYTES
                || self.batch.calls.len() + self.batch.prompts.len() >= BATCH_ITEMS
            {
                self.send(take)?;
            }
        }
        Ok(())
    }

    fn send(&mut self, take: &mut impl FnMut(Progress) -> io::Result<()>) -> io::Result<()> {
        let next =
            ImportSessionRequest { session: self.batch.session.clone(), ..Default::default() };
        let batch = std::mem::replace(&mut self.batch, next);
        self.bytes = 0;
        if batch.calls.is_empty() && batch.prompts.is_empty() {
            Ok(())
        } else {
            take(Progress::Batch(batch))
        }
    }
}

pub(crate) fn bytes_of(call: &AgentCall) -> usize {
    prost::Message::encoded_len(call)
}
