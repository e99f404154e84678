//! Records do not allocate. This counts for the whole process, so it is the only test in its binary.

#![expect(unsafe_code, reason = "an allocator is an unsafe trait, and `set_var` an unsafe function")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mapmill::{Counter, Emitter, Job, Lines};

struct Counting;

static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller's promises are the ones that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const TUPLE_KEYS: Job = Job::new("tuple keys", |_| {
    Ok(mapmill::read(Lines)
        .map(|line, out: &mut Emitter<(String, u8), u64>| out.emit((&line[..2], 7), 1))
        .combine(|sum, count| *sum += count)
        .write_text())
});

const TEXT: Job = Job::new("text", |_| {
    Ok(mapmill::read(Lines)
        .map(|line, out: &mut Emitter<str, str>| {
            out.count("test", "lines", 1);
            out.emit(line, line)
        })
        .reduce(|key, values, out: &mut Emitter<str, str>| out.emit(key, &*values.next_borrowed().unwrap()))
        .write_text())
});

#[test]
fn borrowed_records_pass_through_a_job_without_allocating() {
    const RECORDS: u64 = 1_000_000;
    // Pruning the history that other tests have left would count too.
    let home = tempfile::tempdir().unwrap();
    // SAFETY: the harness's thread only waits for this one, and there is no other yet.
    unsafe { std::env::set_var("MAPMILL_HOME", home.path()) };
    let input = tempfile::Builder::new().prefix("input").tempfile().unwrap();
    std::fs::write(&input, (0..RECORDS).map(|number| format!("{number:06}\n")).collect::<String>()).unwrap();
    for job in [TUPLE_KEYS, TEXT] {
        let before = ALLOCATIONS.load(Relaxed);
        let finished = job.submission().input(&input).set("mapmill.cores", 2).run().unwrap();
        let allocations = ALLOCATIONS.load(Relaxed) - before;
        assert_eq!(finished.counters().get(Counter::MapOutputRecords), RECORDS);
        assert!(allocations < RECORDS / 50, "{}: {allocations}", job.name());
    }
}
