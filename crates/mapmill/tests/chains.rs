//! Jobs that feed one another, and jobs with several inputs.

use std::cmp::Reverse;

use mapmill::{Emitter, Job, Lines, Numbers, Typed};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Shape {
    Dot,
    Line(Vec<f64>, Option<i16>),
}

type Key = (String, Reverse<u32>);

const WRITE: Job = Job::new("write", |job| {
    let flow =
        mapmill::read(Numbers::new(0..job.parameter("count")?, 2)).map(|&number, out: &mut Emitter<Key, Shape>| {
            let shape = if number % 2 == 0 { Shape::Dot } else { Shape::Line(vec![-0.5, 2.0], Some(-3)) };
            out.emit(("a\0é", Reverse(number as u32)), &shape)
        });
    Ok(flow.write_typed())
});

const SHOW: Job = Job::new("show", |_| {
    let flow = mapmill::read(Typed::<Key, Shape>::new());
    Ok(flow.map(|record, out: &mut Emitter<(), str>| out.emit((), format!("{record:?}"))).write_text())
});

const MISREAD: Job = Job::new("misread", |_| {
    Ok(mapmill::read(Typed::<(String, u32), Shape>::new()).map(|_, _: &mut Emitter<(), ()>| Ok(())).write_text())
});

const SHOWN: &str = "((\"a\\0é\", Reverse(1)), Line([-0.5, 2.0], Some(-3)))\n((\"a\\0é\", Reverse(0)), Dot)\n";

#[test]
fn temporary_records_last_until_their_reader_has_ended_and_no_longer() {
    let written = WRITE.submission().parameter("count", 100_000).run().unwrap();
    let (directory, reading) = (written.directory().to_owned(), SHOW.submission().input_from(&written));
    drop(written);
    let text = reading.split_size(200_000).run().unwrap().text().unwrap();
    assert!(text.lines().count() == 100_000 && text.ends_with(SHOWN) && !directory.exists());
}

/// The file was written by the first release, and must never be changed.
#[test]
fn a_typed_file_of_version_1_opens_as_its_own_types_and_no_others() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/typed-version-1");
    assert_eq!(SHOW.submission().input(file).run().unwrap().text().unwrap(), SHOWN);
    let error = MISREAD.submission().input(file).run().unwrap_err().to_string();
    assert!(
        error.contains("holds (String, Reverse<u32>) and Shape, but the job reads (String, u32) and Shape"),
        "{error}"
    );
}

#[test]
fn an_input_that_the_job_would_not_read_or_that_it_lacks_is_refused() {
    const NAMED: Job = Job::new("named", |_| {
        Ok(mapmill::read(Lines).named("a").map(|_, _: &mut Emitter<(), ()>| Ok(())).write_text())
    });
    let refusal = |submission: mapmill::Submission| submission.run().unwrap_err().to_string();
    assert_eq!(refusal(NAMED.submission()), "the job has no input named a");
    assert_eq!(
        refusal(NAMED.submission().named_input("a", file!()).input(file!())),
        "the job would not read its input without a name"
    );
    assert_eq!(refusal(NAMED.submission().named_input("b", file!())), "the job would not read its input named b");
}
