//! Writes a running job's log.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use mapmill_job::{
    Account, AttemptId, Compression, Dialect, Header, JobEvent, JobId, JobSpec, JobState, JobStatus, Output, Program,
    Progress, Split, properties,
};

use crate::masking::Masker;
use crate::record::{
    Ended, Finished, Input, Interface, Live, LiveAttempt, Master, Notice, Record, Started, State, Submitted, Totals,
    Unsplit, VERSION, Work,
};
use crate::shelf::{draft_of, live_path};
use crate::words::shortened;
use crate::{Counts, Summary, now};

const UPDATE_PERIOD: Duration = Duration::from_millis(250);
/// The logs of attempts that succeed are kept until they add up to this, and those of the others to ten times this.
const LOG_BYTES: usize = 8 << 20;
/// A job with thousands of counters or paths would otherwise repeat them all for each attempt.
const MOST_COUNTERS_PER_ATTEMPT: usize = 200;
const LONGEST_TEXT: usize = 16 << 10;

/// The first record of a job, with its secrets masked. The caller adds what only it knows.
pub fn describe(id: JobId, spec: &JobSpec, maps: u32, user: String) -> Submitted {
    let (masker, on_yarn, facts) = (masker_for(spec), spec.settings.is_for_yarn(), facts_of(spec));
    let mask = |(name, value): (&str, &str)| (name.to_owned(), shortened(&masker.setting(name, value), LONGEST_TEXT));
    let facts: Vec<_> = facts.iter().map(|(name, value)| mask((name, value))).collect();
    let steps = facts.iter().filter(|(name, _)| ["mapper", "reducer"].contains(&&**name));
    let steps = Vec::from_iter(steps.map(|(_, command)| &**command)).join(" → ");
    let name = spec.settings.text(properties::JOB_NAME.name()).map(|name| masker.setting("", name));
    Submitted {
        at: now(),
        id: id.to_string(),
        name: name.unwrap_or_else(|| match (&*steps, spec.reducers()) {
            ("", 0) => "copy".into(),
            ("", _) => "sort".into(),
            _ => shortened(&steps, 200),
        }),
        user,
        queue: if on_yarn { spec.settings.get(&properties::QUEUE).trim().into() } else { String::new() },
        on_yarn,
        interface: match (&spec.program, spec.dialect()) {
            (Program::Rust { .. }, _) => Interface::Rust,
            (_, Dialect::Hadoop) => Interface::Streaming,
            (_, Dialect::Native) => Interface::Run,
        },
        maps,
        reduces: spec.reducers(),
        settings: spec.settings.given().map(mask).collect(),
        facts,
        ..Submitted::default()
    }
}

fn facts_of(spec: &JobSpec) -> Vec<(String, String)> {
    let mut facts: Vec<_> = match &spec.program {
        Program::Commands(it) => {
            let steps = [("mapper", &it.mapper), ("combiner", &it.combiner), ("reducer", &it.reducer)];
            let steps = steps.into_iter().filter_map(|(role, command)| Some((role.into(), command.clone()?)));
            steps.chain(it.environment.iter().map(|(name, value)| (format!("${name}"), value.clone()))).collect()
        }
        Program::Rust { parameters, .. } => {
            let plain = |json: &String| serde_json::from_str(json).unwrap_or_else(|_| json.clone());
            parameters.iter().map(|(name, json)| (name.clone(), plain(json))).collect()
        }
    };
    let inputs = Vec::from_iter(
        spec.inputs.iter().chain(spec.named_inputs.values().flatten()).map(|path| path.to_string_lossy()),
    )
    .join(", ");
    facts.extend((!inputs.is_empty()).then(|| ("input".into(), inputs)));
    if let Output::Directory { path, .. } = &spec.output {
        facts.push(("output".into(), path.to_string_lossy().into()));
    }
    facts
}

fn masker_for(spec: &JobSpec) -> Masker {
    Masker::new(spec.settings.given().chain(facts_of(spec).iter().map(|(name, value)| (&**name, &**value))))
}

