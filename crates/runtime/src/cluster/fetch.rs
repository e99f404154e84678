//! The shuffle between containers: from the disk on a reducer's own node, and from the others' shuffle service.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use mapmill_engine::{MapOutput, Merger, SegmentWriter, Store};
use mapmill_job::{AttemptId, Counter, Error, FinishedMap, IoContext, JobId, Reporter, Result, properties};
use mapmill_yarn::{ShuffleClient, ThisContainer};
use parking_lot::Mutex;

use crate::JobContext;
use crate::map_files::MapFiles;
use crate::map_side::count_spills;
use crate::shuffle::{Copying, Shuffle};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(super) struct ThroughService {
    job: JobId,
    files: MapFiles,
    client: ShuffleClient,
    /// A job with no reducers needs none.
    own_server: Option<Arc<str>>,
    parallel_copies: usize,
    patience: Duration,
    store: Arc<Store>,
    /// Kept between fetches, since each writer has a spill file of its own.
    writers: Mutex<Vec<SegmentWriter>>,
}

impl ThroughService {
    pub fn new(job: &JobContext, container: &ThisContainer, store: &Arc<Store>) -> Self {
        Self {
            job: job.id,
            files: MapFiles::new(job, &container.local_directories),
            client: ShuffleClient::new(job.id, &container.secret),
            own_server: container.shuffle_server().ok().map(Into::into),
            parallel_copies: job.spec.settings.get(&properties::PARALLEL_COPIES).get() as usize,
            patience: Duration::from_millis(job.spec.settings.get(&properties::FETCH_PATIENCE)),
            store: Arc::clone(store),
            writers: Mutex::default(),
        }
    }

    /// Fetches the maps of one node. It gives up on what is damaged, and on what does not come while patience lasts.
    fn fetch_node(&self, mut maps: &[&FinishedMap], input: &Copying<'_>) -> Result<()> {
        let (mut width, mut failing_since, mut pause) = (ShuffleClient::BATCH, None, FIRST_PAUSE);
        let mut left_at_last_failure = 0;
        while !maps.is_empty() {
            let wanted = maps.len();
            let fetched = self.with_writer(input, |writer| self.request(&mut maps, width, input, writer));
            if maps.len() < wanted {
                (failing_since, pause) = (None, FIRST_PAUSE);
            }
            let Err(error) = fetched else { continue };
            input.reporter.alive()?;
            let is_overdue = failing_since.get_or_insert_with(Instant::now).elapsed() >= self.patience;
            let hopeless = match &error {
                _ if !is_of_source(&error) => return Err(error),
                // Each map gets a second try, however long others have failed.
                _ if std::mem::replace(&mut left_at_last_failure, maps.len()) != maps.len() => 0,
                Error::Damaged(_) => 1,
                Error::Cluster(_) if is_overdue => maps.len(),
                _ => usize::from(is_overdue),
            };
            // One missing output spoils a whole request, so from now on each has its own.
            width = 1;
            if hopeless > 0 {
                (input.give_up)(maps.split_off(..hopeless).expect("there are as many"), &error);
            } else {
                thread::sleep(pause);
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
        }
        Ok(())
    }

    fn read_own(&self, map: &FinishedMap, input: &Copying<'_>) -> Result<()> {
        match self.with_writer(input, |writer| self.files.fetch(std::slice::from_ref(map), input, writer)) {
            Err(error) if is_of_source(&error) => (input.give_up)(&[map], &error),
            other => other?,
        }
        Ok(())
    }

    /// A writer that fails is in the middle of a segment, so it is not used again.
    fn with_writer(&self, input: &Copying<'_>, fetch: impl FnOnce(&mut SegmentWriter) -> Result<()>) -> Result<()> {
        let spare = self.writers.lock().pop();
        let mut writer = spare.map_or_else(|| SegmentWriter::new(&self.store), Ok)?;
        let fetched = fetch(&mut writer);
        count_spills(input.reporter, &mut writer);
        fetched.map(|()| self.writers.lock().push(writer))
    }

    /// Asks for up to `width` maps, and takes each off `maps` as it arrives. [`Error::Cluster`] means no answer at all.
    fn request(
        &self,
        maps: &mut &[&FinishedMap],
        width: usize,
        input: &Copying<'_>,
        writer: &mut SegmentWriter,
    ) -> Result<()> {
        let server = maps[0].server.clone().ok_or(Error::Cluster("a map's node has no shuffle service".into()))?;
        let names: Vec<_> = maps.iter().take(width).map(|map| map.attempt.name(self.job)).collect();
        let fetching = || format!("read map output from {server}");
        let mut outputs = match self.client.request(&server, input.partition, &names) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(Error::Cluster(format!("cannot {}: {error}", fetching())));
            }
            other => other.cannot(fetching)?,
        };
        for name in &names {
            let (output, raw_length) = outputs.next_output(name).cannot(fetching)?;
            let (bytes, source) = (output.limit(), format!("the output of {name} on {server}"));
            let segment = self.files.import(&mut Lively(output, input.reporter), raw_length, writer, &source)?;
            input.reporter.count(Counter::FetchedBytes, bytes);
            input.add(maps[0], vec![segment], bytes)?;
            *maps = &maps[1..];
        }
        Ok(())
    }
}

impl Shuffle for ThroughService {
    fn publish(&self, map: AttemptId, output: MapOutput, merger: &mut Merger<'_>) -> Result<Option<Arc<str>>> {
        self.files.write(map, output, merger).map(|()| self.own_server.clone())
    }

    fn fetch(&self, maps: &[FinishedMap], input: &Copying<'_>, _: &mut SegmentWriter) -> Result<()> {
        let mut by_server = BTreeMap::<_, Vec<_>>::new();
        // A container is not told of a disk that has filled up, but the service still reads from it.
        let (own, others): (Vec<_>, Vec<_>) =
            maps.iter().cloned().partition(|map| map.server == self.own_server && self.files.has(map.attempt));
        others.iter().for_each(|map| by_server.entry(&map.server).or_default().push(map));
        let mut nodes: VecDeque<_> = by_server.into_values().collect();
        // Each reducer starts at another node, so that they do not all ask one at once.
        nodes.rotate_left(input.partition as usize % nodes.len().max(1));
        let (threads, nodes) = (nodes.len().min(self.parallel_copies), Mutex::new(nodes));
        let copy = || {
            let mut queue = std::iter::from_fn(|| nodes.lock().pop_front());
            queue.try_for_each(|maps| self.fetch_node(&maps, input)).inspect_err(|_| nodes.lock().clear())
        };
        thread::scope(|scope| {
            let copiers: Vec<_> = (0..threads).map(|_| scope.spawn(copy)).collect();
            let read = own.iter().try_for_each(|map| self.read_own(map, input));
            copiers.into_iter().try_for_each(|copier| copier.join().unwrap_or_else(|it| resume_unwind(it))).and(read)
        })
    }
}

/// Whether an error lies with the map's output or its server, and not with the reduce's own scratch.
fn is_of_source(error: &Error) -> bool {
    match error {
        Error::Io { action, .. } => action.starts_with("read "),
        other => matches!(other, Error::Damaged(_) | Error::Cluster(_)),
    }
}

/// Makes each read a sign of life, since one map's output can take longer to arrive than the time-out.
struct Lively<'a, R>(R, &'a Reporter);

impl<R: Read> Read for Lively<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.alive().map_err(io::Error::other)?;
        self.0.read(buffer)
    }
}
