use super::findings::{Findings, attempt, installed, last_errors};
use std::{fs, path::Path, process::Command};

/// Each key replaces the site's own. The run must write to none of the sensor's logs, datasets or
/// sockets, must stay the user who owns the scratch folder, and must print the plugin's notices.
const CONFINEMENT: &str = "%YAML 1.1
---
run-as:
unix-command: {enabled: no}
datasets: {rules: {allow-write: no}}
engine: {init-failure-fatal: no}
logging: {default-log-level: notice, outputs: [console: {enabled: yes}]}
";

pub fn check(program: &Path, configuration: Option<&Path>, scratch: &Path, findings: &mut Findings) {
    let (runs, printed) = attempt(Command::new(program).arg("-V"));
    let version = printed
        .split_whitespace()
        .skip_while(|word| *word != "version")
        .nth(1)
        .unwrap_or("of unknown version");
    if !runs {
        return findings.bad("Suricata does not run", &printed);
    } else if !version.starts_with("8.") {
        let fix = "Upgrade it, or run this beside it:\n  leafscore live -i INTERFACE >> leafscore.json";
        return findings.bad(&format!("this is Suricata {version}, and the plugin needs 8.0"), fix);
    }
    findings.good(&format!("Suricata {version}"));

    let suricata = || {
        let mut command = Command::new(program);
        command.args(configuration.iter().flat_map(|path| [Path::new("-c"), path]));
        command
    };
    let confinement = scratch.join("confinement.yaml");
    if let Err(error) = fs::write(&confinement, CONFINEMENT) {
        return findings.bad("cannot write a temporary file", &error.to_string());
    }
    let mut replay = suricata();
    replay.arg("-r").arg(scratch.join("sample.pcap")).arg("-l").arg(scratch).args(["--runmode", "single"]);
    replay.arg("--include").arg(confinement);
    for variable in ["SC_LOG_LEVEL", "SC_LOG_FORMAT", "SC_LOG_OP_FILTER", "SC_LOG_OP_IFACE"] {
        replay.env_remove(variable);
    }
    let state = format!("leafscore.state={}", scratch.join("state").display());
    let mut overrides = vec![state, "detect.sgh-mpm-caching=no".into()];
    overrides.extend(attempt(suricata().arg("--dump-config")).1.lines().filter_map(confine_output));
    let (succeeds, printed) = attempt(replay.args(overrides.iter().flat_map(|setting| ["--set", setting])));
    if !succeeds {
        return findings.bad(
            "Suricata fails on the sample capture; it may need root, or --suricata-config",
            &last_errors(&printed),
        );
    }
    if !printed.contains("leafscore: the model is") {
        let plugin = installed("lib/leafscore/libleafscore_suricata.so", "libleafscore_suricata.so");
        return findings.bad(
            "Suricata does not load the plugin",
            &format!("Add to suricata.yaml:\n  plugins:\n    - {plugin}"),
        );
    }
    findings.good("Suricata loads the plugin");
    let complaints = ["E: ", "Error: ", "W: ", "Warning: "];
    for line in printed.lines() {
        let complaint =
            complaints.iter().find_map(|level| line.strip_prefix(level)?.strip_prefix("leafscore: "));
        complaint.inspect(|complaint| findings.bad(complaint, ""));
    }
    let is_duplicate =
        |line: &str| line.contains("Duplicate signature") || line.contains("with newer revision");
    if printed.lines().any(|line| is_duplicate(line) && line.contains("leafscore.")) {
        findings.bad(
            "leafscore's rules are loaded twice",
            "List each file once: under rule-files in suricata.yaml, or under local in update.yaml.",
        );
    }

    let eve = fs::read_to_string(scratch.join("eve.json")).unwrap_or_default();
    let has = |kind: &str| {
        eve.lines().any(|line| {
            line.contains(&format!("\"event_type\":\"{kind}\"")) && line.contains("\"verdict\":\"malicious\"")
        })
    };
    if has("tls") {
        findings.good("EVE's tls records carry the verdict");
    } else {
        findings.bad(
            "EVE has no tls record with a verdict",
            "Under eve-log's types in suricata.yaml, add:\n  - tls",
        );
    }
    if has("alert") {
        findings.good("a malicious certificate raises an alert");
    } else {
        let rules = installed("share/leafscore/rules/leafscore.rules", "../../rules/leafscore.rules");
        findings.bad(
            "a malicious certificate raises no alert",
            &format!("Add this under local in update.yaml and run suricata-update, or else under rule-files in suricata.yaml:\n  - {rules}"),
        );
    }
}

/// For a line of `--dump-config` that sends output somewhere, a setting that keeps it here.
fn confine_output(line: &str) -> Option<String> {
    let (key, kind) = line.split_once(" = ")?;
    match key.split('.').collect::<Vec<_>>()[..] {
        ["outputs", _] if kind == "eve-log" => None,
        ["outputs", _] => Some(format!("{key}.{kind}.enabled=no")),
        ["outputs", _, "eve-log", "filename"] => Some(format!("{key}=eve.json")),
        ["outputs", _, "eve-log", "filetype"] => Some(format!("{key}=regular")),
        ["outputs", _, "eve-log", "threaded"] => Some(format!("{key}=no")),
        _ => None,
    }
}
