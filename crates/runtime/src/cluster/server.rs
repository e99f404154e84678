//! The master's port, to which its workers and its client connect.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread;
use std::time::{Duration, Instant};

use mapmill_job::{IoContext, JobEvent, JobState, JobStatus, Resources, Result, Settings, ToWorker, properties};
use mapmill_master::{Event, WorkerId};
use mapmill_rpc::{block_on, runtime};
use mapmill_yarn::{Secret, ThisContainer};
use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::handshake;
use crate::JobContext;
use crate::link::{self, FromWorker};
use crate::shared::Shared;

const UPDATE_PERIOD: Duration = Duration::from_millis(200);
/// When a worker's connection closes, YARN soon tells why, which is a better cause to report.
const EXPLANATION_WAIT: Duration = Duration::from_secs(5);

/// What a master tells its client.
#[derive(Serialize, Deserialize)]
pub(super) struct Update {
    pub status: JobStatus,
    /// Those since the last update.
    pub events: Vec<JobEvent>,
}

pub(super) struct Server {
    pub port: u16,
    secret: Secret,
    /// The job as a worker is sent it.
    job_frame: Vec<u8>,
    /// Containers that have been started and have not called yet.
    expected: Mutex<BTreeMap<WorkerId, (Resources, UnboundedReceiver<ToWorker>)>>,
    events: Sender<Event>,
    shared: Arc<Shared>,
    /// How many clients are connected, once one has been.
    clients: Mutex<Option<usize>>,
    clients_changed: Condvar,
}

impl Server {
    pub fn start(
        job: &JobContext,
        container: &ThisContainer,
        events: &Sender<Event>,
        shared: &Arc<Shared>,
    ) -> Result<Arc<Self>> {
        let (listener, port) = listen(&job.spec.settings, container, properties::MASTER_PORTS.name())?;
        let server = Arc::new(Self {
            port,
            secret: container.secret.clone(),
            job_frame: link::frame(job),
            expected: Mutex::default(),
            events: events.clone(),
            shared: Arc::clone(shared),
            clients: Mutex::default(),
            clients_changed: Condvar::new(),
        });
        runtime().spawn(Arc::clone(&server).accept_all(listener));
        Ok(server)
    }

    /// The way to a container that is about to start. Closing it releases the worker.
    pub fn expect(&self, id: WorkerId, size: Resources) -> UnboundedSender<ToWorker> {
        let (sender, receiver) = unbounded_channel();
        self.expected.lock().insert(id, (size, receiver));
        sender
    }

    pub fn forget(&self, id: WorkerId) {
        self.expected.lock().remove(&id);
    }

    pub fn has_client(&self) -> bool {
        self.clients.lock().is_some_and(|count| count > 0)
    }

    /// Waits until a client has come, if none has.
    pub fn await_client(&self, deadline: Instant) {
        self.clients_changed.wait_while_until(&mut self.clients.lock(), |clients| clients.is_none(), deadline);
    }

    /// Waits until the clients have been told that the job has ended.
    pub fn see_clients_off(&self, patience: Duration) {
        self.clients_changed.wait_while_for(&mut self.clients.lock(), |it| it.is_some_and(|count| count > 0), patience);
    }

