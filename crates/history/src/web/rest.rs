//! The read-only part of Hadoop's history REST API, in the shapes of `HsWebServices`.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use axum::Json;
use axum::extract::{Query, State as Shared};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use mapmill_job::{AttemptId, HADOOP_VERSION, TaskKind};
use serde_json::{Value, json};

use super::{Refusal, Site, not_found, off_the_runtime};
use crate::record::{State, task_in};
use crate::stock::{acls, launch_time, type_of};
use crate::{Attempt, Count, Counts, Job, Summary, Task};

type Parameters = BTreeMap<String, String>;

static STARTED: LazyLock<u64> = LazyLock::new(crate::now);

pub(super) async fn answer(
    Shared(site): Shared<Arc<Site>>,
    uri: Uri,
    Query(parameters): Query<Parameters>,
) -> Response {
    let work =
        move || route(&site, &Vec::from_iter(uri.path().split('/').filter(|it| !it.is_empty()).skip(3)), &parameters);
    off_the_runtime(work).await.map_or_else(exception, |value| Json(value).into_response())
}

fn exception(Refusal(status, message): Refusal) -> Response {
    let name = match status {
        StatusCode::NOT_FOUND => "NotFoundException",
        StatusCode::BAD_REQUEST => "BadRequestException",
        _ => "WebAppException",
    };
    let class = format!("org.apache.hadoop.yarn.webapp.{name}");
    (status, Json(json!({"RemoteException": {"exception": name, "message": message, "javaClassName": class}})))
        .into_response()
}

fn route(site: &Site, path: &[&str], parameters: &Parameters) -> Result<Value, Refusal> {
    let (job, path) = match path {
        [] | ["info"] => {
            let version = concat!("mapmill ", env!("CARGO_PKG_VERSION"));
            let info = json!({"startedOn": *STARTED, "hadoopVersion": HADOOP_VERSION, "hadoopBuildVersion": version, "hadoopVersionBuiltOn": ""});
            return Ok(json!({"historyInfo": info}));
        }
        ["mapreduce", "jobs"] => return jobs(site.archive.list()?, parameters),
        ["mapreduce", "jobs", id, rest @ ..] => (site.job(id)?, rest),
        _ => return Err(not_found(&path.join("/"))),
    };
    let id = job.summary.id;
    Ok(match path {
        [] => json!({"job": job_info(&job)}),
        ["counters"] => json!({"jobCounters": {"id": id.to_string(), "counterGroup": job_counters(&job)}}),
        ["conf"] => {
            let property = |(name, value)| json!({"name": name, "value": value, "source": ["job.xml"]});
            json!({"conf": {"path": "job.xml", "property": Value::from_iter(job.head.settings.iter().map(property))}})
        }
        ["jobattempts"] => {
            let masters = job.masters.iter().map(|it| {
                let (node, pages) = (format!("{}:{}", it.host, it.node_port), format!("{}:{}", it.host, it.node_web_port));
                json!({"id": it.number, "startTime": it.at, "containerId": it.container, "nodeId": node, "nodeHttpAddress": pages, "logsLink": format!("/jobs/{id}")})
            });
            json!({"jobAttempts": {"jobAttempt": Value::from_iter(masters)}})
        }
        ["tasks"] => {
            let letter = parameters.get("type").filter(|it| !it.is_empty()).map(String::as_str);
            let kinds = [("m", TaskKind::Map), ("r", TaskKind::Reduce)];
            let kind = letter
                .map(|it| kinds.iter().find(|kind| kind.0 == it).ok_or_else(|| bad("tasktype must be either m or r")))
                .transpose()?;
            let tasks = job.tasks().filter(|task| kind.is_none_or(|kind| kind.1 == task.id.kind));
            json!({"tasks": list("task", tasks.map(|task| task_info(&job, task)))})
        }
        ["tasks", name, rest @ ..] => {
            let task = task_in(name).and_then(|(task, _)| job.task(task)).filter(|task| task.id.name(id) == *name);
            route_in_task(&job, task.ok_or_else(|| not_found(name))?, rest)?
        }
        _ => return Err(not_found(&path.join("/"))),
    })
}

