//! `replay` and the plugins beside their peers.

use crate::{
    measure::{Program, compare, instructions},
    traffic::{bulk, handshakes, lay_out, mix},
};
use leafscore_tests::programs::{self, Scratch, on_path, root, shared};
use std::process::Command;

const CONNECTIONS: usize = 20_000;
const DISTINCT: usize = 8_000;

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
    let cases: [(&str, usize, &dyn Fn() -> _); 5] = [
        ("two fifths distinct", CONNECTIONS, &|| handshakes(CONNECTIONS, DISTINCT)),
        ("all distinct", CONNECTIONS, &|| handshakes(CONNECTIONS, CONNECTIONS)),
        ("a tenth the size", CONNECTIONS / 10, &|| handshakes(CONNECTIONS / 10, DISTINCT / 10)),
        ("ten times the size", 10 * CONNECTIONS, &|| handshakes(10 * CONNECTIONS, DISTINCT)),
        ("a mix of protocols", CONNECTIONS, &|| mix(CONNECTIONS)),
    ];
    for (name, count, capture) in cases {
        let scratch = lay_out(name, capture());
        let replay = |capture: &str, options: &[&str]| {
            with(scratch.leafscore(&["replay", "--format", "eve", capture]), options)
        };
        let mercury = |capture: &str, options: &[&str]| {
            with(with(scratch.command("mercury"), &["-r", capture, "-f", "/dev/null"]), options)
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
        let rounds = if count > CONNECTIONS { 3 } else { 9 };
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
            with(scratch.command("cat"), &[capture])
        }],
    );
    println!("  bulk, 400 MiB: replay takes {:.2}x the time of cat", costs[0].cpu / costs[1].cpu);
}

fn added(name: &str, costs: &[crate::measure::Cost], labels: &[&str]) {
    let shares = labels
        .iter()
        .zip(&costs[1..])
        .map(|(label, cost)| format!("{label} {:+.1}%", 100.0 * (cost.cpu / costs[0].cpu - 1.0)));
    println!("  {name}: stock {:.2} s; {}", costs[0].cpu, shares.collect::<Vec<_>>().join("; "));
}

pub fn suricata_plugin() {
    let read = |path| std::fs::read_to_string(path).expect("the rules are there");
    let (ours, theirs) =
        (read(root().join("rules/leafscore.rules")), shared("lists/et-open-certificate.rules").map(read));
    for (name, capture) in [
        ("handshakes", handshakes(2 * CONNECTIONS, 2 * DISTINCT)),
        ("a mix of protocols", mix(2 * CONNECTIONS)),
    ] {
        let scratch = lay_out(name, capture);
        let (stock, plugin) =
            (|c: &str| suricata(&scratch, c, false, ""), |c: &str| suricata(&scratch, c, true, &ours));
        let rule_set =
            |capture: &str| suricata(&scratch, capture, false, theirs.as_deref().unwrap_or_default());
        let programs: [Program<'_>; 3] = [&stock, &plugin, &rule_set];
        added(
            name,
            &compare(&scratch, 7, &programs[..2 + usize::from(theirs.is_some())]),
            &["the plugin and its rules", "ET's certificate rules"],
        );
    }
}

/// `JA3_SCRIPTS` names the `zeek` folder of salesforce/ja3.
pub fn zeek_plugin() {
    let Some(_) = programs::zeek_plugin() else { return };
    let ja3 = std::env::var("JA3_SCRIPTS").ok();
    for (name, capture) in [("handshakes", handshakes(CONNECTIONS / 4, DISTINCT / 4)), ("bulk", bulk(400))] {
        let scratch = lay_out(name, capture);
        let zeek = |capture: &str, scripts: &[&str]| {
            with(with(scratch.command("zeek"), &["-C", "-r", capture]), scripts)
        };
        let stock = |capture: &str| zeek(capture, &[]);
        let plugin = |capture: &str| {
            with(
                scratch.zeek().expect("it was found"),
                &["-C", "-r", capture, &root().join("scripts").to_string_lossy()],
            )
        };
        let script_ja3 =
            |capture: &str| zeek(capture, &[&format!("{}/ja3.zeek", ja3.as_deref().unwrap_or_default())]);
        let programs: [Program<'_>; 3] = [&stock, &plugin, &script_ja3];
        added(
            name,
            &compare(&scratch, 9, &programs[..2 + usize::from(ja3.is_some())]),
            &["the plugin and its scripts", "script JA3"],
        );
        let counts: Vec<f64> =
            programs[..2 + usize::from(ja3.is_some())].iter().map(|&program| instructions(program)).collect();
        let shares: Vec<f64> = counts[1..].iter().map(|count| 100.0 * (count / counts[0] - 1.0)).collect();
        println!("    in instructions: {shares:+.2?}%");
    }
}
