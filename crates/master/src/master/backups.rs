//! A second attempt for a task whose first would finish later than that.

use std::time::Duration;

use mapmill_job::TaskKind;

use super::Master;
use crate::crew::Busy;

const REVIEW_PERIOD: Duration = Duration::from_secs(1);
/// What a backup must gain, which also covers getting its container.
const LEAST_GAIN_SECONDS: f64 = 5.0;

impl Master {
    pub(super) fn review_stragglers(&mut self, now: Duration) {
        let is_due = self.review_due.take_if(|due| *due <= now).is_some();
        for kind in [TaskKind::Map, TaskKind::Reduce] {
            // While tasks wait, no worker is spare. While maps run, no reduce is to blame for being slow.
            let is_blocked = kind == TaskKind::Reduce && self.maps.waiting.len() + self.crew.count(TaskKind::Map) > 0;
            let (is_running, stage) = (self.crew.count(kind) > 0, self.stage(kind).0);
            let may_gain = stage.plan.has_backups && stage.waiting.len() == 0 && is_running && !is_blocked;
            if may_gain {
                self.review_due.get_or_insert(now + REVIEW_PERIOD);
            }
            if is_due || !may_gain {
                let stragglers = if may_gain { self.stragglers(now, kind) } else { Vec::new() };
                self.stage(kind).0.waiting.want_backups(stragglers, now);
            }
        }
    }

    /// The tasks that would gain most, each with its host. As in Hadoop's `DefaultSpeculator`, there are at most ten
    /// backups, or one for every ten running attempts.
    fn stragglers(&self, now: Duration, kind: TaskKind) -> Vec<(u32, String)> {
        let stage = if kind == TaskKind::Map { &self.maps } else { &self.reduces };
        let running = self.crew.all().map(|(_, busy)| busy).filter(|busy| busy.attempt.task.kind == kind);
        let (alone, paired): (Vec<_>, Vec<_>) = running.partition(|it| self.crew.running(it.attempt.task).count() == 1);
        let gain = |busy: &Busy| {
            let since = |time: Duration| now.saturating_sub(time.max(stage.unblocked)).as_secs_f64();
            let (done, age, stalled) = (busy.progress.fraction, since(busy.started), since(busy.last_advance));
            let at_its_pace = if done > 0.0 { (age - stalled) * (1.0 - done) / done } else { 0.0 };
            let usual = stage.usual_seconds(busy.attempt.task.index)?;
            // One that has stood still is taken to do so for as long again.
            let gain = at_its_pace.max(stalled) - usual;
            let is_eligible = !busy.has_output && !stage.has_no_chance(busy.attempt.task.index);
            // A young attempt's pace is mostly its start-up.
            (is_eligible && gain.min(age) > LEAST_GAIN_SECONDS.max(usual / 4.0)).then_some(gain)
        };
        let room = (alone.len() / 10).max(10).saturating_sub(paired.len() / 2);
        let mut gains: Vec<_> = alone.into_iter().filter_map(|busy| Some((gain(busy)?, busy))).collect();
        gains.sort_by(|left, right| right.0.total_cmp(&left.0).then(left.1.attempt.cmp(&right.1.attempt)));
        gains.into_iter().take(room).map(|(_, busy)| (busy.attempt.task.index, busy.worker.host.clone())).collect()
    }
}
