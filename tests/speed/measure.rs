//! What a program costs.

use leafscore_tests::{
    net::Capture,
    programs::{Scratch, succeed, text},
};
use std::{
    process::{Command, Stdio},
    time::Instant,
};
use wait4::Wait4;

#[derive(Clone, Copy)]
pub struct Cost {
    /// Seconds, user and system.
    pub cpu: f64,
    pub wall: f64,
}

/// Makes the command that reads the capture of a given name.
pub type Program<'a> = &'a dyn Fn(&str) -> Command;

/// Discards what it prints.
pub fn once(command: &mut Command) -> Cost {
    timed(command.stdout(Stdio::null()))
}

fn timed(command: &mut Command) -> Cost {
    let start = Instant::now();
    let mut child = command.stderr(Stdio::null()).spawn().expect("it starts");
    let usage = child.wait4().expect("it ends");
    assert!(usage.status.success(), "{command:?} failed");
    Cost { cpu: (usage.rusage.utime + usage.rusage.stime).as_secs_f64(), wall: start.elapsed().as_secs_f64() }
}

/// Each program's cost on `in.pcap`, less its cost on a capture of one packet. The programs take
/// turns, and the least of the rounds counts, since a shared machine only ever adds time. What they
/// print goes to a file, as a sensor's log does.
pub fn compare(scratch: &Scratch, rounds: usize, programs: &[Program<'_>]) -> Vec<Cost> {
    scratch.write("start-up.pcap", &Capture::default().frame(&[0; 60]).bytes);
    let mut least = vec![[Cost { cpu: f64::MAX, wall: f64::MAX }; 2]; programs.len()];
    for _ in 0..rounds {
        for (program, least) in programs.iter().zip(&mut least) {
            for (capture, least) in ["in.pcap", "start-up.pcap"].into_iter().zip(least) {
                ["eve.json", "output"].iter().for_each(|log| _ = std::fs::remove_file(scratch.path(log)));
                let output = std::fs::File::create(scratch.path("output")).expect("the folder is writable");
                let cost = timed(program(capture).stdout(output));
                *least = Cost { cpu: least.cpu.min(cost.cpu), wall: least.wall.min(cost.wall) };
            }
        }
    }
    least
        .iter()
        .map(|[work, start]| Cost { cpu: work.cpu - start.cpu, wall: work.wall - start.wall })
        .collect()
}

/// Likewise in instructions, as valgrind counts them. Unlike time, they can show a cost of 1%.
pub fn instructions(program: Program<'_>) -> f64 {
    let count = |capture| {
        let (command, mut valgrind) = (program(capture), Command::new("valgrind"));
        valgrind.args([
            "--tool=cachegrind",
            "--cache-sim=no",
            "--cachegrind-out-file=/dev/null",
            "--trace-children=yes",
        ]);
        valgrind.arg(command.get_program()).args(command.get_args());
        valgrind.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let report =
            text(&succeed(valgrind.current_dir(command.get_current_dir().expect("it has one"))).stderr);
        let total =
            report.rsplit_once("refs:").map(|parts| parts.1).and_then(|rest| rest.split_whitespace().next());
        total.and_then(|total| total.replace(',', "").parse::<f64>().ok()).expect("valgrind prints the total")
    };
    count("in.pcap") - count("start-up.pcap")
}

/// The most memory that a running process has held, in MiB.
pub fn peak_memory(process: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok());
    kib.unwrap_or(f64::NAN) / 1024.0
}
