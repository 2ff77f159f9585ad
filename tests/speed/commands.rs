//! Every other command, and each entry point of the C library, on a small and a large input.

use crate::{
    measure::{once, peak_memory},
    traffic,
};
use leafscore_tests::{
    certificates::{benign, mint, pem},
    programs::{Scratch, built, root, shared, succeed, text},
};
use std::{io::Write, process::Stdio, time::Instant};

pub fn commands() {
    let scratch = Scratch::default();
    let seconds = |rounds: usize, line: &str| {
        let run = |_| {
            _ = std::fs::remove_file(scratch.path("db"));
            once(scratch.leafscore(&[]).args(line.split(' '))).wall
        };
        (0..rounds).map(run).fold(f64::MAX, f64::min)
    };
    scratch.write("one.pem", pem(&benign()));
    println!("  score, one certificate: {:.1} ms", 1e3 * seconds(50, "score one.pem"));

    let sizes = [1000, 10_000, 100_000];
    for size in sizes {
        scratch.write(
            &format!("{size}.pem"),
            (0..size).map(|number| pem(&traffic::leaf(number))).collect::<String>(),
        );
    }
    println!("  seconds for {sizes:?} certificates:");
    for line in [
        "score",
        "score --format csv",
        "triage",
        "triage --report page.html",
        "collect -d db",
        "explain --certificate HASH",
        "hunt",
        "hunt --method half-space-trees",
        "hunt --method one-class-svm",
        "hunt --method local-outlier-factor",
        "cluster",
        "similar --to one.pem",
        "adapt -o model --benign",
    ] {
        let hash = leafscore_input::labels::hashes(&traffic::leaf(0));
        let times = sizes.map(|size| seconds(1, &format!("{} {size}.pem", line.replace("HASH", &hash[0]))));
        println!("    {line:36} {times:.2?}");
    }
    if let Some(corpus) = shared("corpus") {
        println!("  train: {:.1} s", once(scratch.leafscore(&["train", "-o", "model"]).arg(corpus)).wall);
    }
}

/// Rows of ssl.log, piped in so that they need no disk. Ten times the rows should take no more memory.
pub fn triage() {
    const BLOCK: usize = 250_000;
    let row = |number: usize| {
        // Each of 2,000 clients has 25 of the 20,000 servers.
        let (client, server) = (number % 2000, (number % 2000 * 10 + number / 2000 % 25 * 797) % 20_000);
        format!(
            "{}.000000\tC{number}\t10.0.{}.{}\t{}\t198.18.{}.{}\t443\tTLSv13\tsite{server}.example.com\tF\tT\t(empty)\n",
            1_780_315_200 + number / 10,
            client / 250,
            client % 250,
            1024 + number % 60_000,
            server / 250,
            server % 250,
        )
    };
    let header = "#separator \\x09\n#path\tssl\n#fields\tts\tuid\tid.orig_h\tid.orig_p\tid.resp_h\tid.resp_p\tversion\t\
        server_name\tresumed\testablished\tcert_chain_fps\n";
    let block: String = (0..BLOCK).map(row).collect();
    for rows in [1_000_000, 10_000_000] {
        let (scratch, start) = (Scratch::default(), Instant::now());
        let mut command = scratch.leafscore(&["triage"]);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("it starts");
        let mut pipe = child.stdin.take().expect("it is piped");
        let mut texts = [header].into_iter().chain(std::iter::repeat_n(&*block, rows / BLOCK));
        texts.try_for_each(|text| pipe.write_all(text.as_bytes())).expect("it reads on");
        let memory = peak_memory(child.id());
        drop(pipe);
        assert!(child.wait().expect("it ends").success());
        println!(
            "  {rows} rows, 20000 servers, 2000 clients: {:.1} s, {memory:.0} MiB",
            start.elapsed().as_secs_f64()
        );
    }
}

pub fn c_library() {
    let scratch = Scratch::default();
    let mut compile = scratch.command("cc");
    compile
        .args(["-O2", "-o", "timing", "-I"])
        .args(["ffi/include", "tests/c/timing.c"].map(|path| root().join(path)));
    succeed(compile.arg(built("libleafscore.a")).arg("-lm"));

    let names: Vec<String> = (0..2000).map(|number| format!("site{number}.example.com")).collect();
    let large =
        mint(&format!("library = 'go'\nsubject = 'CN=example.com'\nextensions = 'SAN={}'", names.join("+")));
    for leaf in [traffic::leaf(0), large] {
        let turns = traffic::handshake(0, &leaf);
        for (name, bytes) in [("hello", &turns[0].1), ("flight", &turns[1].1), ("leaf", &leaf)] {
            scratch.write(name, bytes);
        }
        let times = text(&succeed(&mut scratch.command(scratch.path("timing"))).stdout);
        println!("  µs a call, with a leaf of {} bytes: {times}", leaf.len());
    }
}
