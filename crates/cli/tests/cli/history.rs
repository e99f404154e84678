//! What another shell can see of a job, while it runs and afterwards.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::place::{MAPMILL, Place, eventually, numbers};

pub fn job_json(place: &Place, arguments: &[&str]) -> Value {
    serde_json::from_str(&place.mapmill(&[&["job"], arguments, &["--json"]].concat()).succeeds()).unwrap()
}

fn states(place: &Place) -> Vec<String> {
    job_json(place, &["list"]).as_array().unwrap().iter().map(|job| job["state"].as_str().unwrap().into()).collect()
}

/// Gives its id once its map has reported.
fn start_endless_job(place: &Place) -> (Child, String) {
    let mapper = "echo reporter:status:waiting >&2; echo reporter:counter:own,seen,7 >&2; echo hello >&2; sleep 99";
    let child = place.command(MAPMILL, &["run", "-i", "in", "--map", mapper]).stderr(Stdio::null()).spawn().unwrap();
    eventually(|| states(place).first().is_some_and(|state| state == "running"));
    eventually(|| job_json(place, &["logs"])[0]["log"] == "hello");
    (child, job_json(place, &["status"])["id"].as_str().unwrap().into())
}

#[test]
fn a_running_job_shows_each_attempt_and_is_archived_when_it_is_killed() {
    let place = Place::with_input("a\n");
    let (mut child, id) = start_endless_job(&place);
    let job = job_json(&place, &["status", &id]);
    let attempt = &job["tasks"][0]["attempts"][0];
    assert_eq!([&attempt["state"], &attempt["phase"], &attempt["status"]], ["running", "map", "waiting"]);
    assert_eq!([&job["counters"]["own"], &attempt["counters"]["own"]], [&json!({"seen": 7}); 2]);
    assert_eq!(
        (&job["tasks"][1]["state"], attempt["host"].as_str()),
        (&json!("waiting"), Some(&*mapmill_storage::host_name()))
    );
    assert_eq!(job_json(&place, &["status", attempt["id"].as_str().unwrap()])["id"], attempt["id"]);
    assert!(place.mapmill(&["job", "status"]).succeeds().contains("m_000000_0  running  map"));

    assert_eq!(job_json(&place, &["kill", &id])["killed"], true);
    assert_eq!(states(&place), ["killed"]);
    assert!(!child.wait().unwrap().success() && place.mapmill(&["job", "logs", &id]).succeeds().ends_with("hello\n"));
}

#[test]
fn a_job_whose_process_was_killed_outright_is_not_shown_as_running() {
    let place = Place::with_input("a\n");
    let (mut child, _) = start_endless_job(&place);
    child.kill().and_then(|()| child.wait()).unwrap();
    let job = job_json(&place, &["status"]);
    assert_eq!([&job["state"], &job["tasks"][0]["state"]], ["killed", "killed"]);
    assert!(job["failure"].as_str().unwrap().contains("kill -9"));
}

#[test]
fn a_failed_job_keeps_both_ends_of_each_attempts_log() {
    let place = Place::with_input("a\n");
    place.run(&["--map", "seq 100000 >&2; exit 3", "-Dmapreduce.map.maxattempts=2"]).fails_with("status 3");
    let logs = job_json(&place, &["logs"]);
    for log in [&logs[0], &logs[1]].map(|attempt| attempt["log"].as_str().unwrap()) {
        assert!(log.starts_with("1\n2\n") && log.contains("bytes are left out") && log.ends_with("\n100000\n"));
    }
    assert!(place.mapmill(&["job", "status"]).succeeds().contains("map task 0 failed on attempt 2"));
}

#[test]
fn a_torn_record_or_a_damaged_job_hides_nothing_else() {
    let place = Place::with_input(numbers(5));
    (0..3).for_each(|_| drop(place.run(&[]).succeeds()));
    let names = place.list("../home/history");
    let path = |index: usize| place.path("../home/history").join(&names[index]);
    let log = fs::read(path(0)).unwrap();
    fs::write(path(0), &log[..log.len() - 30]).and_then(|()| fs::write(path(1), b"\xff\0\n{")).unwrap();
    assert_eq!(states(&place), ["succeeded"; 3]);
    let [torn, damaged, whole] =
        [0, 1, 2].map(|index| job_json(&place, &["status", names[index].split(',').next().unwrap()]));
    assert_eq!([&torn, &damaged, &whole].map(|job| &job["damaged_records"]), [1, 2, 0]);
    assert_eq!([&torn, &whole].map(|job| &job["counters"]["Map-Reduce Framework"]["Reduce output records"]), [5, 5]);
}

