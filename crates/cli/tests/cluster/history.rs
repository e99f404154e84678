//! A job on YARN as mapmill, the ResourceManager's proxy and the stock JobHistory server show it.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::cluster::{Cluster, MASTER, NO_BACKUPS, NODES, NOT_UBER, application_in, blocks, curl, json, report};
use crate::place::eventually;
use crate::victim::{LAST_MAP, Victim, kill_master_command};

pub fn status(cluster: &Cluster, application: &str) -> Value {
    serde_json::from_str(&cluster.shell(&format!("mapmill job status {application} --json")).succeeds()).unwrap()
}

fn stock_url(application: &str) -> String {
    format!("http://{MASTER}:19888/ws/v1/history/mapreduce/jobs/{}", application.replace("application", "job"))
}

/// The path and the type of each value.
fn shape(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| shape(value, &format!("{path}.{name}"), found)),
        Value::Array(items) => items.iter().for_each(|item| shape(item, &format!("{path}[]"), found)),
        other => drop(found.insert(format!("{path}: {:?}", [other.is_string(), other.is_number()]))),
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn a_running_job_is_seen_through_the_proxy_alone_and_its_history_outlives_a_master() {
    const PAGE_PORT: u16 = 18123;
    let job = Victim::start(LAST_MAP, &format!("{NO_BACKUPS} -Dyarn.app.mapreduce.am.webapp.port-range={PAGE_PORT}"));
    let (application, outside) = (job.application.clone(), Cluster::new());
    let through_proxy = || curl(&[&format!("http://{MASTER}:8088/proxy/{application}/")]);
    eventually(|| through_proxy().contains("5 of 6"));
    assert!(through_proxy().contains("<main data-refresh"));
    let master = report(&application)["amHostHttpAddress"].as_str().unwrap().replace("8042", &PAGE_PORT.to_string());
    assert_eq!(curl(&["--interface", NODES[0], &master]), "open this job through the ResourceManager");

    eventually(|| status(&outside, &application)["tasks"][4]["state"] == "succeeded");
    eventually(|| status(&outside, &application)["tasks"][5]["attempts"][0]["host"].is_string());
    assert_eq!(status(&outside, &application)["tasks"][5]["attempts"][0]["host"], job.place_of("m_000005_0").0);
    assert!(outside.shell("mapmill job list running").succeeds().contains(&application.replace("application", "job")));
    eventually(|| status(&outside, &application)["counters"]["Job Counters"]["Launched map tasks"] == 6);
    job.shell(&kill_master_command(&job.cluster, &application));
    job.place_of("m_000005_1000");
    job.finish();
    let ended = status(&outside, &application);
    let attempts = &ended["tasks"][5]["attempts"];
    assert_eq!(
        [&ended["state"], &attempts[0]["cause"], &attempts[1]["state"]],
        ["succeeded", "its master was lost", "succeeded"]
    );
    assert_eq!(json(&format!("{}/jobattempts", stock_url(&application)))["jobAttempts"]["jobAttempt"][1]["id"], 2);
}

#[test]
#[ignore = "needs the test cluster"]
fn the_stock_server_shows_a_job_and_our_rest_api_has_its_shapes() {
    let cluster = Cluster::with_input(blocks(2), 512);
    cluster.place.write_script(
        "map.sh",
        "#!/bin/sh\necho reporter:counter:own,seen,7 >&2\ncase $mapreduce_task_attempt_id in *1_0) exit 1; esac; cat",
    );
    let ended = cluster.shell(&format!(
        "mapmill streaming -input $H/in -output $H/out -mapper map.sh {NOT_UBER} '-Dmapreduce.job.name=a-b é'"
    ));
    let application = application_in(&ended.stderr());
    let id = application.replace("application", "job");
    let printed = cluster.shell(&format!("mapred job -status {id}")).succeeds();
    assert!(
        ["Job state: SUCCEEDED", "Map input records=128", "seen=14"].iter().all(|it| printed.contains(it)),
        "{printed}"
    );
    eventually(|| report(&application)["state"] == "FINISHED");
    let landing = curl(&[
        "--output",
        "/dev/null",
        "--write-out",
        "%{url_effective}",
        &format!("http://{MASTER}:8088/proxy/{application}/"),
    ]);
    assert!(landing.contains(&format!(":19888/jobhistory/job/{id}")), "{landing}");

    let mut server = cluster.spawn("mapmill history serve --listen 127.0.0.1:0");
    eventually(|| cluster.place.read("log").ends_with("/\n"));
    let ours =
        format!("{}ws/v1/history/mapreduce/jobs/{id}", cluster.place.read("log").trim().trim_start_matches("Serving "));
    let (task, attempt) = (id.replace("job", "task"), id.replace("job", "attempt"));
    let [map, reduce] =
        ["m_000001", "r_000000"].map(|name| (format!("/tasks/{task}_{name}"), format!("{attempt}_{name}")));
    let mut paths = Vec::from(
        ["", "/..", "/counters", "/conf", "/jobattempts", "/tasks", "/tasks?type=r", "/tasks/none"].map(String::from),
    );
    for ((task, attempt), number) in [(map, 1), (reduce, 0)] {
        let ends = [
            "",
            "/counters",
            "/attempts",
            &format!("/attempts/{attempt}_{number}"),
            &format!("/attempts/{attempt}_{number}/counters"),
        ];
        paths.extend(ends.map(|end| format!("{task}{end}")));
    }
    let answers = Vec::from_iter(paths.iter().map(|path| {
        [&ours, &stock_url(&application)].map(|root| json(&format!("{root}{path}").replace(&format!("/{id}/.."), "")))
    }));
    server.kill().and_then(|()| server.wait()).unwrap();
    for (path, answers) in paths.iter().zip(&answers) {
        let [mut ours, mut stock] = <[BTreeSet<_>; 2]>::default();
        shape(&answers[0], "", &mut ours);
        shape(&answers[1], "", &mut stock);
        assert!(ours.is_superset(&stock), "{path} lacks {:?}", Vec::from_iter(stock.difference(&ours)));
    }
    for field in ["name", "mapsCompleted", "failedMapAttempts", "finishTime", "avgMapTime"] {
        assert_eq!(answers[0][0]["job"][field], answers[0][1]["job"][field], "{field}");
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn a_job_that_failed_or_that_yarn_killed_is_archived_too() {
    let cluster = Cluster::with_input("a\n", 512);
    let job = "mapmill streaming -input $H/in -output $H/out -Dmapreduce.map.maxattempts=1 -mapper";
    let failed = application_in(&cluster.shell(&format!("{job} 'sh -c \"echo oops >&2; exit 1\"'")).stderr());
    assert!(cluster.shell(&format!("mapmill job logs {failed}")).succeeds().contains("status 1\noops\n"));
    let (mut client, killed) = cluster.start(&format!("{job} 'sleep 99'"));
    eventually(|| status(&cluster, &killed)["tasks"][0]["state"] == "running");
    cluster.shell(&format!("yarn application -kill {killed}")).succeeds();
    assert!(!client.wait().unwrap().success());
    cluster.assert_holds(&["in"]);
    assert_eq!([&status(&cluster, &failed)["state"], &status(&cluster, &killed)["state"]], ["failed", "killed"]);
    assert_eq!(
        [&json(&stock_url(&failed))["job"]["state"], &json(&stock_url(&killed))["job"]["state"]],
        ["FAILED", "KILLED"]
    );
}
