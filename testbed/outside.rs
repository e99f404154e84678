//! A user's own program, which scripts/test-install builds outside the checkout: IN OUT.

use mapmill::{Emitter, Job, Lines};

const WORD_COUNT: Job = Job::new("outside", |_| {
    Ok(mapmill::read(Lines)
        .map(|line, out: &mut Emitter<str, u64>| line.split_whitespace().try_for_each(|word| out.emit(word, 1)))
        .combine(|sum, count| *sum += count)
        .write_text())
});

fn main() -> mapmill::Result<()> {
    mapmill::init(&[WORD_COUNT])?;
    let paths: Vec<_> = std::env::args_os().skip(1).collect();
    println!("{}", WORD_COUNT.submission().input(&paths[0]).output(&paths[1]).run()?.id().application_name());
    Ok(())
}
