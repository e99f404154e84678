//! The ApplicationMaster's process.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use mapmill_history::{Recorder, Shelf, record};
use mapmill_job::{Counter, IoContext, JobEvent, JobId, JobState, JobStatus, Resources, Result, TaskKind, properties};
use mapmill_master::{Event, JobPlan, Master, Sharing};
use mapmill_storage::Local;
use mapmill_yarn::{Allocation, Launch, NodeManagers, RemoteFile, Requests, Scheduler, ThisContainer};

use super::client::check_sizes;
use super::containers::{Containers, Yard};
use super::heartbeat::{DISMISSAL, beat, dismiss, dismiss_on_signal};
use super::job_file::{self, JobFile};
use super::server::{self, Server};
use super::{Journal, history, journal, node, page, staging};
use crate::driver::Driver;
use crate::shared::Shared;
use crate::supply::{OnThisMachine, Threads, WorkerSupply};
use crate::{Frontend, JobContext, ProgramFactory, TaskProgram, machine, program, roles};

/// How long after its start a master stays for a client that has not found it yet, to give it the counters.
const LINGER: Duration = Duration::from_secs(2);

/// What the threads of a master's process share.
struct Seat {
    job: Arc<JobContext>,
    container: ThisContainer,
    server: Arc<Server>,
    shared: Arc<Shared>,
    events: Sender<Event>,
    started: Instant,
}

/// The scheduler, as the driver's thread sees it.
struct Queue {
    name: String,
    largest: Resources,
    requests: Sender<Requests>,
    allocations: Receiver<Allocation>,
}

pub(crate) fn serve_as_master(rust_jobs: &ProgramFactory) -> Result<()> {
    let (container, started) = (ThisContainer::find()?, Instant::now());
    let JobFile { job, splits, racks, files, head, directory, .. } = JobFile::read(&Local, job_file::NAME.as_ref())?;
    let ((events, inbox), shared) = (channel(), Arc::<Shared>::default());
    machine::allow_open_files(u32::MAX);
    let server = Server::start(&job, &container, &events, &shared)?;
    let job = Arc::new(node::settle(job.spec.master_resources(), job, head.is_uber)?);
    dismiss_on_signal(&job, events.clone())?;
    let seat = Seat { job, container, server, shared, events, started };
    let Seat { job, container, server, shared, events, .. } = &seat;
    let (page, recorded) = seat.begin_history(&head, &directory);
    let journal = Journal::new(job.files(), &directory, container.master_number);
    let mut scheduler = Scheduler::register(&job.spec.settings, container, (server.port, page), seat.sizes())?;
    let ((requests, unsent), (answers, allocations)) = (channel(), channel());
    let queue = Queue { name: scheduler.queue.clone(), largest: scheduler.largest, requests, allocations };

    let run = |queue: Queue| -> Result<JobStatus> {
        let program = program::build(job, rust_jobs)?.into();
        let mut plan = JobPlan { past: journal.read_past()?, racks, ..JobPlan::new(&job.spec, splits) };
        if container.master_number > 1 {
            shared.record(JobEvent::Notice(announce_takeover(&mut plan)));
        }
        // The calls to the scheduler go on for as long as there is a way to make requests.
        let _requests = queue.requests.clone();
        let mut supply = if head.is_uber {
            seat.own_threads(&program, &mut plan)
        } else {
            seat.containers(queue, &files, &mut plan)?
        };
        let (master, supply, events) = (Master::new(plan), &mut *supply, events.clone());
        shared.publish(master.status());
        Ok(Driver { master, job, program, supply, shared, events, journal: Some(&journal) }.run(&inbox))
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            server::follow(shared, 0, |update| {
                log(job.id, started, &update.events);
                Ok(())
            })
        });
        let status = thread::scope(|scope| {
            let (scheduler, journal, (_is_running, running)) = (&mut scheduler, &journal, channel());
            scope.spawn(move || journal.keep(&running, shared, recorded));
            scope.spawn(move || beat(job, scheduler, (&unsent, &answers), events, shared));
            run(queue).unwrap_or_else(|error| JobStatus { state: JobState::Failed(error.into()), ..shared.status() })
        });
        seat.end(status, &mut scheduler, &directory);
    });
    Ok(())
}

impl Seat {
    fn sizes(&self) -> [Resources; 2] {
        [TaskKind::Map, TaskKind::Reduce].map(|kind| self.job.spec.resources(kind))
    }

    /// Gives the address of the live page, and how much of the log the journal has already.
    fn begin_history(&self, head: &record::Submitted, directory: &Path) -> (String, u64) {
        let (job, container) = (&self.job, &self.container);
        let shelf = Shelf::new(job.files(), job.here.scratch.join("history"));
        let earlier = (container.master_number > 1).then(|| journal::read_log(job.files(), directory).ok());
        let (earlier, [node_port, node_web_port]) = (earlier.flatten().unwrap_or_default(), container.node_ports);
        let (at, number, host, container_id) =
            (mapmill_history::now(), container.master_number, container.host.clone(), container.id.clone());
        let master = record::Master { at, number, host, container: container_id, node_port, node_web_port };
        self.shared.begin_history(
            Recorder::begin(&shelf.directory, (job.id, &job.spec), head, &earlier, master),
            &shelf.directory,
        );
        (
            page::serve(job, container, shelf).inspect_err(|error| eprintln!("{error}")).unwrap_or_default(),
            earlier.len() as u64,
        )
    }

