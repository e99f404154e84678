//! How `run` reads a command: as a shell would, but so that a failure in any stage of a pipeline is noticed.
//!
//! A pipeline of plain words needs no shell. Its stages are started directly, which is faster and gives each one's
//! exit status. Anything else goes to bash, because POSIX gives a script no way to see those statuses.

use mapmill_job::{Error, Result};

/// What a shell reports for a process that SIGPIPE ended.
pub(crate) const BROKEN_PIPE_STATUS: i32 = 128 + libc::SIGPIPE;

/// What the scripts below make of "no match".
const NO_MATCH_STATUS: i32 = 201;

/// Programs whose status 1 says only that no line matched.
pub(crate) const GREPS: [&str; 7] = ["grep", "egrep", "fgrep", "zgrep", "bzgrep", "xzgrep", "rg"];

/// The words of each stage, if the text holds nothing but words, quotes and `|`.
pub(crate) fn plain_pipeline(text: &str) -> Option<Vec<Vec<String>>> {
    let (mut stages, mut words, mut word) = (Vec::new(), Vec::new(), None::<String>);
    let mut characters = text.chars().chain(['|']);
    while let Some(character) = characters.next() {
        match character {
            ' ' | '\t' => words.extend(word.take()),
            '|' => {
                words.extend(word.take());
                // `||`, an assignment, or a word that a shell runs in its own way.
                words
                    .first()
                    .filter(|name: &&String| !name.contains('=') && !["time", "kill"].contains(&name.as_str()))?;
                stages.push(std::mem::take(&mut words));
            }
            '\'' | '"' => {
                let word = word.get_or_insert_default();
                loop {
                    match characters.next()? {
                        '$' | '`' | '\\' if character == '"' => return None,
                        closing if closing == character => break,
                        quoted => word.push(quoted),
                    }
                }
            }
            _ if character.is_alphanumeric() || "-_./,:=+%@^".contains(character) => {
                word.get_or_insert_default().push(character);
            }
            _ => return None,
        }
    }
    Some(stages)
}

/// The words that have a shell run the text.
pub(crate) fn invocation(text: &str, has_bash: bool) -> Result<Vec<String>> {
    let (shell, script) = match has_bash {
        true => ("bash", watched_script(text)),
        false if !text.replace("||", "").contains('|') => ("sh", text.to_owned()),
        false => {
            return Err(Error::Invalid(format!("`{text}` needs bash, to tell whether each of its stages succeeds")));
        }
    };
    Ok(vec![shell.into(), "-c".into(), script])
}

/// Whether these words are such an invocation, whose checks let it end with this status.
pub(crate) fn excuses(words: &[String], status: i32) -> bool {
    let holds = |text| words.last().is_some_and(|script| script.contains(text));
    match status {
        NO_MATCH_STATUS => holds("__mapmill_grep"),
        // It may then be that of an earlier stage.
        BROKEN_PIPE_STATUS => holds("__mapmill_check") && holds("pipefail"),
        _ => false,
    }
}

/// Gives "no match" a status of its own: still false in a condition, but no failure. Where `set -e` would end the
/// script on it, the status stays, because a script that stops half-way must not pass.
const GREP_WRAPPER: &str = r#"
    __mapmill_grep() {
        command "$@" && return;
        set -- $?;
        [[ $1 != 1 || ( $- == *e* && ( $BASH_SUBSHELL == 0 || -o pipefail ) ) ]] && return $1;
        return NO_MATCH_STATUS;
    };"#;

/// `pipefail` would change what `if`, `&&` and `||` decide. These traps change nothing unless they end the task.
///
/// Before each command and at each return or exit, they look at all but the last stage of the pipeline before. The
/// last stage counts when no condition tests it, which is when the ERR trap runs. Its pipe can break harmlessly only in
/// a subshell, whose output may go to `head`. A subshell tells the main shell by a signal.
/// Each trap passes `$_` last, so that it keeps its value.
const PIPELINE_WATCH: &str = r#"
    __mapmill_check() {
        while (($# > 2)); do
            if [[ $1 != 0 && $1 != NO_MATCH_STATUS && ( $1 != BROKEN_PIPE_STATUS || ( $2 == end && $BASH_SUBSHELL == 0 ) ) ]]; then
                trap - DEBUG ERR EXIT RETURN;
                echo "a stage of a pipeline exited with status $1" >&2;
                ((BASH_SUBSHELL == 0)) || kill -s USR1 $$;
                exit $1;
            fi;
            shift;
        done;
        ((BASH_SUBSHELL == __mapmill_level)) || { __mapmill_level=$BASH_SUBSHELL; trap -- "$__mapmill_trap" EXIT; };
    };
    __mapmill_level=-1 __mapmill_trap='__mapmill_check "${PIPESTATUS[@]}" "$_"';
    set -ET;
    trap 'trap - DEBUG ERR EXIT RETURN; exit 1' USR1;
    trap '__mapmill_check "${PIPESTATUS[@]}" ${PIPESTATUS[1]+end} "$_"' ERR;
    trap -- "$__mapmill_trap" RETURN DEBUG;"#;

/// Puts checks in front of the text, on the same line so that the shell's messages keep their line numbers.
fn watched_script(text: &str) -> String {
    // A script that looks at statuses itself must see the real ones.
    let reads_statuses = text.contains("$?") || text.contains("PIPESTATUS");
    let greps = GREPS.iter().filter(|grep| text.contains(**grep) && !reads_statuses);
    let mut prelude: String = greps.map(|grep| format!("{grep}() {{ __mapmill_grep {grep} \"$@\"; }};")).collect();
    if !prelude.is_empty() {
        prelude += GREP_WRAPPER;
    }
    if text.contains('|') {
        prelude += PIPELINE_WATCH;
    }
    let prelude = prelude.replace("NO_MATCH_STATUS", &NO_MATCH_STATUS.to_string());
    prelude.replace("BROKEN_PIPE_STATUS", &BROKEN_PIPE_STATUS.to_string()).replace('\n', " ") + text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_pipelines_are_cut_into_words() {
        let stages = plain_pipeline(r#"tr -s ' ' '\n'|awk -F"|" '{ print $1 }' '' x=1"#).unwrap();
        assert_eq!(stages, [vec!["tr", "-s", " ", r"\n"], vec!["awk", "-F|", "{ print $1 }", "", "x=1"]]);
    }

    #[test]
    fn anything_else_is_left_to_the_shell() {
        for text in ["a || b", "a |", "a; b", "a > b", "a *", "a $B", "a \"$B\"", "A=1 b", "a 'b", "a ~", "a\nb", "a #"]
        {
            assert_eq!(plain_pipeline(text), None, "{text}");
        }
    }
}
