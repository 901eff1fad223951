//! A run's start, and what its user said.

use std::borrow::Cow;

use deedlog_chain::Seq;
use deedlog_command::{Error, given, new_event, unless_overtaken};
use deedlog_events::session::{PromptContent, RunPrompted, RunStarted, StartContent};
use deedlog_events::{encode_content, time};
use deedlog_policy::cut;
use deedlog_proto::AgentPrompt;
use deedlog_store::{Detail, NewEvent};
use serde_json::Value;

use crate::Agents;
use crate::session::{Session, numbered};
use crate::turn_end::Ended;

impl Session {
    /// Records the run's start, unless it has one.
    pub(crate) async fn start(&self, occurred_at: i64) -> Result<(), Error> {
        if let Some(event) = self.start_event(occurred_at)? {
            unless_overtaken(vec![self.ledger.submit(&self.principal.name, vec![event]).await?])
                .await?;
        }
        Ok(())
    }

    /// None where the run has its start.
    pub(crate) fn start_event(&self, occurred_at: i64) -> Result<Option<NewEvent>, Error> {
        if !self.ledger.reader().stream(&self.stream(), Seq(1), 1)?.is_empty() {
            return Ok(None);
        }
        let facts = RunStarted {
            run_id: self.run.clone(),
            team: self.principal.grant.team(),
            client: self.client,
            agent: self.principal.agent().to_owned(),
            occurred_at,
        };
        let [folder, workspace] = [&self.folder, &self.workspace]
            .map(|path| self.gateway.masker().text(path).into_owned());
        let content = Some(encode_content(&StartContent { folder, workspace }));
        Ok(Some(NewEvent {
            content,
            expected_seq: Some(Seq(0)),
            ..new_event(&self.stream(), &facts)
        }))
    }

    /// What the ids of the prompts that look alike begin with.
    pub(crate) fn prompt_key(&self, prompt: &AgentPrompt) -> Result<String, Error> {
        self.key(["prompt", given(&prompt.id).unwrap_or(prompt.text().trim())])
    }

    /// The entry that has this id, if this run's caller has appended one.
    pub(crate) fn find(&self, id: &str) -> Result<Option<Seq>, Error> {
        Ok(self.ledger.reader().find(&self.principal.name, id)?)
    }

    /// It has no id yet.
    pub(crate) fn prompt_event(&self, text: Option<String>, occurred_at: i64) -> NewEvent {
        let mut has_secret = false;
        let content = text.map(|text| {
            let mut text = Value::from(text);
            cut::to_limit(&mut text);
            let masked = self.gateway.masker().text(text.as_str().unwrap_or_default());
            has_secret = matches!(masked, Cow::Owned(_));
            encode_content(&PromptContent { prompt: masked.into_owned() })
        });
        let facts = RunPrompted {
            run_id: self.run.clone(),
            team: self.principal.grant.team(),
            occurred_at,
            has_secret,
        };
        NewEvent { content, ..new_event(&self.stream(), &facts) }
    }
}

impl Agents {
    /// A user who interrupts a turn ends it with no other word than the next prompt.
    pub(crate) async fn prompted(
        &self,
        session: &Session,
        prompt: AgentPrompt,
    ) -> Result<(), Error> {
        let key = session.prompt_key(&prompt)?;
        let _pairing = self.lock(&key).await;
        let mut count = 0;
        let mut last = None;
        while let Some(seq) = session.find(numbered(&key, count)?.as_str())? {
            last = Some(seq);
            count += 1;
        }
        let event = session.prompt_event(prompt.text, time::now_us());
        // A second hook tells of the same prompt. A user who speaks during a turn says something else.
        if let Some(last) = last.filter(|_| !prompt.id.is_empty()) {
            let entry = session.ledger.reader().get(last, Detail::Content)?;
            if entry.content.bytes().map(|bytes| &bytes[..]) == event.content.as_deref() {
                return Ok(());
            }
        }
        self.end_open_calls(session, &Ended::Turn).await?;
        let event = NewEvent { id: Some(numbered(&key, count)?.into()), ..event };
        session.ledger.append_one(&session.principal.name, event).await?;
        Ok(())
    }
}
