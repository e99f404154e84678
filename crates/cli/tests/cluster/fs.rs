//! `mapmill fs` prints, returns and leaves what `hadoop fs` does.

use crate::cluster::Cluster;

const COMMANDS: &[&str] = &[
    "-mkdir $H/a/b",
    "-mkdir -p $H/a/b/ \"$H/with space\"",
    "-put in $H/a",
    "-put in $H/a",
    "-put - $H/new/piped <in",
    "-touchz $H/a/_empty",
    "-cp $H/a $H/copy",
    "-mv $H/copy/in \"$H/with space\"",
    "-mv $H/absent $H/a",
    "-chmod -R go-r $H/copy",
    "-ls $H/a $H/absent",
    "-ls -R $H",
    "-du $H",
    "-count $H",
    "-cat \"$H/a/[^_b]*\"",
    "-stat '%n %b %F' $H/a/in",
    "-test -d $H/a/in",
    "-getmerge -nl $H/a/in $H/new merged && cat merged",
    "-rm $H/a",
    "-rm -R -f -skipTrash $H/a $H/absent",
    "-ls -R $H",
];

#[test]
#[ignore = "needs the test cluster"]
fn each_command_does_what_hadoops_does() {
    let [ours, theirs] = ["mapmill", "hadoop"].map(|program| {
        let cluster = Cluster::new();
        cluster.place.write("in", "one\ntwo\n");
        let run = |command: &&str| {
            let ended = cluster.shell(&format!("{program} fs {command}"));
            let is_time = |word: &&str| word.len() == 5 && word.as_bytes()[2] == b':';
            let stdout = String::from_utf8_lossy(&ended.0.stdout).replace(&cluster.directory, "$H");
            let stdout: Vec<_> = stdout.split(' ').filter(|word| !is_time(word)).collect();
            let causes = ["No such file or directory", "File exists", "Is a directory"];
            (command.to_string(), ended.0.status.code(), stdout.join(" "), causes.map(|it| ended.stderr().contains(it)))
        };
        COMMANDS.iter().map(run).collect::<Vec<_>>()
    });
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
}
