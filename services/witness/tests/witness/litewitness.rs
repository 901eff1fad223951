//! A real witness on loopback, with an ssh-agent of its own to hold its key.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use base64::prelude::*;
use deedlog_chain::{VerifierKey, WitnessKey};
use deedlog_witness::Witness;
use tempfile::TempDir;

use crate::PATIENCE;

const NAME: &str = "example.org/witness";

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub(crate) struct Litewitness {
    pub(crate) url: String,
    pub(crate) key: WitnessKey,
    _processes: [Running; 2],
    folder: TempDir,
}

impl Litewitness {
    pub(crate) fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let command = |program: PathBuf| {
            let mut command = Command::new(program);
            command.current_dir(&folder).env("SSH_AUTH_SOCK", folder.path().join("agent"));
            command
        };
        let spawn = |command: &mut Command| {
            let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
            Running(child.expect("deploy/dev/setup.sh test installs the witness"))
        };
        run(command("ssh-keygen".into()).args(["-q", "-t", "ed25519", "-N", "", "-f", "key"]));
        let agent = spawn(command("ssh-agent".into()).args(["-D", "-a", "agent"]));
        wait_until(|| command("ssh-add".into()).arg("key").output().unwrap().status.success());
        let second_word = |text: String| text.split(' ').nth(1).unwrap().to_owned();
        let fingerprint = second_word(run(command("ssh-keygen".into()).args(["-l", "-f", "key"])));
        let public = second_word(std::fs::read_to_string(folder.path().join("key.pub")).unwrap());
        let public = BASE64_STANDARD.decode(public).unwrap();

        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let witness = spawn(
            command(installed("litewitness"))
                .args(["-name", NAME, "-ssh-agent", "agent", "-key", &fingerprint])
                .args(["-listen", &address.to_string()]),
        );
        wait_until(|| TcpStream::connect(address).is_ok());
        let key = witness_key(&public[public.len() - 32..]);
        Self { url: format!("http://{address}"), key, _processes: [witness, agent], folder }
    }

    pub(crate) fn admit(&self, key: &VerifierKey) {
        let control = |args: &[&str]| {
            let mut command = Command::new(installed("witnessctl"));
            run(command.current_dir(&self.folder).args(args).args(["-origin", key.origin()]));
        };
        control(&["add-log"]);
        control(&["add-key", "-key", &key.to_string()]);
    }

    pub(crate) fn client(&self) -> Witness {
        Witness::new(&self.url, self.key.clone(), PATIENCE).unwrap()
    }
}

pub(crate) fn witness_key(public: &[u8]) -> WitnessKey {
    let typed = [&[4], public].concat();
    let id = signed_note::key_id(NAME, &typed);
    format!("{NAME}+{id:08x}+{}", BASE64_STANDARD.encode(typed)).parse().unwrap()
}

fn installed(program: &str) -> PathBuf {
    let cache = std::env::var_os("DEEDLOG_CACHE").expect("source deploy/dev/env.sh first");
    PathBuf::from(cache).join("witness/usr/bin").join(program)
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn wait_until(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "the witness did not start");
        std::thread::sleep(Duration::from_millis(20));
    }
}
