//! The ApplicationMaster's process.

use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use mapmill_job::{Counter, Error, IoContext, JobEvent, JobId, JobState, JobStatus, Result, TaskKind, properties};
use mapmill_master::{Event, JobPlan, Master, Sharing};
use mapmill_storage::Local;
use mapmill_yarn::{
    ANYWHERE, Allocation, ApplicationState, Client, Launch, NodeManagers, Requests, Scheduler, ThisContainer,
};
use signal_hook::consts::SIGTERM;
use signal_hook::iterator::Signals;

use super::client::check_sizes;
use super::containers::{Containers, Yard};
use super::job_file::{self, JobFile};
use super::server::{self, Server};
use super::{Journal, node, staging};
use crate::driver::Driver;
use crate::handle::Shared;
use crate::supply::{OnThisMachine, Threads, WorkerSupply};
use crate::{Frontend, JobContext, ProgramFactory, machine, program, roles};

/// Grants come only in the answer to a later call, so calls are frequent while anything is asked for.
const EAGER_HEARTBEAT: Duration = Duration::from_millis(50);
const IDLE_HEARTBEAT: Duration = Duration::from_secs(1);
/// How long after its start a master stays for a client that has not found it yet, to give it the counters.
const LINGER: Duration = Duration::from_secs(2);

/// How YARN says that the job ended, if it was YARN that ended it.
static DISMISSAL: OnceLock<JobState> = OnceLock::new();

pub(crate) fn serve_as_master(rust_jobs: &ProgramFactory) -> Result<()> {
    let (container, started) = (ThisContainer::find()?, Instant::now());
    let JobFile { job, splits, racks, files, is_uber, directory, .. } = JobFile::read(&Local, job_file::NAME.as_ref())?;
    let ((events, inbox), shared) = (channel(), Arc::<Shared>::default());
    machine::allow_open_files(u32::MAX);
    let server = Server::start(&job, &container, &events, &shared)?;
    let job = Arc::new(node::settle(job.spec.master_resources(), job, is_uber)?);
    dismiss_on_signal(&job, events.clone())?;
    let journal = Journal::new(job.files(), &directory, container.master_number);
    let (settings, sizes) =
        (&job.spec.settings, [TaskKind::Map, TaskKind::Reduce].map(|kind| job.spec.resources(kind)));
    let mut scheduler = Scheduler::register(settings, &container, server.port, sizes)?;
    let (largest, queue) = (scheduler.largest, scheduler.queue.clone());

    let ((requests, unsent), (answers, allocations)) = (channel(), channel());
    let run = |requests: Sender<Requests>| -> Result<JobStatus> {
        let program = program::build(&job, rust_jobs)?.into();
        let mut plan = JobPlan { past: journal.read_past()?, ..JobPlan::new(&job.spec, splits) };
        if container.master_number > 1 {
            shared.record(JobEvent::Notice(announce_takeover(&mut plan)));
        }
        let mut supply: Box<dyn WorkerSupply> = if is_uber {
            let counts = [(Counter::UberMaps, job.maps), (Counter::UberReduces, plan.reduces)];
            counts
                .into_iter()
                .chain([(Counter::UberTasks, job.maps + plan.reduces)])
                .for_each(|(it, count)| plan.counters.add(it, count.into()));
            let threads = Box::new(Threads::new(&job, &program, &Frontend::default().log));
            drop(allocations);
            Box::new(OnThisMachine::new(
                threads,
                container.host.clone(),
                job.spec.master_resources(),
                &mut plan,
                events.clone(),
            ))
        } else {
            check_sizes(&job.spec, largest, &format!("the queue {queue}"))?;
            let arguments = format!("{} {}:{}", roles::YARN_WORKER, container.host, server.port);
            let mut launch = Launch::new(&files, &arguments, &container.credentials_for_workers(), settings);
            if plan.reduces > 0 {
                launch = container.shuffle_server().map(|_| launch.with_shuffle(job.id, &container.secret))?;
            }
            plan.sharing = Some(Sharing {
                ramp_up_limit: settings.get(&properties::RAMP_UP_LIMIT),
                failures_per_node: settings.get(&properties::FAILURES_PER_NODE),
            });
            plan.racks = racks.clone();
            let (server, nodes, requests) = (Arc::clone(&server), NodeManagers::new(settings), requests.clone());
            let (events, shared) = (events.clone(), Arc::clone(&shared));
            Box::new(Containers::new(Yard {
                server,
                nodes,
                launch,
                sizes,
                racks,
                queue,
                requests,
                allocations,
                events,
                shared,
            }))
        };
        let master = Master::new(plan);
        shared.publish(master.status());
        Ok(Driver {
            master,
            job: &job,
            program,
            supply: &mut *supply,
            shared: &shared,
            events: events.clone(),
            journal: Some(&journal),
        }
        .run(&inbox))
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            server::follow(&shared, 0, |update| {
                log(job.id, started, &update.events);
                Ok(())
            })
        });
        let status = thread::scope(|scope| {
            let (job, scheduler, events, shared, journal) = (&job, &mut scheduler, &events, &shared, &journal);
            let (_is_running, running) = channel();
            scope.spawn(move || journal.keep(&running));
            scope.spawn(move || beat(job, scheduler, (&unsent, &answers), events, shared));
            run(requests).unwrap_or_else(|error| JobStatus { state: JobState::Failed(error.into()), ..shared.status() })
        });
        if DISMISSAL.get().is_none() {
            server.await_client(started + LINGER);
        }
        if DISMISSAL.get().is_none() && scheduler.finish(&status.state).inspect_err(|it| eprintln!("{it}")).is_err() {
            dismiss(&job, &events);
        }
        // Once the output is published, the client must hear so, whatever YARN makes of the job.
        if let Some(state) = DISMISSAL.get().filter(|_| status.state != JobState::Succeeded) {
            // A client has time to wind the job up. This process has a quarter of a second.
            if !server.has_client() {
                staging::wind_up_in_haste(&job, &directory, state);
            }
            eprintln!("YARN ended the job's master");
            std::process::exit(1);
        }
        if let Err(error) = staging::wind_up(&job, &directory, &status.state) {
            shared.record(JobEvent::Notice(error.to_string()));
        }
        shared.publish(status);
        server.see_clients_off(LINGER);
    });
    Ok(())
}

