//! One run of a hook. Whatever goes wrong, it answers in time: with a denial before a tool, and else with nothing.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use deedlog_events::origin::Client;

use crate::answer::Answer;
use crate::notes::Notes;
use crate::{Places, clients, json, report};

/// Longer than a failover takes, and well within the time-out that `init` gives each client.
const GUARD_PATIENCE: Duration = Duration::from_secs(15);
const OTHER_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, clap::Args)]
pub struct Args {
    /// The coding agent that runs it
    #[arg(value_parser = PossibleValuesParser::new(Client::NAMES).try_map(|name| name.parse::<Client>()))]
    pub client: Client,
    /// The client's name of the event, for where the payload does not give it
    pub event: Option<String>,
    /// With --url: a file that holds the key, in place of DEEDLOG_KEY
    #[arg(long, value_name = "FILE")]
    pub key_file: Option<PathBuf>,
}

enum Progress {
    /// The payload is here. With whether a tool may run after it.
    Read(bool),
    Understood(Client),
    /// A snapshot begins, which may take this much longer.
    Extended(Duration),
    /// The call is on record, so this answer stands whatever follows.
    Settled(Answer),
    Done(Result<Answer, String>),
}

/// How the worker tells the thread that answers in time.
pub(crate) struct Watchdog(mpsc::Sender<Progress>);

impl Watchdog {
    pub(crate) fn extend(&self, by: Duration) {
        self.tell(Progress::Extended(by));
    }

    pub(crate) fn settle(&self, answer: Answer) {
        self.tell(Progress::Settled(answer));
    }

    fn tell(&self, progress: Progress) {
        let _ = self.0.send(progress);
    }
}

/// Reads a payload on standard input, and answers on standard output. Its status is always success.
pub fn run(args: Args, places: Places) {
    let began = Instant::now();
    let mut client = args.client;
    let mut guards = clients::may_guard(args.event.as_deref(), "");
    let notes = Notes::new(&places);
    let options = places.unusual_options();
    let is_paused = notes.paused_until().is_some();
    let (progress, heard) = mpsc::channel();
    // A panic, or a wait that never ends, takes only that thread.
    let worker = thread::Builder::new().spawn(move || {
        let watchdog = Watchdog(progress);
        watchdog.tell(Progress::Done(answer(&args, &places, is_paused, &watchdog)));
    });
    let mut extension = Duration::ZERO;
    let mut settled = None;
    let answer = loop {
        let patience = if guards { GUARD_PATIENCE } else { OTHER_PATIENCE } + extension;
        match heard.recv_timeout(patience.saturating_sub(began.elapsed())) {
            Ok(Progress::Read(may_guard)) => guards = may_guard,
            Ok(Progress::Understood(sender)) => client = sender,
            Ok(Progress::Extended(by)) => extension = by,
            Ok(Progress::Settled(answer)) => settled = Some(answer),
            Ok(Progress::Done(answer)) => break answer,
            Err(RecvTimeoutError::Timeout) => {
                break Err(format!("it had no answer for {} seconds", patience.as_secs()));
            }
            Err(RecvTimeoutError::Disconnected) => {
                break Err(worker.map_or_else(|it| it.to_string(), |_| "its hook crashed".into()));
            }
        }
    };
    let answer = settled.map_or(answer, Ok).unwrap_or_else(|cause| {
        if guards && !is_paused {
            return Answer::Deny(denial(&cause, &options));
        }
        let _ = writeln!(io::stderr(), "deedlog could not record this: {cause}");
        Answer::Nothing
    });
    if let Some(output) = answer.for_client(client) {
        let _ = writeln!(io::stdout(), "{output}");
    }
}

fn answer(
    args: &Args,
    places: &Places,
    is_paused: bool,
    watchdog: &Watchdog,
) -> Result<Answer, String> {
    let unreadable = |cause: String| format!("the payload of its hook cannot be read: {cause}");
    let payload = json::read_all(io::stdin()).map_err(|error| unreadable(error.to_string()))?;
    if is_paused {
        return Ok(Answer::Nothing);
    }
    watchdog.tell(Progress::Read(clients::may_guard(args.event.as_deref(), &payload)));
    let told = clients::read(args.client, args.event.as_deref(), &payload).map_err(unreadable)?;
    watchdog.tell(Progress::Read(matches!(told.event, crate::event::Event::Before(_))));
    watchdog.tell(Progress::Understood(told.client));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| error.to_string())?;
    let answer = runtime.block_on(report::report(told, args, places, watchdog));
    runtime.shutdown_background();
    answer
}

/// `options` lead each command to the data and the config of this hook.
fn denial(cause: &str, options: &str) -> String {
    format!(
        "deedlog stopped this call, since it could not record it: {}. Tell the user. In a terminal, `deedlog doctor{options}` \
         says what is wrong, `deedlog hook pause 1h{options}` lets calls pass unrecorded for an hour, and `deedlog init --revert{options}` \
         removes the hooks.",
        cause.trim_end_matches('.')
    )
}
