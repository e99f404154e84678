//! The master's ties to YARN: its calls to the scheduler, and what it does when it is told to stop.

use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use mapmill_job::{Error, IoContext, JobState, JobStatus, Result};
use mapmill_master::Event;
use mapmill_yarn::{ANYWHERE, Allocation, ApplicationState, Client, Requests, Scheduler};
use signal_hook::consts::SIGTERM;
use signal_hook::iterator::Signals;

use crate::JobContext;
use crate::shared::Shared;

/// Grants come only in the answer to a later call, so calls are frequent while anything is asked for.
const EAGER_HEARTBEAT: Duration = Duration::from_millis(50);
const IDLE_HEARTBEAT: Duration = Duration::from_secs(1);

/// How YARN says that the job ended, if it was YARN that ended it.
pub(super) static DISMISSAL: OnceLock<JobState> = OnceLock::new();

pub(super) fn dismiss_on_signal(job: &Arc<JobContext>, events: Sender<Event>) -> Result<()> {
    let (mut signals, job) = (Signals::new([SIGTERM]).cannot(|| "watch for signals".into())?, Arc::clone(job));
    thread::spawn(move || signals.forever().for_each(|_| dismiss(&job, &events)));
    Ok(())
}

/// YARN is done with this master. Unless it is done with the job too, another will take over, so all stays as it is.
pub(super) fn dismiss(job: &JobContext, events: &Sender<Event>) {
    let client = Client::new(&job.spec.settings).ok();
    // The ResourceManager ends a master a moment before it ends the application.
    let state = (0..10).find_map(|_| match client.as_ref()?.report(job.id).ok()??.state {
        ApplicationState::Ended(state, _) => Some(state),
        _ => {
            thread::sleep(EAGER_HEARTBEAT);
            None
        }
    });
    let Some(state) = state else {
        eprintln!("YARN ended this master, but not the job");
        std::process::exit(1);
    };
    DISMISSAL.get_or_init(|| state);
    let _ = events.send(Event::Kill);
}

/// Calls the scheduler until `unsent` closes. It has a thread of its own, so a long commit does not look like death.
pub(super) fn beat(
    job: &JobContext,
    scheduler: &mut Scheduler,
    (unsent, answers): (&Receiver<Requests>, &Sender<Allocation>),
    events: &Sender<Event>,
    shared: &Shared,
) {
    let mut open_asks = BTreeSet::new();
    loop {
        let mut requests =
            match unsent.recv_timeout(if open_asks.is_empty() { IDLE_HEARTBEAT } else { EAGER_HEARTBEAT }) {
                Err(RecvTimeoutError::Disconnected) => return,
                received => received.unwrap_or_default(),
            };
        for later in unsent.try_iter() {
            requests.asks.extend(later.asks);
            requests.releases.extend(later.releases);
            requests.avoided.extend(later.avoided);
        }
        for ((kind, _), &count) in requests.asks.iter().filter(|((_, place), _)| place == ANYWHERE) {
            _ = if count > 0 { open_asks.insert(*kind) } else { open_asks.remove(kind) };
        }
        let JobStatus { maps, reduces, .. } = shared.status();
        requests.progress =
            if reduces.total == 0 { maps.progress } else { (maps.progress + reduces.progress) / 2.0 } as f32;
        match scheduler.allocate(&requests) {
            Ok(allocation) => drop((answers.send(allocation), events.send(Event::Tick))),
            Err(Error::Killed) => return dismiss(job, events),
            Err(error) => return drop(events.send(Event::Fail(error.into()))),
        }
    }
}
