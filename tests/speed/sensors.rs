//! `replay` and the plugins beside their peers.

use crate::{
    measure::{Program, compare, instructions},
    traffic::{bulk, handshakes, lay_out, mix, tls13},
};
use leafscore_tests::{
    net::Capture,
    programs::{self, Scratch, on_path, root, shared},
};
use std::process::Command;

const CONNECTIONS: usize = 20_000;
const DISTINCT: usize = 8_000;
/// A control: it costs next to nothing, and so shows the noise.
const IDLE_RULE: &str =
    "alert tls any any -> any any (flow:established,to_client; tls.cert_subject; content:\"never\"; sid:1;)";

type Traffic<'a> = &'a dyn Fn() -> Capture;

fn with(mut command: Command, arguments: &[&str]) -> Command {
    command.args(arguments);
    command
}

/// Suricata on one thread, with JA3, JA4 and extended `tls` events.
fn suricata(scratch: &Scratch, capture: &str, has_plugin: bool, rules: &str) -> Command {
    let command = scratch.suricata(rules, "");
    let yaml = programs::text(&scratch.read("suricata.yaml"));
    scratch.write("suricata.yaml", if has_plugin { yaml } else { yaml.replace("\nplugins:", "\n#") });
    with(command, &["--runmode", "single", "-r", capture])
}

