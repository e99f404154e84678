//! A job with its own formats and committer, in threads, in worker processes and on YARN. It needs a `main` of its own,
//! because this binary is also the worker.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use libtest_mimic::{Arguments, Trial};
use mapmill::{
    Committer, Counter, Emitter, InputFormat, InputSplit, Job, JobInfo, Mapper, OutputFile, OutputFormat, Planner,
    RecordReader, RecordWriter, Reducer, Result, Submission, Task, Values,
};

/// Appends to a file that every process of the job shares.
fn note(job: &JobInfo, what: impl std::fmt::Display) -> Result<()> {
    let mut journal = File::options().create(true).append(true).open(job.parameter::<PathBuf>("journal")?)?;
    Ok(journal.write_all(format!("{} {what}\n", std::process::id()).as_bytes())?)
}

fn wait_until(holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn note_task(task: &Task, step: &str) -> Result<()> {
    note(task.job(), format!("{}: {step}", task.attempt().task.kind))
}

/// The numbers below a limit, in so many splits.
struct Numbers;

struct Counting(Range<u64>, u64);

impl InputFormat for Numbers {
    type Record = u64;
    type Split = Range<u64>;
    type Reader = Counting;

    fn splits(&self, planner: &mut Planner) -> Result<Vec<InputSplit<Range<u64>>>> {
        let (limit, count): (u64, u64) = planner.job().parameter("numbers")?;
        Ok((0..count).map(|index| InputSplit::new(limit * index / count..limit * (index + 1) / count, 1)).collect())
    }

    fn open(&self, split: Range<u64>, task: &Task) -> Result<Counting> {
        note_task(task, "open reader").map(|()| Counting(split, 0))
    }
}

impl RecordReader for Counting {
    type Record = u64;

    fn next_record(&mut self) -> Result<Option<&u64>> {
        let Some(number) = self.0.next() else { return Ok(None) };
        self.1 = number;
        Ok(Some(&self.1))
    }

    fn progress(&self) -> f64 {
        0.0
    }
}

struct Equations;

struct EquationWriter(OutputFile, Task);

impl OutputFormat<u64, u64> for Equations {
    type Writer = EquationWriter;

    fn create(&self, task: &Task) -> Result<EquationWriter> {
        note_task(task, "create writer")?;
        Ok(EquationWriter(task.create_file(&format!("{}.txt", task.part_name()))?, task.clone()))
    }
}

impl RecordWriter<u64, u64> for EquationWriter {
    fn write(&mut self, key: &u64, value: &u64) -> Result<()> {
        Ok(writeln!(self.0, "{key} = {value}")?)
    }

    fn close(self) -> Result<()> {
        note_task(&self.1, "close writer")
    }
}

struct Journal;

impl Committer for Journal {
    fn setup_job(&self, job: &JobInfo) -> Result<()> {
        note(job, "setup job")
    }
    fn setup_task(&self, task: &Task) -> Result<()> {
        note_task(task, "setup task")
    }
    fn commit_task(&self, task: &Task) -> Result<()> {
        note_task(task, "commit task")
    }
    fn abort_task(&self, task: &Task) -> Result<()> {
        note_task(task, "abort task")
    }
    fn commit_job(&self, job: &JobInfo) -> Result<()> {
        note(job, "commit job")?;
        match job.parameter::<Option<String>>("fault")?.as_deref() {
            Some("commit") => anyhow::bail!("refused"),
            Some("crash in the commit") => std::process::exit(9),
            Some("slow commit") => {
                let go = job.parameter::<PathBuf>("journal")?.with_file_name("go");
                wait_until(|| go.exists());
                Ok(())
            }
            _ => Ok(()),
        }
    }
    fn abort_job(&self, job: &JobInfo) -> Result<()> {
        note(job, "abort job")
    }
}

/// Sums numbers by their remainder.
const SUMS: Job = Job::new("sums", |job| {
    let (modulus, fault): (u64, Option<String>) = (job.parameter("modulus")?, job.parameter("fault")?);
    let flow = mapmill::read(Numbers).map(move |&number, out: &mut Emitter<u64, u64>| {
        match fault.as_deref().filter(|_| number == 77 && out.task().attempt().number == 0) {
            Some("exit") => std::process::exit(0),
            Some("error") => anyhow::bail!("planned failure"),
            _ => out.count("test", "numbers", 1),
        }
        out.emit(number % modulus, number)
    });
    let flow = flow.combine(|sum, number| *sum += number).total_order();
    let flow = flow.reduce(|key, sums, out: &mut Emitter<u64, u64>| out.emit(key, sums.sum::<u64>()));
    Ok(flow.write(Equations).commit_with(Journal))
});

struct Hooked;

impl Mapper<u64> for Hooked {
    type Key = u64;
    type Value = u64;

    fn setup(&mut self, out: &mut Emitter<u64, u64>) -> Result<()> {
        note_task(out.task(), "setup")
    }
    fn map(&mut self, number: &u64, out: &mut Emitter<u64, u64>) -> Result<()> {
        note_task(out.task(), "record").and_then(|()| out.emit(number, number))
    }
    fn cleanup(&mut self, out: &mut Emitter<u64, u64>) -> Result<()> {
        note_task(out.task(), "cleanup").and_then(|()| out.emit(8, 8))
    }
}

impl Reducer<u64, u64> for Hooked {
    type Key = u64;
    type Value = u64;

    fn setup(&mut self, out: &mut Emitter<u64, u64>) -> Result<()> {
        note_task(out.task(), "setup")
    }
    fn reduce(&mut self, key: &u64, _: &mut Values<u64, u64>, out: &mut Emitter<u64, u64>) -> Result<()> {
        note_task(out.task(), "key").and_then(|()| out.emit(key, 1))
    }
    fn cleanup(&mut self, out: &mut Emitter<u64, u64>) -> Result<()> {
        note_task(out.task(), "cleanup").and_then(|()| out.emit(9, 9))
    }
}

const HOOKS: Job = Job::new("hooks", |_| {
    Ok(mapmill::read(Numbers)
        .map_with(|_| Ok(Hooked))
        .reduce_with(|_| Ok(Hooked))
        .write(Equations)
        .commit_with(Journal))
});

fn submission(job: Job, place: &Path, in_processes: bool) -> Submission {
    let submission = job.submission().output(place.join("out")).parameter("journal", place.join("journal"));
    let submission = submission.parameter("numbers", (200_000, 5)).parameter("modulus", 50_000);
    submission.set("mapmill.worker.processes", in_processes).set("mapreduce.cluster.local.dir", place.display())
}

/// Each step, and whether it ran in this process.
fn journal(place: &Path) -> Vec<(String, bool)> {
    let entry =
        |line: &str| line.split_once(' ').map(|(pid, step)| (step.into(), pid == std::process::id().to_string()));
    fs::read_to_string(place.join("journal")).unwrap().lines().filter_map(entry).collect()
}

fn assert_no_output(place: &Path) {
    let names: Vec<_> = fs::read_dir(place).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(names, ["journal"]);
}

fn assert_sums(place: &Path, reducers: u32) {
    let parts = (0..reducers).map(|index| fs::read_to_string(place.join(format!("out/part-0000{index}.txt"))).unwrap());
    let expected: String = (0..50_000).map(|key| format!("{key} = {}\n", 4 * key + 300_000)).collect();
    assert!(parts.collect::<String>() == expected);
}

fn gives_the_same_result_at_any_budget(place: &Path, in_processes: bool) {
    for (reducers, memory) in [(1, 1 << 28), (3, 1 << 16)] {
        let submission = submission(SUMS, place, in_processes).overwrite_output(place.join("out"));
        let job = submission.reducers(reducers).memory(memory).set("mapmill.cores", 3).run().unwrap();
        assert_sums(place, reducers);
        assert_eq!(job.counters().user("test", "numbers"), 200_000);
        assert_eq!(job.counters().get(Counter::SpilledRecords) > 0, memory == 1 << 16);
        fs::remove_dir_all(place.join("out")).unwrap();
    }
}

fn runs_hooks_in_order(place: &Path, in_processes: bool) {
    submission(HOOKS, place, in_processes).parameter("numbers", (2, 1)).run().unwrap();
    let map = ["setup task", "open reader", "setup", "record", "record", "cleanup", "commit task"];
    let reduce =
        ["setup task", "create writer", "setup", "key", "key", "key", "cleanup", "close writer", "commit task"];
    let tasks =
        map.iter().map(|step| format!("map: {step}")).chain(reduce.iter().map(|step| format!("reduce: {step}")));
    let mut expected = vec![("setup job".to_owned(), true)];
    expected.extend(tasks.map(|step| (step, !in_processes)).chain([("commit job".into(), true)]));
    assert_eq!(journal(place), expected);
    assert_eq!(fs::read_to_string(place.join("out/part-00000.txt")).unwrap(), "0 = 1\n1 = 1\n8 = 1\n9 = 9\n");
}

fn aborts_after_a_failure(place: &Path, in_processes: bool) {
    for (fault, cause, last_steps) in [
        ("error", "planned failure", ["map: abort task", "abort job"]),
        ("commit", "commit_job: refused", ["commit job", "abort job"]),
    ] {
        let submission = submission(SUMS, place, in_processes).parameter("numbers", (100, 1));
        assert!(submission.parameter("fault", fault).run().unwrap_err().to_string().contains(cause));
        assert!(
            journal(place)
                .into_iter()
                .map(|(step, _)| step)
                .collect::<Vec<_>>()
                .ends_with(&last_steps.map(String::from))
        );
        assert_no_output(place);
    }
}

fn completes_a_commit_in_spite_of_a_kill(place: &Path, in_processes: bool) {
    let job = submission(SUMS, place, in_processes).parameter("fault", "slow commit").submit().unwrap();
    wait_until(|| fs::read_to_string(place.join("journal")).is_ok_and(|it| it.contains("commit job")));
    job.kill();
    fs::write(place.join("go"), "").unwrap();
    job.wait().unwrap();
    assert_sums(place, 1);
}

/// In a worker process that costs one attempt. In the job's own process, the exit must not pass for success.
fn survives_or_reports_an_exit(place: &Path, in_processes: bool) {
    if in_processes {
        let job = submission(SUMS, place, true).parameter("fault", "exit").attempts(2).run().unwrap();
        assert_eq!(job.counters().get(Counter::FailedMaps), 1);
        return assert_sums(place, 1);
    }
    let ended = Command::new(std::env::current_exe().unwrap()).env("EXIT_IN_A_TASK", place).output().unwrap();
    assert_eq!(ended.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&ended.stderr).contains("is exiting before"));
    assert_no_output(place);
}

