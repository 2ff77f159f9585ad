//! The benchmarks. `docs/speed.md` has their method and current figures.
//!
//! `cargo bench -p leafscore-tests` runs all that the installed peers allow. Names after `--`
//! choose some. `KEEP_CAPTURES=FOLDER` also writes the captures there, for a profiler.

mod algorithms;
mod commands;
mod floods;
mod logs;
mod measure;
mod probe;
mod sensors;
mod traffic;

const BENCHMARKS: &[(&str, fn())] = &[
    ("replay", sensors::replay),
    ("suricata", sensors::suricata_time),
    ("suricata-instructions", sensors::suricata_instructions),
    ("zeek", sensors::zeek_time),
    ("zeek-instructions", sensors::zeek_instructions),
    ("forest", algorithms::forest),
    ("latency", algorithms::latency),
    ("anomaly", algorithms::anomaly),
    ("commands", commands::commands),
    ("triage", commands::triage),
    ("probe", probe::probe),
    ("c", commands::c_library),
    ("logs", logs::score),
    ("hunt", logs::hunt),
    ("floods", floods::replay),
    ("endurance", floods::sensors),
];

fn main() {
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    // `cargo test --all-targets` runs this too, without `--bench`.
    if std::env::args().any(|argument| argument == "--bench") {
        for (name, benchmark) in
            BENCHMARKS.iter().filter(|entry| chosen.is_empty() || chosen.iter().any(|name| name == entry.0))
        {
            println!("\n{name}");
            benchmark();
        }
    }
}
