//! Works out PageRank, with a job for each step, until the ranks stop changing.
//!
//! Typed records carry the graph from job to job, and each job's are removed once the next has run. What a step needs
//! to know of the whole graph, it gets from the counters of the step before.

use std::cmp::Reverse;

use anyhow::{Context, ensure};
use mapmill::{Emitter, Job, Lines, Result, Typed};
use serde::{Deserialize, Serialize};

use super::{Paths, Runner};

const DAMPING: f64 = 0.85;
const MOST_STEPS: u32 = 200;
/// Counters are whole numbers, so they count ranks in units of this.
const GRAIN: f64 = 1e-9;

#[derive(clap::Args)]
pub struct Arguments {
    /// Stop when a step changes the ranks, which add up to 1, by less than this in all
    #[arg(long, default_value_t = 1e-6)]
    tolerance: f64,
    #[command(flatten)]
    paths: Paths,
}

/// Here the mean rank is 1.
#[derive(Clone, Serialize, Deserialize)]
struct Page {
    rank: f64,
    links: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Message {
    Itself(Page),
    Share(f64),
}

fn emit_page(name: &str, page: &Page, out: &mut Emitter<str, Page>) -> Result<()> {
    if page.links.is_empty() {
        out.count("pagerank", "rank of dead ends", (page.rank / GRAIN).round() as i64);
    }
    out.emit(name, page)
}

pub const BUILD: Job = Job::new("pagerank-build", |_| {
    Ok(mapmill::read(Lines)
        .map(|line, out: &mut Emitter<str, Option<String>>| {
            let mut words = line.split_whitespace();
            let Some(from) = words.next().filter(|word| !word.starts_with('#')) else { return Ok(()) };
            let to = words.next().with_context(|| format!("`{line}` is not two pages"))?;
            out.emit(from, Some(to))?;
            // A page that links to nothing must have a record too.
            out.emit(to, None::<&str>)
        })
        .reduce(|name, links, out| {
            out.count("pagerank", "pages", 1);
            emit_page(name, &Page { rank: 1.0, links: links.flatten().collect() }, out)
        })
        .write_typed())
});

pub const ITERATE: Job = Job::new("pagerank-step", |job| {
    // The rank of dead ends goes to all pages alike.
    let base = 1.0 - DAMPING + DAMPING * job.parameter::<f64>("share of dead ends")?;
    Ok(mapmill::read(Typed::<str, Page>::new())
        .map(|(name, page), out: &mut Emitter<str, Message>| {
            let share = Message::Share(page.rank / page.links.len() as f64);
            page.links.iter().try_for_each(|link| out.emit(link, &share))?;
            out.emit(name, &Message::Itself(page.clone()))
        })
        .reduce(move |name, messages, out| {
            let (mut before, mut rank) = (Page { rank: 0.0, links: Vec::new() }, base);
            for message in messages {
                match message {
                    Message::Itself(page) => before = page,
                    Message::Share(share) => rank += DAMPING * share,
                }
            }
            out.count("pagerank", "change", ((rank - before.rank).abs() / GRAIN) as i64);
            emit_page(name, &Page { rank, ..before }, out)
        })
        .write_typed())
});

pub const RANK: Job = Job::new("pagerank-rank", |job| {
    let pages: f64 = job.parameter("pages")?;
    Ok(mapmill::read(Typed::<str, Page>::new())
        .map(move |(name, page), out: &mut Emitter<Reverse<f64>, str>| out.emit(Reverse(page.rank / pages), name))
        .total_order()
        .reduce(|Reverse(rank), names, out: &mut Emitter<str, f64>| names.try_for_each(|name| out.emit(name, rank)))
        .write_text())
});

pub fn run(Arguments { tolerance, paths }: Arguments, runner: &Runner) -> Result<()> {
    let rank = runner.submission(RANK).output(paths.output).check_output()?;
    let mut graph = runner.run(runner.submission(BUILD).inputs(&paths.inputs).header(false))?;
    let pages = graph.counters().user("pagerank", "pages").max(1) as f64;
    let share =
        |graph: &mapmill::FinishedJob, counter| graph.counters().user("pagerank", counter) as f64 * GRAIN / pages;
    for step in 1.. {
        let dead_ends = share(&graph, "rank of dead ends");
        graph = runner.run(runner.submission(ITERATE).input_from(&graph).parameter("share of dead ends", dead_ends))?;
        if share(&graph, "change") < tolerance {
            break;
        }
        ensure!(step < MOST_STEPS, "the ranks have not converged after {MOST_STEPS} steps");
    }
    runner.run(rank.input_from(&graph).parameter("pages", pages)).map(drop)
}
