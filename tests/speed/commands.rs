//! Every other command, and each entry point of the C library, on a small and a large input.

use crate::{measure::once, traffic};
use leafscore_tests::{
    certificates::{benign, mint, pem},
    programs::{Scratch, built, root, shared, succeed, text},
};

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
        "score --report page.html",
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
        let hash = leafscore_records::labels::hashes(&traffic::leaf(0));
        let times = sizes.map(|size| seconds(1, &format!("{} {size}.pem", line.replace("HASH", &hash[0]))));
        println!("    {line:36} {times:.2?}");
    }
    if let Some(corpus) = shared("corpus") {
        println!("  train: {:.1} s", once(scratch.leafscore(&["train", "-o", "model"]).arg(corpus)).wall);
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
