//! The Rust API as a user meets it.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use mapmill::{
    Counter, Emitter, HadoopFiles, Job, JobError, JobState, JobStatus, Lines, RunningJob, SequenceFile, Submission,
    TaskKind, Writable,
};
use serde::{Deserialize, Serialize};

struct Place(tempfile::TempDir);

impl Place {
    fn with_input(text: impl AsRef<[u8]>) -> Self {
        let place = Self(tempfile::tempdir().unwrap());
        fs::write(place.path("in"), text).unwrap();
        place
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn submission(&self, job: Job) -> Submission {
        let scratch = self.0.path().display();
        job.submission().input(self.path("in")).output(self.path("out")).set("mapreduce.cluster.local.dir", scratch)
    }

    fn output(&self, name: &str) -> String {
        fs::read_to_string(self.path("out").join(name)).unwrap()
    }

    fn assert_nothing_left(&self) {
        let names: Vec<_> = fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(names, ["in"]);
    }
}

fn wait_until(job: &RunningJob, holds: impl Fn(&JobStatus) -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds(&job.status()) {
        assert!(!job.wait_for(Duration::from_millis(10)) && Instant::now() < deadline, "{:?}", job.status());
    }
}

fn block_until(gate: &AtomicBool) {
    while !gate.load(SeqCst) {
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn numbers(count: u32) -> String {
    (0..count).map(|number| format!("{number:06}\n")).collect()
}

#[derive(Clone, Serialize, Deserialize)]
struct Visit {
    page: String,
    seconds: f64,
}

const LATEST_FIRST: Job = Job::new("latest first", |job| {
    let mut flow = mapmill::read(Lines).map(|line, out: &mut Emitter<(String, Reverse<i64>), Visit>| {
        let fields: Vec<_> = line.split(' ').collect();
        out.emit((fields[0], Reverse(fields[1].parse::<i64>()?)), &Visit { page: fields[2].into(), seconds: 0.5 })
    });
    if job.parameter("by user")? {
        flow = flow.partition(|(user, _), _, reducers| user.len() as u32 % reducers);
    }
    let reduced = flow.group_by(|first, next| first.0 == next.0).reduce(|key, visits, out: &mut Emitter<str, _>| {
        visits.with_keys().take(2).try_for_each(|((_, time), visit)| out.emit(&key.0, (time.0, &visit)))
    });
    let reduced: mapmill::Flow<str, (i64, Visit), _> = reduced;
    Ok(reduced.write_text())
});

#[test]
fn a_secondary_sort_on_tuples_and_structs() {
    let place = Place::with_input("ann -5 a\nbo 7 b\nann 300 c\nann 20 d\nbo 9 e\n");
    let job = place.submission(LATEST_FIRST).parameter("by user", true).reducers(2).run().unwrap();
    assert_eq!(place.output("part-00000"), "bo\t9\te\t0.5\nbo\t7\tb\t0.5\n");
    assert_eq!(place.output("part-00001"), "ann\t300\tc\t0.5\nann\t20\td\t0.5\n");
    assert_eq!(job.counters().get(Counter::ReduceInputGroups), 2);
}

#[test]
fn mistakes_are_refused_at_submission() {
    let place = Place::with_input("");
    let refusal = |submission: Submission| submission.submit().err().unwrap().to_string();
    let submission = || place.submission(LATEST_FIRST).parameter("by user", false);
    assert!(refusal(submission().reducers(2)).contains("`group_by` needs a `partition`"));
    assert!(refusal(submission().reducers(0)).contains("cannot run with 0 reducers"));
    assert!(refusal(submission().attempts(0)).contains("mapreduce.map.maxattempts must be"));
    assert!(refusal(submission().parameter("by user", 3)).contains("`by user` has another type"));
    assert!(refusal(place.submission(LATEST_FIRST)).contains("no parameter `by user`"));
    assert!(refusal(submission().set("mapmill.worker.processes", true)).contains("`mapmill::init`"));
    place.assert_nothing_left();
}

#[test]
fn half_way_through_reducing_is_five_sixths() {
    static GATE: AtomicBool = AtomicBool::new(false);
    const JOB: Job = Job::new("pause", |_| {
        let flow = mapmill::read(Lines).map(|line, out: &mut Emitter<u32, ()>| out.emit(line.parse::<u32>()?, ()));
        let flow = flow.reduce(|&number, _, out: &mut Emitter<(), ()>| {
            if number == 500 {
                out.task().set_status("half way")?;
                block_until(&GATE);
            }
            Ok(())
        });
        Ok(flow.write_text())
    });
    let place = Place::with_input(numbers(1000));
    let job = place.submission(JOB).submit().unwrap();
    wait_until(&job, |status| status.messages.iter().any(|(_, message)| message == "half way"));
    wait_until(&job, |status| (status.reduces.progress - 5.0 / 6.0).abs() < 1e-9);
    assert_eq!((job.status().maps.progress, job.status().state), (1.0, JobState::Running));
    assert!(!place.path("out").exists());
    GATE.store(true, SeqCst);
    job.wait().unwrap();
    assert_eq!(place.output("_SUCCESS"), "");
}

#[test]
fn a_kill_does_not_wait_for_a_stuck_mapper() {
    static GATE: AtomicBool = AtomicBool::new(false);
    const JOB: Job = Job::new("stuck", |_| {
        let flow = mapmill::read(Lines).map(|line, out: &mut Emitter<(), ()>| {
            out.count("test", "lines", 1);
            if line == "000250" {
                block_until(&GATE);
            }
            Ok(())
        });
        Ok(flow.write_text())
    });
    let place = Place::with_input(numbers(1000));
    let job = place.submission(JOB).submit().unwrap();
    wait_until(&job, |status| {
        (status.maps.progress - 0.25).abs() < 0.01 && status.counters.user("test", "lines") > 240
    });
    job.kill();
    assert!(matches!(job.wait(), Err(JobError::Killed)));
    place.assert_nothing_left();
    GATE.store(true, SeqCst);
}

/// Its first attempt at one kind of task emits, counts and writes a side file, and then goes wrong.
const UNRELIABLE: Job = Job::new("unreliable", |job| {
    let (kind, fault): (TaskKind, String) = job.parameter("fault")?;
    let work = move |line: &str, out: &mut Emitter<str, ()>| {
        let attempt = out.task().attempt();
        out.count("test", "calls", 1);
        out.emit(line, ())?;
        write!(out.task().create_file(&format!("side/{}-{line}", attempt.task.kind))?, "{}", attempt.number)?;
        match fault.as_str() {
            _ if attempt.task.kind != kind || attempt.number > 0 || line != "b" => Ok(()),
            "panic" => panic!("at {line}"),
            "hang" => loop {
                std::thread::park();
            },
            _ => Err(anyhow::anyhow!("inner").context("outer")),
        }
    };
    Ok(mapmill::read(Lines).map(work.clone()).reduce(move |line, _, out| work(line, out)).write_text())
});

#[test]
fn a_failed_attempt_leaves_no_trace_in_a_job_that_succeeds() {
    for (kind, fault) in [(TaskKind::Map, "panic"), (TaskKind::Reduce, "error"), (TaskKind::Reduce, "hang")] {
        let place = Place::with_input("b\na\n");
        let submission = place.submission(UNRELIABLE).parameter("fault", (kind, fault)).attempts(2);
        let job = submission.set("mapreduce.task.timeout", if fault == "hang" { 2000 } else { 0 }).run().unwrap();
        assert_eq!(place.output("part-00000"), "a\nb\n");
        assert_eq!(place.output(&format!("side/{kind}-b")), "1");
        let counters = job.counters();
        assert_eq!(counters.user("test", "calls"), 4);
        assert_eq!(counters.get(Counter::FailedMaps) + counters.get(Counter::FailedReduces), 1);
    }
}

#[test]
fn a_failure_names_its_cause_and_its_input() {
    for (fault, cause) in [("panic", "panicked: at b"), ("error", "outer: inner")] {
        let place = Place::with_input("b\na\n");
        let error = place.submission(UNRELIABLE).parameter("fault", (TaskKind::Map, fault)).run().unwrap_err();
        let JobError::Failed(failure) = error else { panic!("{error}") };
        assert_eq!(
            (&*failure.cause, failure.input),
            (cause, Some(format!("{}, bytes 0-4", place.path("in").display())))
        );
        place.assert_nothing_left();
    }
}

#[test]
fn a_panic_in_one_range_of_a_parallel_reduce_fails_the_job() {
    const JOB: Job = Job::new("ranges", |_| {
        let flow = mapmill::read(Lines).map(|line, out: &mut Emitter<str, str>| out.emit(line, line));
        let flow = flow.reduce(|line, _, out: &mut Emitter<str, ()>| {
            assert!(line != "150000", "deep in the partition");
            out.emit(line, ())
        });
        Ok(flow.write_text())
    });
    let place = Place::with_input(numbers(200_000));
    let error = place.submission(JOB).set("mapmill.cores", 3).run().unwrap_err();
    assert!(error.to_string().contains("panicked: deep in the partition"), "{error}");
    place.assert_nothing_left();
}

#[test]
fn groups_and_named_outputs_keep_their_order_when_one_partition_is_reduced_on_several_cores() {
    static THREADS: Mutex<Vec<ThreadId>> = Mutex::new(Vec::new());
    // Some groups outgrow a range, and some differ only past what an index holds of a key.
    fn group_of(number: u32) -> String {
        match number {
            ..100_000 => format!("a{:06}", number / 37),
            100_000..110_000 => format!("b{}{}", "-".repeat(200), number / 10),
            _ => format!("c{}", number / 100_000),
        }
    }
    const JOB: Job = Job::new("groups", |_| {
        let flow = mapmill::read(Lines).map(|line, out: &mut Emitter<(String, u32), u32>| {
            let number: u32 = line.parse()?;
            out.emit((group_of(number), number), number)
        });
        let flow = flow.group_by_prefix(|key| &key.0).reduce(|key, numbers, out: &mut Emitter<str, usize>| {
            THREADS.lock().unwrap().push(std::thread::current().id());
            let count = numbers.try_fold(0, |count, it| out.emit_to("all", format!("{it:06}")).map(|()| count + 1))?;
            out.emit(&key.0, count)
        });
        Ok(flow.write_text().named_outputs(["all"]))
    });
    let groups = Vec::from_iter((0..300_000).map(group_of));
    let expected: String = groups.chunk_by(String::eq).map(|it| format!("{}\t{}\n", it[0], it.len())).collect();
    for memory in ["12M", "200M"] {
        let place = Place::with_input(numbers(300_000));
        place.submission(JOB).set("mapmill.cores", 3).set("mapmill.memory", memory).run().unwrap();
        assert!(place.output("part-00000") == expected && place.output("all/part-r-00000") == numbers(300_000));
        assert!(HashSet::<_>::from_iter(THREADS.lock().unwrap().drain(..)).len() > 1);
    }
}

#[test]
fn an_error_in_one_range_is_not_hidden_by_the_ranges_that_it_stops() {
    const JOB: Job = Job::new("ranges", |_| {
        let flow = mapmill::read(Lines).map(|line, out: &mut Emitter<str, ()>| out.emit(line, ()));
        let flow = flow.reduce(|line, _, out: &mut Emitter<str, str>| match line {
            "000500" => Err(std::io::Error::other("early in the partition").into()),
            _ => out.emit(line, line.repeat(100).as_str()),
        });
        Ok(flow.write_text())
    });
    let error = Place::with_input(numbers(200_000)).submission(JOB).set("mapmill.cores", 3).run().unwrap_err();
    assert!(error.to_string().contains("early in the partition"), "{error}");
}

#[test]
fn a_file_that_is_left_open_fails_its_task() {
    const JOB: Job = Job::new("leak", |_| {
        let leak = |_: &str, out: &mut Emitter<str, ()>| out.task().create_file("notes").map(std::mem::forget);
        Ok(mapmill::read(Lines).map(leak).write_text())
    });
    let error = Place::with_input("a\n").submission(JOB).run().unwrap_err();
    assert!(error.to_string().contains("ended with an output file open"), "{error}");
}

const JOIN: Job = Job::new("join", |job| {
    let table = fs::read_to_string(job.shipped_file("table")?)?;
    let flow = mapmill::read(Lines).map(move |line, out: &mut Emitter<str, (bool, String)>| {
        let file = out.task().input_file().and_then(|path| path.file_name()?.to_str()).unwrap();
        out.emit(line, (table.contains(line), file))
    });
    Ok(flow.write_text())
});

#[test]
fn a_map_only_job_keeps_input_order_and_reads_shipped_files() {
    let place = Place::with_input("pear\napple\n");
    fs::write(place.path("table"), "apple").unwrap();
    place.submission(JOIN).ship(place.path("table")).reducers(0).run().unwrap();
    assert_eq!(place.output("part-00000"), "pear\tfalse\tin\napple\ttrue\tin\n");
}

#[test]
fn text_that_is_not_utf8_is_an_error_with_a_way_out() {
    let place = Place::with_input(b"fine\ncaf\xe9 au lait\n");
    fs::write(place.path("table"), "").unwrap();
    let error = place.submission(JOIN).ship(place.path("table")).run().unwrap_err().to_string();
    assert!(error.contains(r"`caf\xe9`") && error.contains("ByteLines"), "{error}");
}

#[test]
fn declared_memory_limits_how_many_tasks_run_at_once() {
    static RUNNING: AtomicU32 = AtomicU32::new(0);
    static MOST: AtomicU32 = AtomicU32::new(0);
    const JOB: Job = Job::new("overlap", |job| {
        let (expected, deadline) = (job.parameter("expected")?, Instant::now() + Duration::from_secs(30));
        let flow = mapmill::read(Lines).map(move |_, _: &mut Emitter<(), ()>| {
            MOST.fetch_max(RUNNING.fetch_add(1, SeqCst) + 1, SeqCst);
            while MOST.load(SeqCst) < expected && Instant::now() < deadline {
                std::thread::yield_now();
            }
            std::thread::sleep(Duration::from_millis(5));
            RUNNING.fetch_sub(1, SeqCst);
            Ok(())
        });
        Ok(flow.write_text())
    });
    for (name, value, expected) in
        [("unused", 0, 4), ("mapreduce.map.cpu.vcores", 2, 2), ("mapreduce.map.memory.mb", 1 << 30, 1)]
    {
        MOST.store(0, SeqCst);
        let place = Place::with_input(numbers(12));
        let submission = place.submission(JOB).parameter("expected", expected).split_size(7);
        submission.set("mapmill.cores", 4).set(name, value).run().unwrap();
        assert_eq!(MOST.load(SeqCst), expected, "{name}");
    }
}

const TO_SEQUENCE: Job = Job::new("to sequence", |_| {
    let counts = mapmill::read(HadoopFiles::key_value(b'=')).map(|record, out: &mut Emitter<str, i64>| {
        let (Writable::Text(key), Writable::Text(value)) = (record.key(), record.value()) else { unreachable!() };
        out.emit(str::from_utf8(key)?, str::from_utf8(value)?.parse::<i64>()?)
    });
    Ok(counts.reduce(|key, counts, out: &mut Emitter<str, i64>| out.emit(key, counts.sum::<i64>())).write(SequenceFile))
});

const FROM_SEQUENCE: Job = Job::new("from sequence", |_| {
    let shown = mapmill::read(HadoopFiles::sequence()).map(|record, out: &mut Emitter<str, i64>| {
        let (Writable::Text(key), Writable::Integer(sum)) = (record.key(), record.value()) else { unreachable!() };
        out.emit(str::from_utf8(key)?, sum)
    });
    Ok(shown.write_text())
});

#[test]
fn hadoops_formats_and_codecs_carry_records_from_job_to_job() {
    for codec in ["gz", "deflate", "bz2", "snappy", "lz4", "zst"] {
        let place = Place::with_input("b=-1\né=2\nb=5000000000\n");
        place.submission(TO_SEQUENCE).reducers(2).compress_output(codec).run().unwrap();
        let second = FROM_SEQUENCE.submission().input(place.path("out")).output(place.path("text"));
        second.compress_output("gz").run().unwrap();
        let text = std::process::Command::new("gzip").arg("-dc").arg(place.path("text/part-00000.gz")).output();
        assert_eq!(text.unwrap().stdout, "b\t4999999999\né\t2\n".as_bytes(), "{codec}");
    }
}

#[test]
fn a_map_of_several_files_knows_which_one_each_record_is_from() {
    const SOURCES: Job = Job::new("sources", |_| {
        let flow = mapmill::read(HadoopFiles::combined_lines()).map(|record, out: &mut Emitter<str, [u8]>| {
            let name = out.task().input_file().and_then(|path| path.file_name()).unwrap().display().to_string();
            out.emit(&name, record.value().bytes()?)
        });
        Ok(flow.write_text())
    });
    let place = Place::with_input("1\n2\n");
    fs::write(place.path("other"), "3\n").unwrap();
    let job = place.submission(SOURCES).input(place.path("other")).run().unwrap();
    assert_eq!(job.counters().get(Counter::LaunchedMaps), 1);
    assert_eq!(job.text().unwrap(), "in\t1\nin\t2\nother\t3\n");
}
