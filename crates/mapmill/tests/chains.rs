//! Jobs that feed one another, and jobs with several inputs.

use std::cmp::Reverse;

use mapmill::{Emitter, Job, Lines, Numbers, Trial, Typed, Values};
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

#[test]
fn a_job_whose_files_are_not_parts_is_refused_as_input() {
    const ODDLY_NAMED: Job = Job::new("oddly named", |_| {
        let copy = |number: &u64, out: &mut Emitter<(), u64>| out.emit_to("numbers", number);
        Ok(mapmill::read(mapmill::Numbers::new(0..2, 1)).map(copy).write_text().named_outputs(["numbers"]))
    });
    let job = ODDLY_NAMED.submission().set("mapmill.output.lazy", true).run().unwrap();
    assert_eq!(std::io::read_to_string(job.open("numbers/part-m-00000".as_ref()).unwrap()).unwrap(), "0\n1\n");
    let error = ODDLY_NAMED.submission().input_from(&job).run().unwrap_err().to_string();
    assert!(error.contains("holds no file named like part-00000"), "{error}");
}

#[test]
fn grouping_does_not_cancel_a_total_order_in_silence() {
    const BOTH: Job = Job::new("both", |_| {
        Ok(mapmill::read(mapmill::Numbers::new(0..9, 1))
            .map(|number, out: &mut Emitter<(u64, u64), ()>| out.emit((number / 3, *number), ()))
            .total_order()
            .group_by_prefix(|(group, _)| group)
            .write_text())
    });
    assert!(BOTH.submission().reducers(2).run().unwrap_err().to_string().contains("keeps each group together"));
}

#[test]
fn a_reducer_on_trial_can_write_to_a_named_output() {
    fn set_aside(key: &str, _: &mut Values<str, u64>, out: &mut Emitter<str, ()>) -> mapmill::Result<()> {
        out.emit_to("aside", key)?;
        out.emit(key, ())
    }
    assert_eq!(Trial::new().named_outputs(["aside"]).reduce(set_aside, [("a", 1)]).unwrap(), [("a".into(), ())]);
}