/// The cluster's nodes are this machine, so they can write the journal too.
fn runs_on_yarn(place: &Path) {
    let output = format!("/test/{}", place.file_name().unwrap().display()).replace('.', "");
    let job =
        submission(SUMS, place, false).output(output).reducers(3).parameter("fault", "exit").on_yarn().run().unwrap();
    fs::create_dir(place.join("out")).unwrap();
    for name in (0..3).map(|index| format!("part-0000{index}.txt")) {
        let mut part = job.open(&job.directory().join(&name)).unwrap();
        std::io::copy(&mut part, &mut File::create(place.join("out").join(name)).unwrap()).unwrap();
    }
    assert_sums(place, 3);
    assert_eq!([job.counters().user("test", "numbers") as u64, job.counters().get(Counter::FailedMaps)], [200_000, 1]);
    let steps = journal(place).into_iter().filter(|(step, _)| step.ends_with(" job"));
    assert_eq!(steps.collect::<Vec<_>>(), [("setup job".into(), false), ("commit job".into(), false)]);
}

fn does_not_repeat_a_commit_that_was_cut_short(place: &Path) {
    let job = submission(SUMS, place, false).output("/test/never").parameter("fault", "crash in the commit");
    assert!(job.on_yarn().run().unwrap_err().to_string().contains("lost during commit_job"));
    let steps = journal(place).into_iter().map(|(step, _)| step).filter(|step| step.ends_with(" job"));
    assert_eq!(steps.collect::<Vec<_>>(), ["setup job", "commit job", "abort job"]);
}

