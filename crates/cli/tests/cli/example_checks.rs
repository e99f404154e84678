//! Each example beside an answer that is worked out in another way. The cluster's tests run these too.

use std::collections::BTreeMap;

use crate::place::{Ended, Place};

/// Runs a script in which `mapmill` is the binary, and `$H` an empty directory where its jobs read and write.
pub struct Bench<'a>(pub &'a Place, pub &'a (dyn Fn(&str) -> Ended + Sync));

pub const CHECKS: [fn(&Bench<'_>); 6] = [words, secondary_sort, joins, top_and_pi, page_rank, tera];

impl Bench<'_> {
    fn shell(&self, script: &str) -> String {
        (self.1)(&format!("export LC_ALL=C TAB='\t'; {script}")).succeeds()
    }

    fn put(&self, name: &str, text: &str) {
        self.0.write(name, text);
        self.shell(&format!("mapmill fs -put {name} $H/{name}"));
    }

    /// `OUT` in the arguments stands for a new directory. Gives its parts.
    fn run(&self, name: &str, arguments: &str) -> String {
        let arguments = arguments.replace("OUT", &format!("$H/{name}.out"));
        self.shell(&format!("mapmill example {name} {arguments}; mapmill fs -cat $H/{name}.out/part-*"))
    }
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort();
    assert!(!lines.is_empty());
    lines
}

/// Lines of so many numbers, each below its limit.
fn table(seed: u64, rows: usize, limits: &[u32]) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..rows)
        .map(|_| Vec::from_iter(limits.iter().map(|&limit| random.u32(..limit).to_string())).join("\t") + "\n")
        .collect()
}

fn words(bench: &Bench<'_>) {
    let licence = include_str!("../../../../LICENSE");
    bench.put("first", &licence[..5000]);
    bench.put("second", &licence[5000..]);
    let counted = bench.shell(
        "grep -oE '[Ll]i[a-z]+' first | sort | uniq -c | sort -k1,1nr -k2,2 | awk -v OFS='\t' '{ print $1, $2 }'",
    );
    assert_eq!(bench.run("grep", "$H/first OUT '[Ll]i[a-z]+' --reducers 3"), counted);
    let index = r#"awk '{ for (i = 1; i <= NF; i++) if (!seen[$i, FILENAME]++) files[$i] = files[$i] "\t" FILENAME } END { for (word in files) print word files[word] }'"#;
    let found = bench.run("inverted-index", "$H/first $H/second OUT --reducers 2");
    let directory = found.split(['\t', '\n']).find_map(|path| path.strip_suffix("/first")).unwrap();
    let names = found.replace(&format!("\t{directory}/"), "\t");
    assert_eq!(sorted(&names), sorted(&bench.shell(&format!("{index} first second"))));
}

fn secondary_sort(bench: &Bench<'_>) {
    bench.put("visits", &(table(1, 3000, &[40, 200, 1000]) + "no time\n"));
    let gather = r#"awk '{ pages[$1] = pages[$1] "\t" $3 } END { for (user in pages) print user pages[user] }'"#;
    let expected = bench.shell(&format!("grep -v time visits | sort -s -k2,2n | {gather}"));
    bench.run("secondary-sort", "$H/visits OUT --reducers 3 --compress gz");
    assert_eq!(sorted(&bench.shell("mapmill fs -text $H/secondary-sort.out/part-*")), sorted(&expected));
    assert_eq!(bench.shell("mapmill fs -text $H/secondary-sort.out/malformed/*.gz"), "no time\n");
}

fn joins(bench: &Bench<'_>) {
    bench.put("left", &table(2, 300, &[400, 1000]));
    bench.put("right", &table(3, 2000, &[500, 1000, 1000]));
    let expected = bench.shell("sort -k1,1 left >left.sorted; sort -k1,1 right | join -t \"$TAB\" left.sorted -");
    assert_eq!(sorted(&bench.run("join", "$H/left $H/right OUT --reducers 2")), sorted(&expected));
    // As a spreadsheet saves it.
    bench.0.write("small", format!("\u{feff}{}", bench.0.read("left").replace('\n', "\r\n")));
    assert_eq!(sorted(&bench.run("map-join", "small $H/right OUT")), sorted(&expected));
}

fn top_and_pi(bench: &Bench<'_>) {
    bench.put("scores", &table(4, 5000, &[50, 300]));
    let split = "-Dmapreduce.input.fileinputformat.split.maxsize=9000";
    assert_eq!(
        bench.run("top", &format!("-k 40 $H/scores OUT {split}")),
        bench.shell("sort -k2,2nr -k1,1 scores | head -n 40")
    );
    let pi: f64 = bench.shell("mapmill example pi 3 100000").trim().parse().unwrap();
    assert!((pi - std::f64::consts::PI).abs() < 1e-3, "{pi}");
}

fn page_rank(bench: &Bench<'_>) {
    // Pages from 20 up link to nothing.
    let links = table(5, 200, &[20, 25]);
    bench.put("links", &links);
    let links = Vec::from_iter(links.lines().map(|line| line.split_once('\t').unwrap()));
    let mut ranks = BTreeMap::from_iter(links.iter().flat_map(|&(from, to)| [(from, 1.0 / 25.0), (to, 1.0 / 25.0)]));
    let degree = |page| links.iter().filter(|link| link.0 == page).count() as f64;
    for _ in 0..100 {
        let lost: f64 = ranks.iter().filter(|(page, _)| degree(**page) == 0.0).map(|(_, rank)| rank).sum();
        let received =
            |page| links.iter().filter(|link| link.1 == page).map(|link| ranks[link.0] / degree(link.0)).sum::<f64>();
        ranks = ranks.keys().map(|&page| (page, (0.15 + 0.85 * lost) / 25.0 + 0.85 * received(page))).collect();
    }
    let found = bench.run("pagerank", "$H/links OUT --tolerance 1e-3");
    let found = Vec::from_iter(
        found
            .lines()
            .map(|line| line.split_once('\t').map(|(page, rank)| (page, rank.parse::<f64>().unwrap())).unwrap()),
    );
    assert!(found.len() == 25 && found.is_sorted_by(|left, right| left.1 >= right.1));
    assert!(found.iter().map(|(page, rank)| (rank - ranks[page]).abs()).sum::<f64>() < 1e-3, "{found:?}");
}

fn tera(bench: &Bench<'_>) {
    bench.shell(
        "mapmill example teragen 1000 $H/tera --maps 3; mapmill example terasort $H/tera $H/terasorted --reducers 2",
    );
    let records = |name: &str| bench.shell(&format!("mapmill fs -cat $H/{name}/part-* | od -An -v -tx1 -w100"));
    assert!(records("terasorted").lines().eq(sorted(&records("tera"))));
    // As Hadoop's TeraValidate gives it for its TeraGen's 1,000 records.
    assert_eq!(bench.run("teravalidate", "$H/terasorted OUT"), "checksum\t1f9ffe645ec\n");
    (bench.1)("mapmill example teravalidate $H/tera $H/report").fails_with("not in order");
}
