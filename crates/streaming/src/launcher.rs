//! Starts the processes of a command, joined by pipes.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use mapmill_job::{Reporter, Result, Settings, TaskKind};
use rustix::io::ioctl_fionbio;

use crate::child::{Child, Pipes};
use crate::{CommandLine, Environment, Feed, OutputMode, ProcessGroup, program};

/// Shows whole lines of a child's standard error to the user.
pub type StderrLog = dyn Fn(&[u8]) + Send + Sync;

/// What the commands of one attempt run in.
pub struct Launcher<'a> {
    /// The worker's processes.
    pub group: &'a ProcessGroup,
    /// The working directory, as an absolute path.
    pub directory: PathBuf,
    /// The job's and the attempt's properties.
    pub environment: Environment,
    /// The job's settings.
    pub settings: &'a Settings,
    /// The kind of its task.
    pub kind: TaskKind,
    /// Gets counters, statuses and signs of life.
    pub reporter: &'a Reporter,
    /// Gets the rest of standard error.
    pub log: &'a StderrLog,
    /// Says whether the attempt has side files.
    pub has_side_files: Box<dyn Fn() -> bool + 'a>,
    /// How many commands may be running in this process at once.
    pub neighbours: usize,
}

impl Launcher<'_> {
    /// Runs a command to its end. `produce` writes its input, and `output` gets its output meanwhile.
    pub fn run(
        &self,
        command: &CommandLine,
        mode: OutputMode,
        produce: impl FnOnce(Feed<'_>) -> Result<()>,
        output: Feed<'_>,
    ) -> Result<()> {
        let pipes = self.start(command).map_err(|error| {
            self.group.kill_all();
            command.failure(format!("the command cannot start: {error}"), String::new())
        })?;
        let mut child = Child::new(self, command, pipes, mode, output);
        produce(&mut |bytes| child.feed(bytes))?;
        child.finish()
    }

    fn start(&self, command: &CommandLine) -> io::Result<Pipes> {
        let (stdin_reader, stdin) = self.pipe()?;
        let (stderr, stderr_writer) = io::pipe()?;
        let mut input = stdin_reader.try_clone()?;
        for words in &command.stages {
            let (next_input, output) = self.pipe()?;
            self.start_stage(command, words, (&input, &output, &stderr_writer))?;
            input = next_input;
        }
        [stdin.as_fd(), input.as_fd(), stderr.as_fd()].iter().try_for_each(|pipe| ioctl_fionbio(pipe, true))?;
        Ok(Pipes { stdin: Some(stdin), stdin_reader, stdout: Some(input), stderr: Some(stderr) })
    }

    fn start_stage(
        &self,
        command: &CommandLine,
        words: &[String],
        (stdin, stdout, stderr): (&PipeReader, &PipeWriter, &PipeWriter),
    ) -> io::Result<()> {
        let spawn = |process: &mut Command| {
            self.environment.apply_to(process);
            process.args(&words[1..]).current_dir(&self.directory);
            self.group.spawn(process.stdin(stdin.try_clone()?).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?))
        };
        let path = program::find(&words[0], command.dialect, &self.directory, &self.environment);
        let path = path.ok_or_else(|| io::Error::other(program::not_found(&words[0])))?;
        spawn(Command::new(&path).arg0(&words[0])).or_else(|error| {
            let interpreter = program::interpreter(&path, error)?;
            spawn(Command::new(&interpreter[0]).args(&interpreter[1..]).arg(&path))
        })
    }

    fn pipe(&self) -> io::Result<(PipeReader, PipeWriter)> {
        io::pipe().inspect(|(_, writer)| mapmill_platform::enlarge_pipe(writer, self.neighbours))
    }
}