fn main() -> Result<()> {
    mapmill::init(&[SUMS, HOOKS])?;
    if let Some(place) = std::env::var_os("EXIT_IN_A_TASK") {
        submission(SUMS, place.as_ref(), false).parameter("fault", "exit").run()?;
        return Ok(());
    }
    let tests = [
        ("gives_the_same_result_at_any_budget", gives_the_same_result_at_any_budget as fn(&Path, bool)),
        ("runs_hooks_in_order", runs_hooks_in_order),
        ("aborts_after_a_failure", aborts_after_a_failure),
        ("completes_a_commit_in_spite_of_a_kill", completes_a_commit_in_spite_of_a_kill),
        ("survives_or_reports_an_exit", survives_or_reports_an_exit),
    ];
    let trials = tests.into_iter().flat_map(|(name, test)| {
        [("threads", false), ("processes", true)].map(|(mode, in_processes)| {
            Trial::test(format!("{mode}::{name}"), move || {
                test(tempfile::tempdir()?.path(), in_processes);
                Ok(())
            })
        })
    });
    let on_yarn = Trial::test("yarn::needs_the_test_cluster_in_the_environment", || {
        runs_on_yarn(tempfile::tempdir()?.path());
        does_not_repeat_a_commit_that_was_cut_short(tempfile::tempdir()?.path());
        Ok(())
    });
    libtest_mimic::run(&Arguments::from_args(), trials.chain([on_yarn.with_ignored_flag(true)]).collect()).exit()
}
