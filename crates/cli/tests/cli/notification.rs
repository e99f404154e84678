//! The end notification of a job on this machine.

use crate::place::{Listener, Place, eventually};

#[test]
fn either_spelling_tells_the_url_the_id_and_the_result() {
    let place = Place::with_input("a\n");
    for (spelling, mapper, status) in [("end-notification", "cat", "SUCCEEDED"), ("endnotification", "false", "FAILED")]
    {
        let listener = Listener::answering(&[200]);
        let map = format!("echo $mapreduce_job_id > id; {mapper}");
        place.run(&["--map", &map, &listener.option().replace("end-notification", spelling)]);
        assert_eq!(listener.requests(), [format!("/{}/{status}", place.read("id").trim())]);
    }
}

#[test]
fn tries_are_bounded_and_a_silent_server_does_not_fail_the_job() {
    let (place, listener) = (Place::with_input("a\n"), Listener::answering(&[500, 0]));
    let options = ["timeout=1500", "retry.attempts=100", "max.attempts=3", "retry.interval=1"];
    let [a, b, c, d] = options.map(|option| format!("-Dmapreduce.job.end-notification.{option}"));
    assert_eq!(
        place.run(&[&listener.option(), &a, &b, &c, &d]).says("the end notification failed: timeout").succeeds(),
        "a\n"
    );
    eventually(|| listener.requests().len() == 3);
}
