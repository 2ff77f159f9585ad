//! libleafscore from C, under valgrind.

use leafscore_tests::{
    certificates::malicious,
    programs::{Scratch, built, root, succeed, text},
    tls,
};
use std::{fs::File, os::unix::fs::symlink, process::Command};

/// Compiles against an installed layout, with the flags that pkg-config gives.
fn compile(scratch: &Scratch, source: &str, library: &str) -> Command {
    scratch.write("lib/pkgconfig/leafscore.pc", include_str!("../../ffi/leafscore.pc"));
    scratch.write("include/leafscore.h", include_str!("../../ffi/include/leafscore.h"));
    symlink(built(library), scratch.path("lib").join(library)).unwrap();
    let mut pkg_config = scratch.command("pkg-config");
    pkg_config.env("PKG_CONFIG_PATH", scratch.path("lib/pkgconfig"));
    let flags = text(
        &succeed(pkg_config.args([
            "--cflags",
            "--libs",
            "--static",
            concat!("leafscore = ", env!("CARGO_PKG_VERSION")),
        ]))
        .stdout,
    );
    let warnings = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-o", "program"];
    succeed(scratch.command("cc").args(warnings).arg(root().join(source)).args(flags.split_whitespace()));

    let mut command = scratch.command("valgrind");
    command.args(["-q", "--error-exitcode=9", "--leak-check=full", "--show-leak-kinds=definite,indirect"]);
    command.args(["--errors-for-leak-kinds=definite,indirect", "./program"]).env("LD_LIBRARY_PATH", "lib");
    command
}

#[test]
fn the_example_of_the_docs_runs() {
    let scratch = Scratch::default();
    let leaf = File::open(scratch.write("leaf", malicious())).unwrap();
    let output =
        text(&succeed(compile(&scratch, "ffi/examples/score.c", "libleafscore.a").stdin(leaf)).stdout);
    assert!(output.starts_with("score 100\n- words that an attack tool writes\n"), "{output}");
}

#[test]
fn every_function_works_from_threads_refuses_null_and_survives_a_panic() {
    let (scratch, turns) = (Scratch::default(), tls::showing(Some("a.example"), &malicious()));
    for (name, bytes) in [
        ("hello", &turns[0].1),
        ("flight", &turns[1].1),
        ("resumption", &tls::resumed(None)[1].1),
        ("leaf", &malicious()),
        ("fatal-hello", &tls::Hello::new(Some("panic.example")).record()),
    ] {
        scratch.write(name, bytes);
    }
    let mut program = compile(&scratch, "tests/c/abi.c", "libleafscore.so");
    program.env("LEAFSCORE_TEST_FAULT", "panic").env("RUST_BACKTRACE", "0");
    assert_eq!(text(&succeed(&mut program).stdout), "1 panic\nall good\n");
}

#[test]
fn only_our_symbols_are_exported() {
    for (library, prefix) in
        [("libleafscore.so", "leafscore_"), ("libleafscore_suricata.so", "SCPluginRegister")]
    {
        let symbols = text(
            &succeed(
                Command::new("nm")
                    .args(["-D", "--defined-only", "--format=just-symbols"])
                    .arg(built(library)),
            )
            .stdout,
        );
        assert!(!symbols.is_empty() && symbols.lines().all(|symbol| symbol.starts_with(prefix)), "{symbols}");
    }
}