/// Holds a lock on the log for as long as it lives, which is how a reader tells a running job from a dead one.
pub struct Recorder {
    summary: Summary,
    path: PathBuf,
    log: BufWriter<File>,
    /// The first, after which nothing more is written.
    error: Option<io::Error>,
    masker: Masker,
    /// Why a file that could be split is read whole, if any is: by request, or because it may have a header.
    splitting: (bool, bool),
    accounts: BTreeMap<AttemptId, Account>,
    log_bytes: usize,
    update_due: Instant,
}

impl Recorder {
    /// Starts a log in a local directory. `earlier` is what the job's earlier masters wrote, if there were any.
    pub fn begin(
        directory: &Path,
        (id, spec): (JobId, &JobSpec),
        head: &Submitted,
        earlier: &[u8],
        master: Master,
    ) -> io::Result<Self> {
        let summary = Summary::of(id, head);
        let path = directory.join(summary.file_name());
        DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
        let _ = file.lock();
        let mut recorder = Self {
            summary,
            path,
            log: BufWriter::with_capacity(64 << 10, file),
            error: None,
            masker: masker_for(spec),
            splitting: (spec.whole_files, spec.header == Header::Unknown && spec.dialect() == Dialect::Native),
            accounts: BTreeMap::new(),
            log_bytes: 0,
            update_due: Instant::now() + UPDATE_PERIOD,
        };
        recorder.log.write_all(&if earlier.is_empty() { Self::first_lines(head) } else { earlier.into() })?;
        recorder.write(Record::Master(master));
        recorder.log.flush().map(|()| recorder)
    }

    /// What every log starts with.
    pub fn first_lines(head: &Submitted) -> Vec<u8> {
        [Record::MapmillHistory(VERSION).to_line(), Record::Submitted(head.clone().into()).to_line()].concat()
    }

    /// What it ends with.
    pub fn last_record(spec: &JobSpec, status: &JobStatus) -> Finished {
        let masker = masker_for(spec);
        let (state, failure) = match &status.state {
            JobState::Succeeded => (State::Succeeded, String::new()),
            JobState::Failed(failure) => (State::Failed, masked_failure(&masker, failure)),
            JobState::Killed | JobState::Running => (State::Killed, String::new()),
        };
        Finished { at: now(), state, failure, totals: totals_of(status, &masker) }
    }

    /// Takes what a worker says of an attempt just before it ends.
    pub fn take_account(&mut self, attempt: AttemptId, account: Account) {
        self.accounts.insert(attempt, account);
    }

    /// Takes an event. `split` is the input of a map that it starts.
    pub fn record(&mut self, event: &JobEvent, split: Option<&Split>) {
        let (attempt, state, cause) = match event {
            JobEvent::AttemptStarted { attempt, host, rack, worker } => {
                let (host, rack, input) = (host.clone(), rack.clone(), split.map(|split| self.describe_input(split)));
                return self.write(Record::Started(Started {
                    at: now(),
                    attempt: *attempt,
                    host,
                    rack,
                    worker: *worker,
                    input,
                }));
            }
            JobEvent::AttemptSucceeded(attempt) => (*attempt, State::Succeeded, String::new()),
            JobEvent::AttemptKilled(attempt, reason) => (*attempt, State::Killed, self.masker.text(reason)),
            JobEvent::AttemptFailed { failure, .. } => {
                let Some(attempt) = failure.attempt else { return };
                (attempt, State::Failed, self.masker.text(&failure.cause))
            }
            JobEvent::Notice(text) => {
                return self.write(Record::Notice(Notice { at: now(), text: self.masker.text(text) }));
            }
            _ => return,
        };
        self.end_attempt(attempt, state, cause);
    }

    fn end_attempt(&mut self, attempt: AttemptId, state: State, cause: String) {
        let account = self.accounts.remove(&attempt).unwrap_or_default();
        let has_room = self.log_bytes < if state == State::Succeeded { LOG_BYTES } else { 10 * LOG_BYTES };
        let log = account.last.command.as_ref().map_or(&account.log, |command| &command.stderr);
        self.log_bytes += if has_room { log.len() } else { 0 };
        let work = Work {
            phases: account.phases.iter().map(|time| time.as_millis() as u64).collect(),
            program_millis: account.program_time.map(|time| time.as_millis() as u64),
            ..self.work(&account.last, if has_room { log } else { "" })
        };
        self.write(Record::Ended(Ended { at: now(), attempt, state, cause, work }));
    }

