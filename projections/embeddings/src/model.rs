//! The embedding model. It is loaded when it is first wanted, and let go when nobody has used it for a while.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{panic, thread};

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{Encoder, ModelError, hub};

/// Loading takes a fraction of a second, which an agent hardly notices. The memory would be held all day.
const LINGER: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_secs(60);

enum State {
    Unloaded,
    Loading { since: Instant },
    Loaded { encoder: Arc<Encoder>, used: Instant },
    Failed { error: ModelError, retry_at: Option<Instant> },
}

pub struct Model {
    name: String,
    state: watch::Sender<State>,
}

impl Model {
    /// `name` is a Hugging Face model, or the absolute path of a folder. A process has each only once.
    pub fn named(name: &str) -> Arc<Self> {
        static KNOWN: Mutex<BTreeMap<String, Weak<Model>>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock();
        known.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let state = watch::Sender::new(State::Unloaded);
            let model = Arc::new(Self { name: name.to_owned(), state });
            known.insert(name.to_owned(), Arc::downgrade(&model));
            model
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The model stays loaded while its encoder is held. `patience` counts from when the loading
    /// began, so a slow download holds up only the first callers. A retry holds up none.
    pub async fn encoder(self: &Arc<Self>, patience: Duration) -> Result<Arc<Encoder>, ModelError> {
        let mut changes = self.state.subscribe();
        loop {
            let since = match self.want() {
                Ok(outcome) => return outcome,
                Err(since) => since,
            };
            let left = patience.saturating_sub(since.elapsed());
            if tokio::time::timeout(left, changes.changed()).await.is_err() {
                return Err(ModelError::Loading(self.name.clone()));
            }
        }
    }

    /// How the last loading ended, or else when the one that is under way began.
    fn want(self: &Arc<Self>) -> Result<Result<Arc<Encoder>, ModelError>, Instant> {
        let now = Instant::now();
        let mut must_load = false;
        let mut answer = Err(now);
        self.state.send_if_modified(|state| {
            match state {
                State::Unloaded => {
                    *state = State::Loading { since: now };
                    must_load = true;
                }
                State::Loading { since } => answer = Err(*since),
                State::Loaded { encoder, used } => {
                    *used = now;
                    answer = Ok(Ok(Arc::clone(encoder)));
                }
                State::Failed { error, retry_at } => {
                    must_load = retry_at.take_if(|at| *at <= now).is_some();
                    answer = Ok(Err(error.clone()));
                }
            }
            false
        });
        if must_load {
            let model = Arc::clone(self);
            // Not one of the runtime's threads, which a shutdown would wait for.
            thread::spawn(move || model.load_and_keep());
        }
        answer
    }

    fn load_and_keep(&self) {
        let loaded = panic::catch_unwind(|| Encoder::load(&self.name, &hub::folder(&self.name)?))
            .unwrap_or_else(|_| Err(anyhow::anyhow!("its files make no sense")));
        match loaded {
            Ok(encoder) => {
                let encoder = Arc::new(encoder);
                let used = Instant::now();
                self.state.send_replace(State::Loaded { encoder, used });
                while !self.unload_if_idle() {
                    thread::sleep(Duration::from_secs(1));
                }
            }
            Err(cause) => {
                let error = ModelError::failed(&self.name, &cause);
                if !matches!(&*self.state.borrow(), State::Failed { error: last, .. } if *last == error)
                {
                    tracing::warn!("{error}; search goes by words alone");
                }
                let retry_at = Some(Instant::now() + RETRY_AFTER);
                self.state.send_replace(State::Failed { error, retry_at });
            }
        }
    }

    fn unload_if_idle(&self) -> bool {
        self.state.send_if_modified(|state| {
            let is_idle = matches!(state, State::Loaded { encoder, used }
                if Arc::strong_count(encoder) == 1 && used.elapsed() >= LINGER);
            if is_idle {
                *state = State::Unloaded;
            }
            is_idle
        })
    }
}