pub fn replay() {
    let cases: [(&str, usize, &dyn Fn() -> _); 6] = [
        ("two fifths distinct", CONNECTIONS, &|| handshakes(CONNECTIONS, DISTINCT)),
        ("all distinct", CONNECTIONS, &|| handshakes(CONNECTIONS, CONNECTIONS)),
        ("a tenth the size", CONNECTIONS / 10, &|| handshakes(CONNECTIONS / 10, DISTINCT / 10)),
        ("ten times the size", 10 * CONNECTIONS, &|| handshakes(10 * CONNECTIONS, DISTINCT)),
        ("TLS 1.3", CONNECTIONS, &|| tls13(CONNECTIONS)),
        ("a mix of protocols", CONNECTIONS, &|| mix(CONNECTIONS)),
    ];
    for (name, count, capture) in cases {
        let scratch = lay_out(name, capture());
        let replay = |capture: &str, options: &[&str]| {
            with(scratch.leafscore(&["replay", "--format", "eve", capture]), options)
        };
        let mercury = |capture: &str, options: &[&str]| {
            with(with(scratch.command("mercury"), &["-r", capture, "-f", "output"]), options)
        };
        let mut programs: Vec<(&str, Program<'_>)> = Vec::new();
        let (default, one, two) = (
            |c: &str| replay(c, &[]),
            |c: &str| replay(c, &["--threads", "1"]),
            |c: &str| replay(c, &["--threads", "2"]),
        );
        let (stock, parsed, lean) = (
            |c: &str| suricata(&scratch, c, false, ""),
            |c: &str| mercury(c, &["--certs-json"]),
            |c: &str| mercury(c, &[]),
        );
        programs.extend([
            ("replay", &default as Program<'_>),
            ("replay, one thread", &one),
            ("replay, two threads", &two),
            ("Suricata", &stock),
        ]);
        if on_path("mercury") {
            programs.extend([
                ("mercury, certificates parsed", &parsed as Program<'_>),
                ("mercury, leanest", &lean),
            ]);
        }
        let rounds = if count > CONNECTIONS { 1 } else { 3 };
        let costs = compare(&scratch, rounds, &programs.iter().map(|program| program.1).collect::<Vec<_>>());
        println!(
            "  {name}: {count} connections; two threads are {:.2}x as fast as one",
            costs[1].wall / costs[2].wall
        );
        for ((program, _), cost) in programs.iter().zip(&costs) {
            let [default, one] = [0, 1].map(|ours| cost.cpu / costs[ours].cpu);
            println!(
                "    {program:30} {:6.1} µs  {default:5.2}x replay  {one:5.2}x one thread",
                1e6 * cost.cpu / count as f64
            );
        }
    }
    let scratch = lay_out("bulk", bulk(200));
    let costs = compare(
        &scratch,
        5,
        &[&|capture| scratch.leafscore(&["replay", capture]), &|capture| {
            with(scratch.command("cksum"), &[capture])
        }],
    );
    println!("  bulk, 400 MiB: replay takes {:.2}x the time of cksum", costs[0].cpu / costs[1].cpu);
}

/// Prints what each of the other programs adds to the first.
fn print_added(name: &str, unit: &str, costs: &[f64], labels: &[&str]) {
    let share = |(label, cost): (&&str, &f64)| format!("{label} {:+.1}%", 100.0 * (cost / costs[0] - 1.0));
    let shares = Vec::from_iter(labels.iter().zip(&costs[1..]).map(share));
    println!("  {name}: stock {:.2} {unit}; {}", costs[0], shares.join("; "));
}

/// In CPU time, or with `rounds` of zero in instructions.
fn added(name: &str, scratch: &Scratch, rounds: usize, programs: &[Program<'_>], labels: &[&str]) {
    if rounds == 0 {
        scratch.write("start-up.pcap", &Capture::default().frame(&[0; 60]).bytes);
        let counts = Vec::from_iter(programs.iter().map(|&program| instructions(program) / 1e6));
        print_added(name, "million instructions", &counts, labels);
    } else {
        let times = Vec::from_iter(compare(scratch, rounds, programs).iter().map(|cost| cost.cpu));
        print_added(name, "s", &times, labels);
    }
}

pub fn suricata_time() {
    suricata_plugin(CONNECTIONS, 5);
}

pub fn suricata_instructions() {
    suricata_plugin(CONNECTIONS / 10, 0);
}

/// The plugin turns JA3 on. A sensor that has it on already pays less, so both are measured.
fn suricata_plugin(count: usize, rounds: usize) {
    let read = |path| std::fs::read_to_string(path).expect("the rules are there");
    let (ours, theirs) =
        (read(root().join("rules/leafscore.rules")), shared("lists/et-open-certificate.rules").map(read));
    let on_demand =
        ["ja3", "ja4"].map(|kind| format!("--set=app-layer.protocols.tls.{kind}-fingerprints=auto"));
    let on_demand = on_demand.each_ref().map(String::as_str);
    let cases: [(&str, Traffic<'_>, &[&str]); 5] = [
        ("TLS 1.2", &|| handshakes(count, 2 * count / 5), &[]),
        ("TLS 1.3", &|| tls13(count), &[]),
        ("a mix of protocols", &|| mix(count), &[]),
        ("the mix, with JA3 off until the plugin asks", &|| mix(count), &on_demand),
        ("bulk", &|| bulk(count / 200), &[]),
    ];
    for (name, capture, options) in cases {
        let scratch = lay_out(name, capture());
        let run = |capture: &str, has_plugin, rules: &str| {
            with(suricata(&scratch, capture, has_plugin, rules), options)
        };
        let programs: [Program<'_>; 4] = [
            &|capture| run(capture, false, ""),
            &|capture| run(capture, true, &ours),
            &|capture| run(capture, false, IDLE_RULE),
            &|capture| run(capture, false, theirs.as_deref().unwrap_or_default()),
        ];
        // Loading ET's rules takes long under valgrind.
        let is_compared = name == "TLS 1.2" || rounds > 0 && options.is_empty() && name != "bulk";
        let programs = &programs[..3 + usize::from(theirs.is_some() && is_compared)];
        added(
            name,
            &scratch,
            rounds,
            programs,
            &["the plugin and its rules", "one idle rule", "ET's certificate rules"],
        );
    }
}

pub fn zeek_time() {
    zeek_plugin(CONNECTIONS / 4, 7);
}

pub fn zeek_instructions() {
    zeek_plugin(CONNECTIONS / 40, 0);
}

/// `JA3_SCRIPTS` names the `zeek` folder of salesforce/ja3.
fn zeek_plugin(count: usize, rounds: usize) {
    let Some(_) = programs::zeek_plugin() else { return };
    let ja3 = std::env::var("JA3_SCRIPTS").ok();
    let cases = [
        ("TLS 1.2", handshakes(count, 2 * count / 5)),
        ("TLS 1.3", tls13(count)),
        ("bulk", bulk(count / 50)),
    ];
    // Under valgrind, Zeek takes long to start, and the last case has nothing to show.
    for (name, capture) in cases.into_iter().take(if rounds == 0 { 2 } else { 3 }) {
        let scratch = lay_out(name, capture);
        let zeek = |capture: &str| with(scratch.command("zeek"), &["-C", "-r", capture]);
        let scripts = root().join("scripts");
        let programs: [Program<'_>; 3] = [
            &zeek,
            &|capture| {
                with(
                    scratch.zeek().expect("it was found"),
                    &["-C", "-r", capture, &scripts.to_string_lossy()],
                )
            },
            &|capture| with(zeek(capture), &[&format!("{}/ja3.zeek", ja3.as_deref().unwrap_or_default())]),
        ];
        let programs = &programs[..2 + usize::from(ja3.is_some())];
        added(name, &scratch, rounds, programs, &["the plugin and its scripts", "script JA3"]);
    }
}