    /// For a small job.
    fn own_threads(&self, program: &Arc<dyn TaskProgram>, plan: &mut JobPlan) -> Box<dyn WorkerSupply> {
        let (job, host) = (&self.job, self.container.host.clone());
        for (counter, count) in [
            (Counter::UberMaps, job.maps),
            (Counter::UberReduces, plan.reduces),
            (Counter::UberTasks, job.maps + plan.reduces),
        ] {
            plan.counters.add(counter, count.into());
        }
        let threads = Box::new(Threads::new(job, program, &Frontend::default().log));
        Box::new(OnThisMachine::new(threads, host, job.spec.master_resources(), plan, self.events.clone()))
    }

    fn containers(&self, queue: Queue, files: &[RemoteFile], plan: &mut JobPlan) -> Result<Box<dyn WorkerSupply>> {
        let (container, settings) = (&self.container, &self.job.spec.settings);
        check_sizes(&self.job.spec, queue.largest, &format!("the queue {}", queue.name))?;
        let arguments = format!("{} {}:{}", roles::YARN_WORKER, container.host, self.server.port);
        let mut launch = Launch::new(files, &arguments, &container.credentials_for_workers(), settings);
        if plan.reduces > 0 {
            launch = container.shuffle_server().map(|_| launch.with_shuffle(self.job.id, &container.secret))?;
        }
        plan.sharing = Some(Sharing {
            ramp_up_limit: settings.get(&properties::RAMP_UP_LIMIT),
            failures_per_node: settings.get(&properties::FAILURES_PER_NODE),
        });
        Ok(Box::new(Containers::new(Yard {
            server: Arc::clone(&self.server),
            nodes: NodeManagers::new(settings),
            launch,
            sizes: self.sizes(),
            racks: plan.racks.clone(),
            queue: queue.name,
            requests: queue.requests,
            allocations: queue.allocations,
            events: self.events.clone(),
            shared: Arc::clone(&self.shared),
        })))
    }

    /// Archives the job, tells YARN and the client how it ended, and cleans up.
    fn end(&self, status: JobStatus, scheduler: &mut Scheduler, directory: &Path) {
        let Self { job, server, shared, .. } = self;
        // Once the output is published, the client must hear so, whatever YARN makes of the job.
        let dismissal = || DISMISSAL.get().filter(|_| status.state != JobState::Succeeded);
        let page = if dismissal().is_none() { self.archive(&status) } else { None };
        if DISMISSAL.get().is_none() {
            server.await_client(self.started + LINGER);
        }
        let masked_failure = Recorder::last_record(&job.spec, &status).failure;
        if DISMISSAL.get().is_none()
            && scheduler.finish(&status.state, masked_failure, page).inspect_err(|it| eprintln!("{it}")).is_err()
        {
            dismiss(job, &self.events);
        }
        if let Some(state) = dismissal() {
            // A client has time to wind the job up. This process has a quarter of a second.
            if !server.has_client() {
                staging::wind_up_in_haste(job, directory, state, || {
                    drop(self.archive(&JobStatus { state: state.clone(), ..status.clone() }))
                });
            }
            eprintln!("YARN ended the job's master");
            std::process::exit(1);
        }
        if let Err(error) = staging::wind_up(job, directory, &status.state) {
            shared.record(JobEvent::Notice(error.to_string()));
        }
        shared.publish(status);
        server.see_clients_off(LINGER);
    }

    /// Gives the address of the job's page on the JobHistory server.
    fn archive(&self, status: &JobStatus) -> Option<String> {
        let (summary, path) = self.shared.end_history(&self.job, status)?;
        let archived =
            std::fs::read(&path).at("read", &path).and_then(|log| history::archive(&self.job, &summary, &log));
        archived.map_err(|error| self.shared.record(JobEvent::Notice(error.to_string()))).ok()?
    }
}

fn announce_takeover(plan: &mut JobPlan) -> String {
    let kept = plan.past.outcomes.iter().map(|outcome| outcome.attempt.task).collect::<BTreeSet<_>>().len();
    plan.counters.add(Counter::RecoveredTasks, kept as u64);
    match plan.past.decision {
        Some(_) => "the job's master was lost, and a new one is finishing its commit".into(),
        None => format!("the job's master was lost, and a new one has taken over with {kept} tasks done"),
    }
}

/// For `yarn logs`.
fn log(job: JobId, started: Instant, events: &[JobEvent]) {
    for event in events {
        let line = match event {
            JobEvent::AttemptStarted { attempt, host, .. } => format!("{} started on {host}", attempt.name(job)),
            JobEvent::AttemptSucceeded(attempt) => format!("{} succeeded", attempt.name(job)),
            JobEvent::AttemptFailed { failure, .. } => failure.to_string(),
            JobEvent::AttemptKilled(attempt, reason) => format!("{} was killed: {reason}", attempt.name(job)),
            JobEvent::Notice(notice) => notice.clone(),
            other => format!("{other:?}"),
        };
        eprintln!("{:9.1} s  {line}", started.elapsed().as_secs_f64());
    }
}