fn route_in_task(job: &Job, task: Task<'_>, path: &[&str]) -> Result<Value, Refusal> {
    let groups = |attempt: Option<&Attempt>| {
        attempt
            .map_or(json!([]), |it| counter_groups(&it.work.counters, |it| json!({"name": it.name, "value": it.value})))
    };
    let attempt = |name: &str| {
        let found = task_in(name).and_then(|(_, number)| job.attempt(AttemptId { task: task.id, number: number? }));
        found.filter(|it| it.start.attempt.name(job.summary.id) == name).ok_or_else(|| not_found(name))
    };
    Ok(match *path {
        [] => json!({"task": task_info(job, task)}),
        ["counters"] => {
            json!({"jobTaskCounters": {"id": task.id.name(job.summary.id), "taskCounterGroup": groups(task.leader())}})
        }
        ["attempts"] => {
            json!({"taskAttempts": list("taskAttempt", task.attempts.iter().map(|it| attempt_info(job, it)))})
        }
        ["attempts", name] => json!({"taskAttempt": attempt_info(job, attempt(name)?)}),
        ["attempts", name, "counters"] => {
            json!({"jobTaskAttemptCounters": {"id": name, "taskAttemptCounterGroup": groups(Some(attempt(name)?))}})
        }
        _ => return Err(not_found(&path.join("/"))),
    })
}

fn bad(why: &str) -> Refusal {
    Refusal(StatusCode::BAD_REQUEST, why.into())
}

/// Hadoop's JSON has an empty object in the place of an empty list.
fn list(name: &str, items: impl Iterator<Item = Value>) -> Value {
    Some(Vec::from_iter(items)).filter(|items| !items.is_empty()).map_or(json!({}), |items| json!({name: items}))
}

fn jobs(mut jobs: Vec<Summary>, parameters: &Parameters) -> Result<Value, Refusal> {
    let text = |name: &str| parameters.get(name).filter(|value| !value.is_empty());
    let number = |name: &str, default: u64| {
        text(name).map_or(Ok(default), |it| it.parse().map_err(|_| bad(&format!("{name} must be a number"))))
    };
    let span = |time: &str| {
        Ok::<_, Refusal>(number(&format!("{time}TimeBegin"), 0)?..=number(&format!("{time}TimeEnd"), u64::MAX)?)
    };
    let (started, finished, limit) = (span("started")?, span("finished")?, number("limit", u64::MAX)?);
    if limit == 0 || started.is_empty() || finished.is_empty() {
        return Err(bad("limit must be greater than 0, and no end can come before its beginning"));
    }
    jobs.retain(|job| {
        let is_named = [("user", &*job.user), ("queue", &job.queue), ("state", job.state.in_capitals())];
        let is_timely = started.contains(&job.submitted) && finished.contains(&job.finished.unwrap_or(0));
        job.state != State::Running
            && is_timely
            && is_named.iter().all(|(name, own)| text(name).is_none_or(|it| it == own))
    });
    jobs.sort_by_key(|job| std::cmp::Reverse(job.submitted));
    // A list knows only the totals, so a job that did not succeed counts none as completed.
    let done = |job: &Summary| if job.state == State::Succeeded { [job.maps, job.reduces] } else { [0; 2] };
    Ok(
        json!({"jobs": list("job", jobs.iter().take(limit as usize).map(|job| summary_info(job, job.submitted, done(job))))}),
    )
}

fn summary_info(job: &Summary, started: u64, [maps, reduces]: [u32; 2]) -> Value {
    json!({
        "id": job.id.to_string(), "name": job.name, "user": job.user, "queue": job.queue, "state": job.state.in_capitals(),
        "submitTime": job.submitted, "startTime": started, "finishTime": job.finished.unwrap_or(0),
        "mapsTotal": job.maps, "mapsCompleted": maps, "reducesTotal": job.reduces, "reducesCompleted": reduces,
    })
}

/// The milliseconds for which a reduce copied, sorted and reduced.
fn stretches(attempt: &Attempt) -> [u64; 3] {
    let [copied, sorted] = attempt.copy_and_sort_ends();
    [copied.saturating_sub(attempt.start.at), sorted.saturating_sub(copied), attempt.until.saturating_sub(sorted)]
}