fn announce_takeover(plan: &mut JobPlan) -> String {
    let kept = plan.past.outcomes.iter().map(|outcome| outcome.attempt.task).collect::<BTreeSet<_>>().len();
    plan.counters.add(Counter::RecoveredTasks, kept as u64);
    match plan.past.decision {
        Some(_) => "the job's master was lost, and a new one is finishing its commit".into(),
        None => format!("the job's master was lost, and a new one has taken over with {kept} tasks done"),
    }
}

fn dismiss_on_signal(job: &Arc<JobContext>, events: Sender<Event>) -> Result<()> {
    let (mut signals, job) = (Signals::new([SIGTERM]).cannot(|| "watch for signals".into())?, Arc::clone(job));
    thread::spawn(move || signals.forever().for_each(|_| dismiss(&job, &events)));
    Ok(())
}

/// YARN is done with this master. Unless it is done with the job too, another will take over, so all stays as it is.
fn dismiss(job: &JobContext, events: &Sender<Event>) {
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
fn beat(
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

/// For `yarn logs`.
fn log(job: JobId, started: Instant, events: &[JobEvent]) {
    for event in events {
        let line = match event {
            JobEvent::AttemptStarted(attempt, host) => format!("{} started on {host}", attempt.name(job)),
            JobEvent::AttemptSucceeded(attempt) => format!("{} succeeded", attempt.name(job)),
            JobEvent::AttemptFailed { failure, .. } => failure.to_string(),
            JobEvent::AttemptKilled(attempt, reason) => format!("{} was killed: {reason}", attempt.name(job)),
            JobEvent::Notice(notice) => notice.clone(),
        };
        eprintln!("{:9.1} s  {line}", started.elapsed().as_secs_f64());
    }
}
