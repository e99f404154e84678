//! Time-outs: for an attempt that does nothing, and for a worker that says nothing at all.

use std::time::Duration;

use mapmill_job::{Failure, JobEvent, properties};

use super::Master;
use crate::{Command, WorkerId};

/// How long an attempt with no time-out is silent before the user hears of it.
const SILENCE_NOTICE: Duration = Duration::from_secs(600);
/// How long a container may take to fetch its files and start, however short the time-out.
const START_UP: Duration = Duration::from_secs(600);
/// A container speaks every second, whatever its attempt does. YARN takes ten minutes to miss a node.
const OUT_OF_TOUCH: Duration = Duration::from_secs(60);

impl Master {
    pub(super) fn await_start(&mut self, now: Duration, id: WorkerId) {
        self.crew.set_deadline(id, Some(now + self.timeout.unwrap_or_default().max(START_UP)));
    }

    /// A worker has spoken, though perhaps only to say that its attempt has not.
    pub(super) fn heard_from(&mut self, now: Duration, id: WorkerId, is_sign_of_life: bool) {
        let Some(busy) = self.crew.get(id) else { return };
        busy.last_word = now;
        if is_sign_of_life {
            busy.silence_due = now.checked_add(self.timeout.unwrap_or(SILENCE_NOTICE));
        }
        let deadline = busy.silence_due.into_iter().chain(self.sharing.map(|_| now + OUT_OF_TOUCH)).min();
        self.crew.set_deadline(id, deadline);
    }

    pub(super) fn act_on_silence(&mut self, now: Duration, id: WorkerId) {
        let busy = self.crew.get(id).expect("only the busy have deadlines");
        let (task, command, setting) =
            (busy.attempt.task, busy.progress.command.clone(), properties::TASK_TIMEOUT.name());
        let host = busy.worker.host.clone();
        let (silence, unheard) = (self.timeout.unwrap_or(SILENCE_NOTICE), now.saturating_sub(busy.last_word));
        let state = busy
            .is_computing
            .map(|it| if it { ", and is busy computing" } else { ", and is blocked, using no processor" });
        let what = format!(
            "has not read, written or reported anything for {} s{}",
            silence.as_secs_f64(),
            state.unwrap_or_default()
        );
        let cause = match self.timeout {
            _ if self.sharing.is_some() && unheard >= OUT_OF_TOUCH.min(silence / 2) => {
                let cause =
                    format!("its container has not answered for {} s: it is frozen or cut off", unheard.as_secs());
                // Before its time-out, that is a lost node, unless it keeps happening to this task.
                if (OUT_OF_TOUCH..silence).contains(&unheard) && self.stage(task.kind).0.excuse(task.index) {
                    self.dismiss(now, id, cause);
                    return self.stage(task.kind).0.waiting.shun(task.index, &host, now);
                }
                cause
            }
            Some(_) => format!("it timed out: it {what} ({setting})"),
            None => {
                busy.silence_due = None;
                self.heard_from(now, id, false);
                return self.record(JobEvent::Notice(format!("{task} {what}; set {setting} to stop such tasks")));
            }
        };
        // Its thread may be stuck in user code, so the worker cannot be used again.
        self.commands.push_back(Command::Release(id));
        self.fail_attempt(now, id, Failure::of_command(cause, command));
    }
}
