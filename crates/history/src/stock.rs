//! A finished job as the files that Hadoop's own JobHistory server reads.
//!
//! Its events are Avro's JSON, after a schema. Hadoop's `EventReader` resolves that against its own, so ours is worked
//! out from the events, and has only the fields that they use.

use std::collections::{BTreeMap, BTreeSet};

use mapmill_job::{TaskKind, properties};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use self::Field::{Boolean, Counters, Int, Long, NoNumbers, Text};
use crate::record::State;
use crate::words::shortened;
use crate::{Attempt, Counts, Job, Task};

const NAMESPACE: &str = "org.apache.hadoop.mapreduce.jobhistory";
/// A larger job gets only its totals. Its tasks would take the server minutes to load.
const MOST_TASKS: usize = 20_000;
/// The server refuses a job with more than 120 counters or 50 groups.
const MOST_COUNTERS: usize = 120;
const MOST_GROUPS: usize = 50;

/// Each file's name and bytes, in the order in which they must appear.
pub struct StockFiles(pub [(String, Vec<u8>); 2]);

enum Field<'a> {
    Text(String),
    Int(i64),
    Long(u64),
    Boolean(bool),
    Counters(&'a Counts),
    Acls(Value),
    NoNumbers,
}

/// Its type, the name of its record and its fields.
struct Event<'a>(String, &'static str, Vec<(&'static str, Field<'a>)>);

fn text<'a>(value: impl ToString) -> Field<'a> {
    Text(value.to_string())
}

impl StockFiles {
    /// For a job that has ended.
    pub fn of(job: &Job) -> Self {
        let by_kind = job.counters_by_kind();
        let mut events = opening(job);
        if job.tasks().count() <= MOST_TASKS {
            job.tasks().for_each(|task| add_task(job, task, &mut events));
        }
        events.push(closing(job, &by_kind));
        let mut history = format!("Avro-Json\n{}\n", schema(&events));
        for Event(kind, record, fields) in &events {
            let fields = Value::from_iter(fields.iter().map(|(name, field)| (*name, field.value())));
            history += &format!("{}\n", json!({"type": kind, "event": {format!("{NAMESPACE}.{record}"): fields}}));
        }
        let settings = mapmill_job::settings_as_xml(job.head.settings.iter().map(|(name, value)| (&**name, &**value)));
        Self([(format!("{}_conf.xml", job.summary.id), settings.into()), (file_name(job), history.into())])
    }
}

/// Hadoop's `FileNameIndexUtils.getDoneFileName`.
fn file_name(job: &Job) -> String {
    let encode = |text: &str, most: usize| {
        let mut tries =
            (0..=most).rev().map(|bytes| utf8_percent_encode(&shortened(text, bytes), NON_ALPHANUMERIC).to_string());
        tries.find(|encoded| encoded.len() <= most).unwrap_or_default()
    };
    let it = &job.summary;
    let (user, name, queue) = (encode(&it.user, 40), encode(&it.name, 70), encode(&it.queue, 30));
    let [maps, reduces] = [TaskKind::Map, TaskKind::Reduce].map(|kind| job.finished_tasks(kind));
    let (state, launched) = (it.state.in_capitals(), launch_time(job));
    format!("{}-{}-{user}-{name}-{}-{maps}-{reduces}-{state}-{queue}-{launched}.jhist", it.id, it.submitted, job.until)
}

pub(crate) fn launch_time(job: &Job) -> u64 {
    job.masters.first().map_or(job.summary.submitted, |master| master.at)
}

pub(crate) fn acls(job: &Job) -> [(&'static str, &str); 2] {
    [properties::VIEWERS.name(), properties::MODIFIERS.name()]
        .map(|name| (name, job.head.settings.get(name).map_or(" ", String::as_str)))
}

pub(crate) fn type_of(kind: TaskKind) -> &'static str {
    if kind == TaskKind::Map { "MAP" } else { "REDUCE" }
}

