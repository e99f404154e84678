//! Serves a running command's three streams from one thread, so no order of reads and writes can deadlock.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::time::{Duration, Instant};

use mapmill_formats::LineBuffer;
use mapmill_job::{Counter, IoContext, LineEnds, Result, RunningCommand, TaskKind, properties};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, ioctl_fionread};

use crate::pace::Pace;
use crate::stderr::StderrReader;
use crate::usage::PeakMemory;
use crate::{CommandLine, Launcher};

/// How often a quiet child is checked for having died while something else holds its pipes open.
const PATIENCE: Duration = Duration::from_millis(100);
const NO_TERMINAL: &str = "the command tried to use the terminal, perhaps to ask for a password, and a task has none";
const STILL_HELD: &str =
    "mapmill: the command has ended, but the task waits for a process that it left in the background\n";
const LOOKS_BEFORE_NOTICE: u32 = 30;
const RAW_READ_BYTES: usize = 256 << 10;

/// Takes bytes: a child's input, or its output.
pub type Feed<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// How a child's standard output is handed over.
#[derive(Clone, Copy)]
pub enum OutputMode {
    /// As it comes.
    Raw,
    /// In whole lines, each ended by one LF.
    Lines(LineEnds),
    /// Not at all, and its counters neither.
    Ignored,
}

/// Our ends of a child's streams. Each is `None` once closed.
pub(crate) struct Pipes {
    pub stdin: Option<PipeWriter>,
    /// Held so that a write never raises SIGPIPE, and so that what the child leaves unread can be measured.
    pub stdin_reader: PipeReader,
    pub stdout: Option<PipeReader>,
    pub stderr: Option<PipeReader>,
}

pub(crate) struct Child<'a> {
    launcher: &'a Launcher<'a>,
    command: &'a CommandLine,
    pipes: Pipes,
    pace: Pace,
    mode: OutputMode,
    lines: LineBuffer,
    raw: Vec<u8>,
    output: Feed<'a>,
    stderr: StderrReader<'a>,
    unread: u64,
    memory: PeakMemory,
    looks_since_end: u32,
    /// Every stage has ended well, and nothing more is to come.
    has_ended: bool,
}

impl<'a> Child<'a> {
    pub fn new(
        launcher: &'a Launcher<'a>,
        command: &'a CommandLine,
        pipes: Pipes,
        mode: OutputMode,
        output: Feed<'a>,
    ) -> Self {
        let reporter = (!matches!(mode, OutputMode::Ignored)).then_some(launcher.reporter);
        let stderr = StderrReader::new(launcher.settings.get(&properties::REPORTER_PREFIX), reporter, launcher.log);
        let lines = LineBuffer::new(if let OutputMode::Lines(line_ends) = mode { line_ends } else { LineEnds::Lf });
        let capacities = pipes.stdout.iter().chain([&pipes.stdin_reader]).map(mapmill_platform::pipe_capacity);
        let child = Self {
            pace: Pace::new(capacities.min().flatten().unwrap_or(0)),
            launcher,
            command,
            pipes,
            mode,
            lines,
            raw: Vec::new(),
            output,
            stderr,
            unread: 0,
            memory: PeakMemory::new(),
            looks_since_end: 0,
            has_ended: false,
        };
        child.announce();
        child
    }