    async fn accept_all(self: Arc<Self>, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(runtime().spawn(Arc::clone(&self).greet(stream))),
                // Such as for want of file descriptors.
                Err(_) => tokio::time::sleep(UPDATE_PERIOD).await,
            }
        }
    }

    async fn greet(self: Arc<Self>, mut stream: tokio::net::TcpStream) -> io::Result<()> {
        match handshake::accept(&mut stream, &self.secret).await? {
            handshake::CLIENT => {
                let stream = stream.into_std()?;
                stream.set_nonblocking(false)?;
                thread::Builder::new().name("mapmill client".into()).spawn(move || self.count_client(stream)).map(drop)
            }
            number => self.serve_worker(WorkerId(number), stream).await,
        }
    }

    async fn serve_worker(&self, id: WorkerId, stream: tokio::net::TcpStream) -> io::Result<()> {
        let Some((size, mut messages)) = self.expected.lock().remove(&id) else { return Ok(()) };
        let ((from_worker, mut to_worker), events) = (stream.into_split(), self.events.clone());
        let _ = events.send(Event::WorkerStarted(id));
        runtime().spawn(async move {
            let mut from_worker = BufReader::new(from_worker);
            while let Ok(message) = receive_from_worker(&mut from_worker).await {
                let _ = events.send(message.into_event(id));
            }
            tokio::time::sleep(EXPLANATION_WAIT).await;
            let _ = events.send(Event::WorkerLost(id, "the connection to its container was lost".into()));
        });
        to_worker.write_all(&self.job_frame).await?;
        to_worker.write_all(&link::frame(&size)).await?;
        while let Some(message) = messages.recv().await {
            to_worker.write_all(&link::frame(&message)).await?;
        }
        Ok(())
    }

    fn count_client(&self, stream: TcpStream) {
        *self.clients.lock().get_or_insert(0) += 1;
        self.clients_changed.notify_all();
        let _ = self.serve_client(stream);
        *self.clients.lock().get_or_insert(1) -= 1;
        self.clients_changed.notify_all();
    }

    /// The client says how many events it has seen. Anything that it says after that asks for a kill.
    fn serve_client(&self, stream: TcpStream) -> io::Result<()> {
        let (seen, from_client, events) = (link::receive(&stream)?, stream.try_clone()?, self.events.clone());
        thread::Builder::new()
            .spawn(move || link::receive::<()>(from_client).map(|()| events.send(Event::Kill).is_ok()))?;
        follow(&self.shared, seen, |update| link::send(&stream, &update))
    }
}

/// As [`link::receive`].
async fn receive_from_worker(mut stream: impl AsyncRead + Unpin) -> io::Result<FromWorker> {
    let (length, mut body) = (stream.read_u64_le().await?, Vec::new());
    stream.take(length).read_to_end(&mut body).await?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}

/// Listens on the first free port of those that a property lists, or without one on any.
pub(super) fn listen(settings: &Settings, container: &ThisContainer, property: &str) -> Result<(TcpListener, u16)> {
    let ranges = settings.list(property).map(|it| it.split_once('-').unwrap_or((it, it)));
    let ports: Vec<u16> =
        ranges.filter_map(|(low, high)| Some(low.parse().ok()?..=high.parse().ok()?)).flatten().collect();
    // On its own node, a name often stands for loopback or for the wrong one of several networks.
    let is_address = container.host == "localhost" || container.host.parse::<IpAddr>().is_ok();
    let interface = settings.text("yarn.nodemanager.bind-host").map(str::trim);
    let interface = interface.unwrap_or(if is_address { &container.host } else { "0.0.0.0" });
    let bind = |&port: &u16| block_on(TcpListener::bind((interface, port)));
    let listener = ports.iter().map(bind).find(Result::is_ok).unwrap_or_else(|| bind(ports.first().unwrap_or(&0)));
    listener
        .and_then(|it| it.local_addr().map(|address| (it, address.port())))
        .cannot(|| format!("listen on {interface}"))
}

/// Passes on what happens to a job after its first `seen` events, until it has ended.
pub(super) fn follow(
    shared: &Shared,
    mut seen: usize,
    mut take: impl FnMut(Update) -> io::Result<()>,
) -> io::Result<()> {
    loop {
        // In this order, so that the last status comes with all events.
        let (status, events) = (shared.status(), shared.events_after(seen));
        let has_ended = status.state != JobState::Running;
        seen += events.len();
        take(Update { status, events })?;
        if has_ended {
            return Ok(());
        }
        shared.wait_for(UPDATE_PERIOD);
    }
}