fn opening(job: &Job) -> Vec<Event<'_>> {
    let it = &job.summary;
    let master = |master: &crate::record::Master| {
        let fields = vec![
            (
                "applicationAttemptId",
                text(format!("appattempt_{}_{:04}_{:06}", it.id.epoch, it.id.sequence, master.number)),
            ),
            ("startTime", Long(master.at)),
            ("containerId", text(&master.container)),
            ("nodeManagerHost", text(&master.host)),
            ("nodeManagerPort", Int(master.node_port.into())),
            ("nodeManagerHttpPort", Int(master.node_web_port.into())),
        ];
        Event("AM_STARTED".into(), "AMStarted", fields)
    };
    let submitted = vec![
        ("jobid", text(it.id)),
        ("jobName", text(&it.name)),
        ("userName", text(&it.user)),
        ("submitTime", Long(it.submitted)),
        ("jobConfPath", text("")),
        ("acls", Field::Acls(Value::from_iter(acls(job)))),
        ("jobQueueName", text(&it.queue)),
    ];
    let inited = vec![
        ("jobid", text(it.id)),
        ("launchTime", Long(launch_time(job))),
        ("totalMaps", Int(it.maps.into())),
        ("totalReduces", Int(it.reduces.into())),
        ("jobStatus", text("INITED")),
        ("uberized", Boolean(job.head.is_uber)),
    ];
    let own =
        [Event("JOB_SUBMITTED".into(), "JobSubmitted", submitted), Event("JOB_INITED".into(), "JobInited", inited)];
    job.masters.iter().map(master).chain(own).collect()
}

fn add_task<'a>(job: &Job, task: Task<'a>, events: &mut Vec<Event<'a>>) {
    let (id, leader) = (job.summary.id, task.leader());
    let named = |more: Vec<_>| {
        Vec::from_iter(
            [("taskid", text(task.id.name(id))), ("taskType", text(type_of(task.id.kind)))].into_iter().chain(more),
        )
    };
    let started = Long(task.attempts.first().map_or(job.until, |attempt| attempt.start.at));
    events.push(Event(
        "TASK_STARTED".into(),
        "TaskStarted",
        named(vec![("startTime", started), ("splitLocations", text(""))]),
    ));
    for attempt in task.attempts {
        events
            .extend(attempt_events(job, attempt).map(|Event(kind, record, fields)| Event(kind, record, named(fields))));
    }
    let mut fields = named(vec![
        ("finishTime", Long(leader.map_or(job.until, |it| it.until))),
        ("status", text(task.state.in_capitals())),
    ]);
    events.push(match leader.filter(|_| task.state == State::Succeeded) {
        Some(winner) => {
            fields.extend([
                ("counters", Counters(&winner.work.counters)),
                ("successfulAttemptId", text(winner.start.attempt.name(id))),
            ]);
            Event("TASK_FINISHED".into(), "TaskFinished", fields)
        }
        None => {
            let attempt =
                mapmill_job::AttemptId { task: task.id, number: leader.map_or(0, |it| it.start.attempt.number) };
            fields.extend([
                ("error", text(leader.map_or("", |it| &it.cause))),
                ("failedDueToAttempt", text(attempt.name(id))),
            ]);
            Event("TASK_FAILED".into(), "TaskFailed", fields)
        }
    });
}

fn attempt_events<'a>(job: &Job, attempt: &'a Attempt) -> [Event<'a>; 2] {
    let (name, kind) = (attempt.start.attempt.name(job.summary.id), type_of(attempt.task().kind));
    let node = job.masters.get(attempt.master).cloned().unwrap_or_default();
    let started = vec![
        ("attemptId", text(&name)),
        ("startTime", Long(attempt.start.at)),
        ("trackerName", text(&attempt.start.host)),
        ("httpPort", Int(node.node_web_port.into())),
        ("shufflePort", Int(-1)),
        ("containerId", text(job.container_of(attempt))),
    ];
    let mut fields = vec![
        ("attemptId", text(&name)),
        ("finishTime", Long(attempt.until)),
        ("hostname", text(&attempt.start.host)),
        ("port", Int(node.node_port.into())),
        ("rackname", text(attempt.start.rack.as_deref().unwrap_or("/default-rack"))),
        ("counters", Counters(&attempt.work.counters)),
    ];
    fields.extend(["clockSplits", "cpuUsages", "vMemKbytes", "physMemKbytes"].map(|name| (name, NoNumbers)));
    let (state, [copied, sorted]) = (attempt.state.in_capitals(), attempt.copy_and_sort_ends());
    let success = || vec![("taskStatus", text(state)), ("state", text(&attempt.work.status))];
    let (ending, record, more) = match (attempt.state, attempt.task().kind) {
        (State::Succeeded, TaskKind::Map) => {
            fields.push(("mapFinishTime", Long(attempt.until)));
            ("FINISHED", "MapAttemptFinished", success())
        }
        (State::Succeeded, TaskKind::Reduce) => {
            fields.extend([("shuffleFinishTime", Long(copied)), ("sortFinishTime", Long(sorted))]);
            ("FINISHED", "ReduceAttemptFinished", success())
        }
        _ => {
            (state, "TaskAttemptUnsuccessfulCompletion", vec![("status", text(state)), ("error", text(&attempt.cause))])
        }
    };
    fields.extend(more);
    [
        Event(format!("{kind}_ATTEMPT_STARTED"), "TaskAttemptStarted", started),
        Event(format!("{kind}_ATTEMPT_{ending}"), record, fields),
    ]
}

