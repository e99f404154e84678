//! Writes each user's pages in order of time, and sets aside the lines that it cannot read.
//!
//! The time is part of the key, so the shuffle sorts by it. Grouping by the user alone then gives the reducer all of one
//! user's pages, already in order.

use mapmill::{Emitter, Job, Lines, Result};

/// Keys sort field by field.
type Visit = (String, u64);

fn parse(line: &str, out: &mut Emitter<Visit, str>) -> Result<()> {
    let mut fields = line.splitn(3, '\t');
    match (fields.next(), fields.next().map(str::parse::<u64>), fields.next()) {
        (Some(user), Some(Ok(time)), Some(page)) => out.emit((user, time), page),
        _ => {
            out.count("visits", "malformed lines", 1);
            out.emit_to("malformed", line)
        }
    }
}

pub const JOB: Job = Job::new("secondary-sort", |_| {
    Ok(mapmill::read(Lines)
        .map(parse)
        .group_by_prefix(|(user, _)| user)
        .reduce(|(user, _), pages, out: &mut Emitter<str, Vec<String>>| out.emit(user, Vec::from_iter(pages)))
        .write_text()
        .named_outputs(["malformed"]))
});

#[test]
fn a_line_without_a_time_is_counted_and_not_emitted() -> Result<()> {
    let mut trial = mapmill::Trial::new().named_outputs(["malformed"]);
    assert_eq!(trial.map(parse, ["ann\t7\t/home", "bob\t/home"])?, [(("ann".into(), 7), "/home".into())]);
    assert_eq!(trial.counters().user("visits", "malformed lines"), 1);
    Ok(())
}