    /// Lets readers see how far the job is, unless they were shown a moment ago.
    pub fn update<'a>(&mut self, status: &JobStatus, running: impl Iterator<Item = (AttemptId, &'a Progress)>) {
        let started = Instant::now();
        if started < self.update_due || self.error.is_some() {
            return;
        }
        let live = |(attempt, progress): (_, &Progress)| LiveAttempt {
            attempt,
            work: self.work(progress, progress.command.as_ref().map_or("", |command| &command.stderr)),
        };
        let line = Record::Live(Live {
            at: now(),
            totals: totals_of(status, &self.masker),
            attempts: running.map(live).collect(),
        })
        .to_line();
        let path = live_path(&self.path, self.summary.id);
        let draft = draft_of(&path);
        // Replacing a file by a rename would have ext4 write it to the disk first.
        let replaced = fs::write(&draft, line).and_then(|()| {
            let _ = fs::remove_file(&path);
            fs::rename(&draft, &path)
        });
        self.error = self.log.flush().and(replaced).err();
        // However large the job, this takes under a two-hundredth of the time.
        self.update_due = started + UPDATE_PERIOD.max(started.elapsed() * 200).min(Duration::from_secs(10));
    }

    /// The log's file, with all that has been recorded, and the file of its latest progress.
    pub fn files(&mut self) -> [PathBuf; 2] {
        self.error = self.error.take().or(self.log.flush().err());
        [self.path.clone(), live_path(&self.path, self.summary.id)]
    }

    /// Ends the log, and fails if any of it could not be written.
    pub fn finish(&mut self, last: Finished) -> io::Result<Summary> {
        (self.summary.state, self.summary.finished) = (last.state, Some(last.at));
        while let Some(&attempt) = self.accounts.keys().next() {
            self.end_attempt(attempt, State::Killed, "the job ended".into());
        }
        self.write(Record::Finished(last));
        let [path, live] = self.files();
        self.path.set_file_name(self.summary.file_name());
        let renamed = fs::rename(path, &self.path);
        let _ = (fs::remove_file(draft_of(&live)), fs::remove_file(live));
        self.error.take().map_or(renamed, Err).map(|()| self.summary.clone())
    }

    fn work(&self, progress: &Progress, log: &str) -> Work {
        Work {
            progress: progress.fraction,
            counters: Counts::new(&progress.counters.abridged(MOST_COUNTERS_PER_ATTEMPT), &self.masker),
            status: shortened(&self.masker.text(&progress.status), LONGEST_TEXT),
            log: self.masker.text(log),
            heavy_keys: progress.heavy_keys.iter().map(|(key, records)| (self.masker.text(key), *records)).collect(),
            ..Work::default()
        }
    }

    fn describe_input(&self, split: &Split) -> Input {
        let unsplit = split.source.only_file().filter(|file| file.length == file.version.bytes).and_then(|file| {
            match self.splitting {
                _ if !matches!(file.compression, Compression::None | Compression::Bzip2) => Some(Unsplit::Compressed),
                (true, _) => Some(Unsplit::ByRequest),
                (_, true) if file.is_table() => Some(Unsplit::MayHaveHeader),
                _ => None,
            }
        });
        Input { name: shortened(&self.masker.text(&split.to_string()), 1 << 10), bytes: split.bytes, unsplit }
    }

    fn write(&mut self, record: Record) {
        if self.error.is_none() {
            self.error = self.log.write_all(&record.to_line()).err();
        }
    }
}

/// A command can hold a secret that is too short to be sought elsewhere.
fn masked_failure(masker: &Masker, failure: &mapmill_job::Failure) -> String {
    let mut failure = failure.clone();
    failure.command.iter_mut().for_each(|command| command.text = masker.setting("", &command.text));
    masker.text(&failure.to_string())
}

fn totals_of(status: &JobStatus, masker: &Masker) -> Totals {
    Totals {
        progress: [status.maps.progress, status.reduces.progress],
        counters: Counts::new(&status.counters, masker),
    }
}
