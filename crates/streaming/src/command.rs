//! From a command as the user wrote it to the processes that it stands for, and what their endings mean.

use std::os::unix::process::ExitStatusExt;
use std::path::{Component, Path, PathBuf};
use std::process::ExitStatus;

use mapmill_job::{Dialect, Error, Failure, Result, RunningCommand};

use crate::{Environment, program, shell};

/// A command, ready to start.
#[derive(Debug)]
pub struct CommandLine {
    pub(crate) text: String,
    pub(crate) dialect: Dialect,
    /// The words of each process of a pipeline.
    pub(crate) stages: Vec<Vec<String>>,
}

impl CommandLine {
    /// Parses a command that will run in `directory`, and refuses one that cannot start there.
    pub fn parse(text: &str, dialect: Dialect, directory: &Path, environment: &Environment) -> Result<Self> {
        let find = |name: &str| program::find(name, dialect, directory, environment);
        if text.trim().is_empty() {
            return Err(Error::Invalid("a command is empty".into()));
        }
        let stages = match dialect {
            Dialect::Hadoop => {
                let words = hadoop_words(text);
                let name = words.first().map_or("", String::as_str);
                find(name).ok_or_else(|| Error::Invalid(program::not_found(name)))?;
                vec![words]
            }
            // Whatever is not a program may be a built-in or a keyword, which the shell knows best.
            Dialect::Native => match shell::plain_pipeline(text) {
                Some(stages) if stages.iter().all(|words| find(&words[0]).is_some()) => stages,
                _ => vec![shell::invocation(text, find("bash").is_some())?],
            },
        };
        for words in &stages {
            let flaw = find(&words[0]).and_then(|path| program::flaw(&path, |name| find(name).is_some()));
            flaw.map_or(Ok(()), |flaw| Err(cannot_start(&words[0], &flaw)))?;
        }
        Ok(Self { text: text.to_owned(), dialect, stages })
    }

    /// Refuses a command whose script no machine could start. `shipped` gives the file that has a name.
    pub fn check_line_ends(text: &str, shipped: impl Fn(&str) -> Option<PathBuf>) -> Result<()> {
        let Some(name) = hadoop_words(text).into_iter().next() else { return Ok(()) };
        let path = shipped(name.trim_start_matches("./")).unwrap_or_else(|| name.clone().into());
        program::flaw(&path, |_| true).map_or(Ok(()), |flaw| Err(cannot_start(&name, &flaw)))
    }

    /// Adds an argument to a command that is one program.
    pub fn add_argument(&mut self, argument: String) {
        self.stages[0].push(argument);
    }

    /// A likely cause of a failure that the command's own words do not give.
    pub(crate) fn hint(&self, stderr: &str) -> Option<String> {
        let syntax = (self.dialect == Dialect::Hadoop).then(|| shell_syntax_in(&self.text)).flatten();
        let has_cr = ["\\r'", "\r: ", "\r'"].iter().any(|sign| stderr.contains(sign));
        syntax.or(has_cr.then(|| "a script or its data may have been saved with Windows line ends".into()))
    }

    /// The words of a command that could be paths below the working directory.
    pub fn relative_paths(text: &str) -> impl Iterator<Item = String> {
        let descends = |word: &String| {
            Path::new(word).components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir))
        };
        hadoop_words(text).into_iter().filter(descends)
    }

    pub(crate) fn failure(&self, cause: String, stderr: String) -> Error {
        Error::Failed(Failure::of_command(cause, Some(RunningCommand { text: self.text.clone(), stderr })))
    }

    /// The name of the program that gives a stage its status.
    fn program_of(&self, stage: usize) -> &str {
        let is_wrapping = |name: &&str| {
            ["env", "nice", "stdbuf", "timeout"].contains(name)
                || name.contains('=')
                || name.starts_with(|it: char| it == '-' || it.is_ascii_digit())
        };
        let mut names = self.stages.get(stage).into_iter().flatten().filter_map(|word| word.rsplit('/').next());
        names.find(|name| !is_wrapping(name)).unwrap_or_default()
    }

    /// What is wrong with the way that a stage ended, if anything.
    pub(crate) fn judge(&self, stage: usize, status: ExitStatus, stderr: &str) -> Option<String> {
        let program = self.program_of(stage);
        let is_excused = match (status.code(), status.signal()) {
            (Some(code), _) if shell::excuses(&self.stages[0], code) => true,
            // What the last stage writes is read to its end, so the pipe that broke was another.
            (Some(shell::BROKEN_PIPE_STATUS), _) | (_, Some(libc::SIGPIPE)) => stage + 1 < self.stages.len(),
            (Some(1), _) if shell::GREPS.contains(&program) => true,
            // Python ignores SIGPIPE, and dies of the error instead.
            _ => self.program_of(stage + 1) == "head" && stderr.contains("BrokenPipeError"),
        };
        if status.success() || (is_excused && self.dialect == Dialect::Native) {
            return None;
        }
        let who = match self.stages.len() {
            1 => "the command".to_owned(),
            _ => format!("stage {} of the command ({program})", stage + 1),
        };
        Some(match (status.code(), status.signal()) {
            (Some(code), _) => format!("{who} exited with status {code}"),
            (_, Some(libc::SIGKILL)) => format!("{who} was killed by SIGKILL, perhaps for using too much memory"),
            _ => format!("{who} was killed by {status}"),
        })
    }
}

fn cannot_start(name: &str, flaw: &str) -> Error {
    Error::Invalid(format!("{name} cannot start: {flaw}"))
}

/// Explains a word of a `streaming` command that only a shell would understand. It can be meant, as in `cut -d |`.
pub(crate) fn shell_syntax_in(text: &str) -> Option<String> {
    let words = hadoop_words(text);
    let is_operator = |word: &str| ["|", "||", "&&", ";", ">", ">>", "<", "2>&1"].contains(&word);
    let is_bare = |word: &str| !text.contains(&format!("'{word}'")) && !text.contains(&format!("\"{word}\""));
    let is_value = |before: &str| ["tr", "-d", "-F", "-t", "-s", "-e"].contains(&before);
    let word = &words.windows(2).find(|pair| is_operator(&pair[1]) && is_bare(&pair[1]) && !is_value(&pair[0]))?[1];
    Some(format!(
        "no shell runs `{text}`, so {} gets `{word}` as an argument; for a shell, write bash -c '...'",
        words[0]
    ))
}

/// Hadoop's `PipeMapRed.splitArgs`: a quote both groups and ends a word, nothing escapes, and empty words vanish.
fn hadoop_words(text: &str) -> Vec<String> {
    let mut quote = None;
    let ends_word = |character| match (quote, character) {
        (None, '\'' | '"') => quote.replace(character).is_none(),
        (None, _) => character == ' ',
        (Some(open), _) => open == character && quote.take().is_some(),
    };
    text.split(ends_word).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hadoop_splits_words_at_quotes_and_expands_nothing() {
        assert_eq!(hadoop_words(r#"awk  -F'\t' "a 'b'" '' $X a\ b"#), ["awk", "-F", r"\t", "a 'b'", "$X", r"a\", "b"]);
    }
}