    fn announce(&self) {
        let command = RunningCommand { text: self.command.text.clone(), stderr: self.stderr.tail() };
        self.launcher.reporter.set_command(Some(command));
    }

    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() && !self.has_ended {
            let stdin = self.pipes.stdin.as_mut().expect("open until the input is complete");
            if let Some(count) = unless_blocked(stdin.write(bytes)).cannot(|| "write to a command".into())? {
                bytes = &bytes[count..];
                self.pace.written += count;
                self.launcher.reporter.alive()?;
            }
            // A child that has closed its output is most likely about to end.
            let patience = if self.pipes.stdout.is_some() { PATIENCE } else { PATIENCE / 50 };
            self.serve(if bytes.is_empty() { Duration::ZERO } else { patience })?;
        }
        self.unread += bytes.len() as u64;
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.pipes.stdin = None;
        while !self.has_ended {
            if self.pipes.stdout.is_some() || self.pipes.stderr.is_some() {
                self.serve(PATIENCE)?;
            } else if let Some(stage) = self.running_stage()? {
                self.wait(|| self.launcher.group.wait_for(stage));
            }
        }
        let unread = self.unread + ioctl_fionread(&self.pipes.stdin_reader).unwrap_or(0);
        if unread > 0 {
            self.launcher.reporter.count(Counter::UnreadBytes, unread);
        }
        Ok(())
    }

    fn wait<T>(&self, for_child: impl FnOnce() -> T) -> T {
        let (started, result) = (Instant::now(), for_child());
        self.launcher.reporter.charge_program(started.elapsed());
        result
    }

    /// Waits until a stream is ready, and reads the child's outputs.
    fn serve(&mut self, timeout: Duration) -> Result<()> {
        self.memory.watch(self.launcher.group);
        let Pipes { stdin, stdout, stderr, .. } = &self.pipes;
        if let Some(nap) = (!timeout.is_zero()).then(|| self.pace.next_nap()).flatten() {
            // The end of standard output is reported unasked, and cuts the nap short.
            let watched = [(stdout, PollFlags::empty()), (stderr, PollFlags::IN)];
            let mut watched =
                Vec::from_iter(watched.into_iter().filter_map(|(it, flags)| Some(PollFd::new(it.as_ref()?, flags))));
            let _ = self.wait(|| poll(&mut watched, nap.try_into().ok().as_ref()));
        }
        let outputs = [stdout, stderr].into_iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN));
        let mut watched: Vec<_> = outputs.chain(stdin.iter().map(|pipe| PollFd::new(pipe, PollFlags::OUT))).collect();
        let ready = match self.wait(|| poll(&mut watched, timeout.try_into().ok().as_ref())) {
            Err(Errno::INTR) => 0,
            other => other.cannot(|| "wait for a command".into())?,
        };
        let mut events = watched.iter().map(|pipe| !pipe.revents().is_empty());
        let [has_stdout, has_stderr] = [stdout, stderr].map(|pipe| pipe.is_some() && events.next() == Some(true));
        if has_stdout {
            self.read_stdout()?;
        }
        if has_stderr {
            self.read_stderr()?;
        }
        if ready == 0 && !timeout.is_zero() {
            self.running_stage()?;
        }
        Ok(())
    }

    fn read_stdout(&mut self) -> Result<()> {
        while let Some(stdout) = &mut self.pipes.stdout {
            let space = match self.mode {
                OutputMode::Lines(_) => self.lines.space()?,
                OutputMode::Raw | OutputMode::Ignored => {
                    self.raw.resize((self.raw.len() * 4).clamp(4 << 10, RAW_READ_BYTES), 0);
                    &mut self.raw
                }
            };
            let room = space.len();
            let Some(count) = unless_blocked(stdout.read(space)).cannot(|| "read from a command".into())? else {
                break;
            };
            self.launcher.reporter.alive()?;
            self.pace.read += count;
            match self.mode {
                OutputMode::Lines(_) => (self.output)(self.lines.lines(count))?,
                OutputMode::Raw => (self.output)(&self.raw[..count])?,
                OutputMode::Ignored => {}
            }
            if count == 0 {
                self.pipes.stdout = None;
            } else if count < room {
                break;
            }
        }
        Ok(())
    }

    /// Gives whether there was anything to read.
    fn read_stderr(&mut self) -> Result<bool> {
        let (Some(stderr), mut bytes) = (&mut self.pipes.stderr, [0; 16 << 10]) else { return Ok(false) };
        let Some(count) = unless_blocked(stderr.read(&mut bytes)).cannot(|| "read from a command".into())? else {
            return Ok(false);
        };
        self.stderr.take(&bytes[..count]);
        self.announce();
        if count == 0 {
            self.pipes.stderr = None;
        }
        self.launcher.reporter.alive().map(|()| count > 0)
    }

    /// The first stage that has not ended. Fails if one has ended badly.
    fn running_stage(&mut self) -> Result<Option<usize>> {
        let statuses = self.launcher.group.statuses().cannot(|| "wait for a command".into())?;
        // After the statuses: a kill empties them, and that must not pass for success.
        self.launcher.reporter.check()?;
        if statuses.iter().flatten().any(|status| !status.success()) {
            self.read_pending_stderr()?;
        }
        let stderr = self.stderr.tail();
        let mut problems =
            statuses.iter().enumerate().filter_map(|(stage, &it)| self.command.judge(stage, it?, &stderr));
        let problem = problems.next().filter(|_| self.launcher.settings.get(&properties::NON_ZERO_EXIT_FAILS));
        let wants_terminal = || self.launcher.group.wants_terminal().then(|| NO_TERMINAL.to_owned());
        if let Some(problem) = problem.or_else(wants_terminal) {
            self.launcher.group.kill_all();
            self.drain_stderr()?;
            let stderr = self.stderr.tail();
            let hints = [self.memory_hint(&problem, &stderr), self.command.hint(&stderr)].into_iter().flatten();
            return Err(self.command.failure(hints.fold(problem, |text, hint| text + "\n  " + &hint), stderr));
        }
        let running = statuses.iter().position(Option::is_none);
        if running.is_none() {
            self.end_unless_held()?;
        }
        Ok(running)
    }

    /// Every stage has ended, but a process that one left behind may still be writing. Hadoop's `PipeMapRed` waits for
    /// the end of both streams. With no side file at stake, standard error is not worth that.
    fn end_unless_held(&mut self) -> Result<()> {
        self.read_pending_stderr()?;
        if self.pipes.stdout.is_none() && (self.pipes.stderr.is_none() || !(self.launcher.has_side_files)()) {
            self.stderr.take(&[]);
            self.launcher.group.forget_stages();
            self.has_ended = true;
        }
        self.looks_since_end += 1;
        if self.looks_since_end == LOOKS_BEFORE_NOTICE && !self.has_ended {
            self.stderr.take(&[]);
            self.stderr.take(STILL_HELD.as_bytes());
            self.announce();
        }
        Ok(())
    }

    fn memory_hint(&self, problem: &str, stderr: &str) -> Option<String> {
        let signs = ["memoryerror", "out of memory", "bad_alloc", "cannot allocate memory", "memory exhausted"];
        let is_said = signs.iter().any(|sign| stderr.to_ascii_lowercase().contains(sign));
        (is_said || problem.contains("SIGKILL") || problem.ends_with("status 137")).then(|| {
            let setting = if self.launcher.kind == TaskKind::Map {
                properties::MAP_MEMORY_MB
            } else {
                properties::REDUCE_MEMORY_MB
            };
            let effect = if self.launcher.settings.is_for_yarn() {
                "its container is larger"
            } else {
                "fewer tasks run at once"
            };
            let peak = Some(self.memory.kilobytes >> 10)
                .filter(|&mb| mb > 0)
                .map(|mb| format!("its memory peaked at {mb} MB or more; "));
            format!("{}if it needs more memory, raise {}, so that {effect}", peak.unwrap_or_default(), setting.name())
        })
    }

    /// Reads what is in the pipe. A process that the command left behind could keep it open, and full, for ever.
    fn read_pending_stderr(&mut self) -> Result<()> {
        for _ in 0..64 {
            if !self.read_stderr()? {
                break;
            }
        }
        Ok(())
    }

    fn drain_stderr(&mut self) -> Result<()> {
        self.read_pending_stderr().map(|()| self.stderr.take(&[]))
    }
}

impl Drop for Child<'_> {
    fn drop(&mut self) {
        self.launcher.reporter.set_command(None);
        if !self.has_ended {
            self.launcher.group.kill_all();
        }
    }
}

fn unless_blocked(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(None),
        other => other.map(Some),
    }
}