fn job_info(job: &Job) -> Value {
    let mut info = summary_info(
        &job.summary,
        launch_time(job),
        [TaskKind::Map, TaskKind::Reduce].map(|kind| job.finished_tasks(kind)),
    );
    let mean = |kind, millis: &dyn Fn(&Attempt) -> u64| {
        job.winners().filter(|it| it.task().kind == kind).map(millis).sum::<u64>()
            / u64::from(job.finished_tasks(kind).max(1))
    };
    (info["uberized"], info["diagnostics"]) = (job.head.is_uber.into(), job.failure.clone().into());
    info["acls"] = acls(job).iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    info["avgMapTime"] = mean(TaskKind::Map, &Attempt::millis).into();
    for (index, name) in ["avgShuffleTime", "avgMergeTime", "avgReduceTime"].into_iter().enumerate() {
        info[name] = mean(TaskKind::Reduce, &|attempt| stretches(attempt)[index]).into();
    }
    for (kind, word) in [(TaskKind::Map, "Map"), (TaskKind::Reduce, "Reduce")] {
        for (state, adjective) in
            [(State::Succeeded, "successful"), (State::Failed, "failed"), (State::Killed, "killed")]
        {
            let attempts = job.attempts.iter().filter(|it| it.task().kind == kind && it.state == state);
            info[format!("{adjective}{word}Attempts")] = attempts.count().into();
        }
    }
    info
}

fn counter_groups(counts: &Counts, counter: impl Fn(&Count<'_>) -> Value) -> Value {
    let group = |group: &Vec<Count<'_>>| json!({"counterGroupName": group[0].group, "counter": Value::from_iter(group.iter().map(&counter))});
    counts.groups().iter().map(group).collect()
}

fn job_counters(job: &Job) -> Value {
    let by_kind = job.counters_by_kind();
    let [of_maps, of_reduces] =
        by_kind.each_ref().map(|counts| BTreeMap::from_iter(counts.iter().map(|it| ((it.group, it.name), it.value))));
    counter_groups(&job.totals.counters, |it| {
        let [maps, reduces] =
            [&of_maps, &of_reduces].map(|values| values.get(&(it.group, it.name)).copied().unwrap_or(0));
        json!({"name": it.name, "totalCounterValue": it.value, "mapCounterValue": maps, "reduceCounterValue": reduces})
    })
}

fn task_info(job: &Job, task: Task<'_>) -> Value {
    let (id, start, leader) = (job.summary.id, task.attempts.first().map_or(0, |it| it.start.at), task.leader());
    let (until, winner) = (leader.map_or(0, |it| it.until), leader.filter(|it| it.state == State::Succeeded));
    json!({
        "id": task.id.name(id), "type": type_of(task.id.kind), "state": task.state.in_capitals(), "progress": 100.0 * task.progress(),
        "startTime": start, "finishTime": if task.state == State::Running { 0 } else { until }, "elapsedTime": until.saturating_sub(start),
        "successfulAttempt": winner.map(|it| it.start.attempt.name(id)).unwrap_or_default(), "status": leader.map_or("", |it| &it.work.status),
    })
}

fn attempt_info(job: &Job, attempt: &Attempt) -> Value {
    let port = job.masters.get(attempt.master).map_or(0, |master| master.node_web_port);
    let mut info = json!({
        "id": attempt.start.attempt.name(job.summary.id), "type": type_of(attempt.task().kind), "state": attempt.state.in_capitals(),
        "progress": 100.0 * attempt.progress(), "status": attempt.work.status, "diagnostics": attempt.cause,
        "startTime": attempt.start.at, "finishTime": if attempt.state == State::Running { 0 } else { attempt.until }, "elapsedTime": attempt.millis(),
        "rack": attempt.start.rack.as_deref().unwrap_or("/default-rack"), "nodeHttpAddress": format!("{}:{port}", attempt.start.host),
        "assignedContainerId": job.container_of(attempt),
    });
    if attempt.task().kind == TaskKind::Reduce {
        let names =
            ["shuffleFinishTime", "mergeFinishTime", "elapsedShuffleTime", "elapsedMergeTime", "elapsedReduceTime"];
        let values = attempt.copy_and_sort_ends().into_iter().chain(stretches(attempt));
        names.into_iter().zip(values).for_each(|(name, value)| info[name] = value.into());
    }
    info
}