fn closing<'a>(job: &'a Job, [of_maps, of_reduces]: &'a [Counts; 2]) -> Event<'a> {
    let mut fields = vec![
        ("jobid", text(job.summary.id)),
        ("finishTime", Long(job.until)),
        ("finishedMaps", Int(job.finished_tasks(TaskKind::Map).into())),
        ("finishedReduces", Int(job.finished_tasks(TaskKind::Reduce).into())),
    ];
    fields.extend(["failedMaps", "failedReduces", "killedMaps", "killedReduces"].map(|name| (name, Int(0))));
    let state = job.summary.state.in_capitals();
    if job.summary.state != State::Succeeded {
        fields.extend([("jobStatus", text(state)), ("diagnostics", text(&job.failure))]);
        return Event(format!("JOB_{state}"), "JobUnsuccessfulCompletion", fields);
    }
    let counters = [("totalCounters", &job.totals.counters), ("mapCounters", of_maps), ("reduceCounters", of_reduces)];
    fields.extend(counters.map(|(name, counts)| (name, Counters(counts))));
    Event("JOB_FINISHED".into(), "JobFinished", fields)
}

impl Field<'_> {
    fn value(&self) -> Value {
        match self {
            Text(text) => json!(text),
            Int(number) => json!(number),
            Long(number) => json!(number),
            Boolean(value) => json!(value),
            Self::Acls(acls) => acls.clone(),
            NoNumbers => json!([]),
            Counters(counts) => {
                let counts = Vec::from_iter(counts.iter().take(MOST_COUNTERS));
                let groups = counts.chunk_by(|left, right| left.group == right.group).take(MOST_GROUPS).map(|group| {
                    let counts = group.iter().map(|it| json!({"name": it.name, "displayName": it.label, "value": it.value}));
                    json!({"name": group[0].group, "displayName": group[0].group_label, "counts": Value::from_iter(counts)})
                });
                json!({"name": "COUNTERS", "groups": Value::from_iter(groups)})
            }
        }
    }
}

fn schema(events: &[Event<'_>]) -> Value {
    let record = |name: &str, fields: Vec<(&str, Value)>| {
        let fields = fields.into_iter().map(|(name, kind)| json!({"name": name, "type": kind}));
        json!({"type": "record", "name": name, "namespace": NAMESPACE, "fields": Value::from_iter(fields)})
    };
    let labelled = |name, last| record(name, vec![("name", json!("string")), ("displayName", json!("string")), last]);
    let list = |items: Value| json!({"type": "array", "items": items});
    let group = labelled("JhCounterGroup", ("counts", list(labelled("JhCounter", ("value", json!("long"))))));
    // A type is defined where it is first used, and named after that.
    let mut counters = Some(record("JhCounters", vec![("name", json!("string")), ("groups", list(group))]));
    let mut kind_of = |field: &Field<'_>| match field {
        Text(_) => json!("string"),
        Int(_) => json!("int"),
        Long(_) => json!("long"),
        Boolean(_) => json!("boolean"),
        Field::Acls(_) => json!({"type": "map", "values": "string"}),
        NoNumbers => list(json!("int")),
        Counters(_) => counters.take().unwrap_or(json!("JhCounters")),
    };
    let samples = BTreeMap::from_iter(events.iter().map(|Event(_, name, fields)| (*name, fields)));
    let records = samples
        .into_iter()
        .map(|(name, fields)| record(name, fields.iter().map(|(name, it)| (*name, kind_of(it))).collect()));
    let types = json!({"type": "enum", "name": "EventType", "symbols": BTreeSet::from_iter(events.iter().map(|event| &event.0))});
    record("Event", vec![("type", types), ("event", Value::from_iter(records))])
}
