//! Sends the rest of a large file straight to a fast disk.
//!
//! Linux fills the page cache for one file on one core at a time, which would hold back a reduce that has many. A direct
//! write takes a twentieth of that processor time, but waits for the disk, so it has a thread of its own.

use std::io;
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, LazyLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mapmill_platform::{bypass_cache, prefer_huge_pages};
use memmap2::MmapMut;

use crate::local_file::CachedFile;

/// One huge page, which the disk takes in one piece.
const BUFFER_BYTES: usize = 2 << 20;
const BUFFERS: usize = 3;
/// This bounds the memory. With more large files than this, the page cache has as many cores at work.
const MOST_WRITERS: usize = 4;
/// Under 1 GB/s, the disk is what a job waits for, and the next reader would miss the cache.
const TIME_FOR_A_BUFFER: Duration = Duration::from_millis(2);
const FIRST_PATIENCE: Duration = Duration::from_millis(100);

/// Each writer holds a clone.
static WRITERS: LazyLock<Arc<()>> = LazyLock::new(Arc::default);

struct Buffer {
    memory: MmapMut,
    used: usize,
}

pub(crate) struct DirectWriter {
    filling: Option<Buffer>,
    empty: Receiver<Buffer>,
    /// Until the file is closed or has failed.
    thread: Option<(Sender<Buffer>, JoinHandle<io::Result<()>>)>,
    _place: Arc<()>,
}

impl DirectWriter {
    /// Goes on from the end of `file`, which must be at a multiple of the buffer's size, if that can be done here.
    pub fn take_over(file: &CachedFile) -> Option<Self> {
        let place = Some(Arc::clone(&WRITERS)).filter(|place| Arc::strong_count(place) <= 1 + MOST_WRITERS)?;
        mapmill_platform::can_bypass_cache(&file.file).then_some(())?;
        let ((give_back, empty), (send, full), file) = (channel(), channel(), file.try_clone().ok()?);
        for _ in 0..BUFFERS {
            let mut memory = MmapMut::map_anon(BUFFER_BYTES).ok()?;
            prefer_huge_pages(&mut memory);
            give_back.send(Buffer { memory, used: 0 }).ok()?;
        }
        let thread = thread::Builder::new().name("mapmill disk".into());
        let thread = thread.spawn(move || write_each(file, &full, &give_back)).ok()?;
        Some(Self { filling: None, empty, thread: Some((send, thread)), _place: place })
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let Some(((send, _), mut buffer)) =
                self.thread.as_ref().zip(self.filling.take().or_else(|| self.empty.recv().ok()))
            else {
                return self.close().and(Err(io::ErrorKind::BrokenPipe.into()));
            };
            buffer.used += io::Read::read(&mut bytes, &mut buffer.memory[buffer.used..])?;
            match buffer.used {
                // If the thread has failed, the buffers soon run out.
                BUFFER_BYTES => drop(send.send(buffer)),
                _ => self.filling = Some(buffer),
            }
        }
        Ok(())
    }

    /// Waits until all is written, and gives the error if it is not.
    pub fn close(&mut self) -> io::Result<()> {
        let Some((send, thread)) = self.thread.take() else { return Err(io::ErrorKind::BrokenPipe.into()) };
        self.filling.take().map(|last| send.send(last));
        drop(send);
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn write_each(mut file: CachedFile, full: &Receiver<Buffer>, empty: &Sender<Buffer>) -> io::Result<()> {
    let mut patience = bypass_cache(&file.file, true).ok().map(|()| FIRST_PATIENCE);
    for Buffer { memory, used } in full {
        let started = Instant::now();
        // What fails here is written again through the cache, which either takes it or has the true error.
        if patience.is_some() && used == BUFFER_BYTES && file.file.write_all_at(&memory, file.written).is_ok() {
            file.skip(used);
            patience = patience.and_then(|left| (left + TIME_FOR_A_BUFFER).checked_sub(started.elapsed()));
        } else {
            patience = None;
            bypass_cache(&file.file, false)?;
            file.write(&memory[..used])?;
        }
        let _ = empty.send(Buffer { memory, used: 0 });
    }
    Ok(())
}
