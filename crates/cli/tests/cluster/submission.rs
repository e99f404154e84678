//! What a client tells the cluster, and what it leaves there.

use crate::cluster::{Cluster, NOT_UBER, application_in, names_in, report, staging_area, statuses_in};
use crate::place::eventually;

#[test]
#[ignore = "needs the test cluster"]
fn a_detached_job_has_its_name_queue_priority_and_tags_and_stages_in_private() {
    let cluster = Cluster::with_input("a\n", 512);
    let printed = cluster.shell(&format!(
        "mapmill run -i $H/in -o $H/out --detach --queue small --map \"until [ -e $PWD/go ]; do sleep 0.1; done; cat\" \
         -D 'mapreduce.job.name=$(touch hit) \"x\"' -Dmapreduce.job.priority=HIGH -Dmapreduce.job.tags=one,two {NOT_UBER}"
    ));
    let job = printed.succeeds().trim().to_owned();
    let application = job.replace("job_", "application_");
    let found = report(&application);
    assert_eq!(
        [&found["name"], &found["queue"], &found["applicationTags"]],
        ["$(touch hit) \"x\"", "root.small", "one,two"]
    );
    assert_eq!(found["priority"], 4);
    let staged = statuses_in(&staging_area());
    assert_eq!(staged.iter().find(|status| status["pathSuffix"] == job).unwrap()["permission"], "700");

    cluster.place.write("go", "");
    eventually(|| report(&application)["finalStatus"] == "SUCCEEDED" && !names_in(&staging_area()).contains(&job));
    assert_eq!(cluster.read("out/part-00000"), "a\n");
    cluster.assert_holds(&["in", "out"]);
}

#[test]
#[ignore = "needs the test cluster"]
fn each_version_of_the_program_is_uploaded_once_with_more_replicas() {
    let cluster = Cluster::with_input("a\n", 512);
    let run = |program: &str, options: &str| {
        cluster
            .shell(&format!("{program} run -i $H/in -Dyarn.app.mapreduce.am.staging-dir=$H/staging {options}"))
            .succeeds();
        let cache = format!("{}/staging/{}/.staging/mapmill-programs", cluster.directory, crate::cluster::user());
        let mut programs: Vec<_> =
            statuses_in(&cache).iter().map(|it| (it["replication"].as_u64(), it["fileId"].as_u64())).collect();
        programs.sort();
        programs
    };
    let first = run("mapmill", "");
    assert!(matches!(first[..], [(Some(10), _)]), "{first:?}");
    assert_eq!(run("mapmill", ""), first);
    cluster.shell("cp -L ../bin/mapmill other; echo >> other").succeeds();
    assert!(
        matches!(run("./other", "-Dmapreduce.client.submit.file.replication=3")[..], [(Some(3), _), old] if old == first[0])
    );
}

#[test]
#[ignore = "needs the test cluster"]
fn no_text_of_the_users_is_in_a_containers_launch_script() {
    let cluster = Cluster::with_input("a\n", 512);
    cluster.place.write("MARK.txt", "");
    let printed = cluster.shell(&format!(
        "mapmill run -i $H/in --file MARK.txt -Dmapreduce.job.name=MARK -Dsome.name=MARK {NOT_UBER} \
         --map 'cat ../../launch_container.sh # MARK'"
    ));
    let script = printed.succeeds();
    assert!(script.contains("--mapmill-yarn-worker") && !script.contains("MARK"), "{script}");
}

#[test]
#[ignore = "needs the test cluster"]
fn the_jobs_secret_is_only_in_its_credentials_and_scratch_is_private() {
    let cluster = Cluster::with_input("a\n", 512);
    // The secret is the last thing in the credentials.
    let spy = "tail -c 32 $HADOOP_TOKEN_FILE_LOCATION >$1/secret; cd ../..
        cat /proc/$$/environ /proc/$PPID/environ /proc/$PPID/cmdline launch_container.sh >$1/seen
        for file in $(mapmill fs -ls -C $2/job_*/mapmill.job); do mapmill fs -cat $file; done >>$1/seen
        stat -c %a scratch";
    cluster.place.write("spy.sh", spy.replace("mapmill fs", "HADOOP_CONF_DIR=$3 $1/../bin/mapmill fs"));
    let ended = cluster.shell(&format!(
        "mapmill streaming -input $H/in -output $H/out -Dmapreduce.job.maps=1 {NOT_UBER} \
         -mapper \"sh spy.sh $PWD {} $HADOOP_CONF_DIR\"",
        staging_area()
    ));
    ended.succeeds();
    assert_eq!(cluster.read("out/part-00000"), "700\t\n");
    let logs = || cluster.shell(&format!("yarn logs -applicationId {}", application_in(&ended.stderr()))).0.stdout;
    eventually(|| String::from_utf8_lossy(&logs()).contains("_r_000000_0 succeeded"));
    let read = |name| std::fs::read(cluster.place.path(name)).unwrap();
    let seen = [read("seen"), logs(), ended.0.stderr].concat();
    let encodings = cluster.shell("base64 secret | head -c 40; echo; od -An -v -tx1 secret | tr -d ' \n'").succeeds();
    let has = |bytes: &[u8]| memchr::memmem::find(&seen, bytes).is_some();
    assert!(has(b"--mapmill-yarn-worker") && has(b"spy.sh") && read("secret").len() == 32);
    assert!(!has(&read("secret")) && !encodings.lines().any(|form| has(form.as_bytes())));
}

#[test]
#[ignore = "needs the test cluster"]
fn what_yarn_shows_to_all_users_has_no_secret_of_the_jobs() {
    let cluster = Cluster::with_input("a\n", 512);
    cluster.place.write_script("map.sh", "#!/bin/sh\necho wrong key $db_password >&2; exit 1");
    let settings = "-Ddb.password=hunter22 -Dmapreduce.job.name=as-hunter22 -Dmapreduce.map.maxattempts=1";
    let ended = cluster.shell(&format!("mapmill streaming {settings} -input $H/in -output $H/out -mapper map.sh"));
    let application = application_in(&ended.fails_with("status 1").stderr());
    eventually(|| report(&application)["finalStatus"] == "FAILED");
    let shown = report(&application).to_string();
    assert!(shown.contains("wrong key <redacted>") && !shown.contains("hunter22"), "{shown}");
}
