//! Several collectors, readers and users on one database.

use super::{counted, lines, released};
use crate::analysis::run;
use leafscore_tests::programs::{Background, Scratch, built, eventually, json_lines, skip, succeed};
use std::{
    fs,
    io::Write,
    os::unix::{
        fs::{MetadataExt, PermissionsExt},
        process::CommandExt,
    },
    process::Stdio,
};

fn on_a_pipe(scratch: &Scratch) -> Background {
    Background::start(scratch.leafscore(&["collect", "-d", "db"]).stdin(Stdio::piped()).stderr(Stdio::null()))
}

fn pour(collector: &mut Background, text: &str) {
    collector.0.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
}

#[test]
fn an_idle_pipe_commits_holds_no_lock_and_loses_nothing_at_sigterm() {
    let scratch = Scratch::default();
    let mut collector = on_a_pipe(&scratch);
    pour(&mut collector, &lines(0..500));
    eventually("it commits", || counted(&scratch) == 500);
    scratch.write("eve.json", lines(500..510));
    run(&scratch, "collect -d db eve.json");

    pour(&mut collector, &lines(510..1000));
    // `stop` would close the pipe, which ends the input by itself.
    let _pipe = collector.0.stdin.take();
    assert!(collector.stop("TERM"));
    assert_eq!(counted(&scratch), 1000);
    assert!(!scratch.path("db-wal").exists());
}

#[test]
fn an_import_that_never_pauses_lets_a_follower_in() {
    let scratch = Scratch::default();
    let mut importer = on_a_pipe(&scratch);
    let flood = lines(0..2000);
    pour(&mut importer, &flood);
    scratch.write("eve.json", lines(2000..2001));
    let _follower =
        Background::start(&mut scratch.leafscore(&["collect", "-d", "db", "--follow", "eve.json"]));
    std::thread::scope(|scope| {
        let watcher = scope.spawn(|| eventually("the follower has its turn", || counted(&scratch) == 2001));
        while !watcher.is_finished() {
            pour(&mut importer, &flood);
        }
    });
}

#[test]
fn a_second_user_reads_and_leaves_nothing_behind() {
    const NOBODY: u32 = 65_534;
    let scratch = Scratch::default();
    if scratch.path("").metadata().unwrap().uid() != 0 {
        return skip("a second user takes root").unwrap_or(());
    }
    // The second user may not reach the build folder. A file that this process wrote could be busy.
    succeed(scratch.command("cp").arg(built("leafscore")).arg("."));
    scratch.write("old.db", released::DATABASE);
    scratch.write("eve.json", lines(0..3));
    run(&scratch, "collect -d db eve.json");
    let check = |database: &str, connections: u64| {
        for mode in [0o755, 0o777] {
            fs::set_permissions(scratch.path(""), fs::Permissions::from_mode(mode)).unwrap();
            let mut reader = scratch.command(scratch.path("leafscore"));
            reader.args(["triage", database]).uid(NOBODY).gid(NOBODY);
            let rows = json_lines(&succeed(&mut reader).stdout);
            assert_eq!(rows.iter().filter_map(|row| row["connections"].as_u64()).sum::<u64>(), connections);
            assert!(
                fs::read_dir(scratch.path(""))
                    .unwrap()
                    .all(|file| file.unwrap().metadata().unwrap().uid() == 0)
            );
        }
    };
    check("old.db", 13);
    check("db", 3);
    let mut collector = on_a_pipe(&scratch);
    pour(&mut collector, &lines(3..5));
    eventually("it commits", || counted(&scratch) == 5);
    check("db", 5);
    collector.stop("KILL");
    check("db", 5);
}