#[test]
fn retention_goes_by_age_and_size_and_spares_what_is_not_a_finished_job() {
    let place = Place::with_input("a\n");
    let old = "job_1_0001,failed,1000,2000,1,1,ann,,old.mapmill-job";
    let strangers =
        ["job_1_0002,failed,1000,2000,1,1,ann,,folder.mapmill-job/notes", "job_1_0003.txt", "notes.mapmill-job"];
    strangers.iter().chain([&old]).for_each(|name| place.write(format!("../home/history/{name}"), "text"));
    (0..2).for_each(|_| drop(place.run(&[]).succeeds()));
    assert!(!place.path("../home/history").join(old).exists());
    let (mut running, id) = start_endless_job(&place);
    assert_eq!(states(&place), ["running", "succeeded", "succeeded", "failed"]);
    place.run(&["-Dmapmill.history.size=1K"]).succeeds();
    assert_eq!(states(&place), ["succeeded", "running", "failed"]);
    assert!(strangers.iter().all(|name| place.read(&format!("../home/history/{name}")) == "text"));
    place.mapmill(&["job", "kill", &id]).succeeds();
    running.wait().unwrap();
}

#[test]
fn a_history_that_cannot_be_written_costs_only_a_notice() {
    let place = Place::with_input("a\n");
    place.write("../home", "a file");
    assert_eq!(place.run(&[]).says("cannot write the job's history").succeeds(), "a\n");
}

#[test]
fn secrets_are_never_stored_and_a_jobs_text_cannot_drive_the_terminal() {
    let place = Place::with_input("a\n");
    let mapper = r"printf 'key %s\033[2J\302\233\nreporter:status:\033[2J\n' $db_password >&2; exit 1 # --token=abc";
    place.run(&["--map", mapper, "-Ddb.password=hunter22", "-Dmapreduce.job.name=\x1b[2J<b>"]).fails_with("status 1");
    let stored = place.read(&format!("../home/history/{}", place.list("../home/history")[0]));
    assert!(stored.contains("key <redacted>") && !stored.contains("hunter22") && !stored.contains("=abc"), "{stored}");
    for view in ["list", "status", "logs", "list --json", "status --json", "logs --json"] {
        let printed = place.shell(&format!("\"$MAPMILL\" job {view}")).succeeds();
        assert!(printed.contains("[2J") && !printed.contains(['\x1b', '\u{9b}']), "{view}: {printed}");
    }
    assert!(!place.mapmill(&["job", "report"]).succeeds().contains("[2J<b>"));
}

#[test]
fn the_server_only_reads_and_answers_only_to_its_own_names() {
    let place = Place::with_input("a\n");
    place.run(&["-Dmapreduce.job.name=needle"]).succeeds();
    let mut server = place
        .command(MAPMILL, &["history", "serve", "--listen", "127.0.0.1:0"])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let line = BufReader::new(server.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let ask = |request: &str, host: &str| {
        let (mut stream, mut answer) = (TcpStream::connect(line.split('/').nth(2).unwrap()).unwrap(), String::new());
        write!(stream, "{request} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].to_owned(), answer.contains(">needle<"))
    };
    let answers = [
        ("GET /", "localhost:1"),
        ("GET /?q=hay", "[::1]"),
        ("GET /", "evil.example"),
        ("POST /", "localhost"),
        ("GET /jobs/..", "localhost"),
    ]
    .map(|(request, host)| ask(request, host));
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_eq!(
        answers.each_ref().map(|(status, lists)| (&**status, *lists)),
        [("200", true), ("200", false), ("403", false), ("405", false), ("404", false)]
    );
}

/// The file was written by the first release, and must never be changed.
#[test]
fn version_1_opens_whole_and_a_later_version_is_refused() {
    let (place, log) = (Place::new(), include_str!("history-version-1.jsonl"));
    let name = "../home/history/job_1_0001,succeeded,1,2,1,2,ann,,x.mapmill-job";
    place.write(name, log);
    let job = job_json(&place, &["status"]);
    assert_eq!(
        (&job["damaged_records"], &job["name"], &job["counters"]["own"]["seen"]),
        (&json!(0), &json!("visits"), &json!(1))
    );
    assert_eq!(job["tasks"][0]["attempts"][0]["cause"], "the command exited with status 1");
    assert!(job["diagnosis"][0]["text"].as_str().unwrap().contains("`hot`"));
    place.write(name, log.replacen(":1}", ":2}", 1));
    place.mapmill(&["job", "status"]).fails_with("a later release");
}

#[test]
fn progress_is_shown_while_its_file_is_being_replaced() {
    let place = Place::with_input("a\n");
    let (mut child, id) = start_endless_job(&place);
    child.kill().and_then(|()| child.wait()).unwrap();
    let [live, draft] = ["mapmill-live", "new"].map(|it| place.path(format!("../home/history/{id}.{it}")));
    // The kill may itself have come at that moment.
    assert!(!live.exists() || fs::rename(live, &draft).is_ok());
    assert_eq!(job_json(&place, &["status"])["counters"]["own"]["seen"], 7);
    fs::write(&draft, &fs::read(&draft).unwrap()[..20]).unwrap();
    assert_eq!(job_json(&place, &["status"])["damaged_records"], 0);
}
