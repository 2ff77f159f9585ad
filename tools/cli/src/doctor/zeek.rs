use super::findings::{Findings, attempt, installed, last_errors};
use std::{fs, path::Path, process::Command};

/// The sample must reach neither the sensor's own logs, nor anyone's mail, nor its saved state.
const CONFINEMENT: &str = r#"
redef Log::default_logdir = ".";
redef Log::default_rotation_interval = 0secs;
redef Log::default_writer = Log::WRITER_ASCII;
redef Notice::sendmail = "true";
@ifdef ( Leafscore::state )
redef Leafscore::state = "";
@endif
"#;

pub fn check(program: &Path, site: &str, scratch: &Path, findings: &mut Findings) {
    let (runs, printed) = attempt(Command::new(program).arg("--version"));
    if !runs {
        return findings.bad("Zeek does not run", &printed);
    }
    findings.good(&format!("Zeek {}", printed.split_whitespace().last().unwrap_or_default()));
    if !attempt(Command::new(program).args(["-N", "Leafscore::Engine"])).0 {
        let plugin = installed("lib/leafscore/zeek", "../../build/zeek");
        let fix = match Path::new(&plugin).exists() {
            true => format!("  ln -s {plugin} \"$(zeek-config --plugin_dir)/leafscore\""),
            false => "In a checkout of leafscore, run:\n  zkg install .".into(),
        };
        return findings.bad("Zeek does not find the plugin", &fix);
    }
    findings.good("Zeek finds the plugin");

    if let Err(error) = fs::write(scratch.join("confinement.zeek"), CONFINEMENT) {
        return findings.bad("cannot write a temporary file", &error.to_string());
    }
    // Zeek runs in the scratch folder, where a relative path would mean something else.
    let [program, site] = [program, Path::new(site)]
        .map(|path| if path.exists() { std::path::absolute(path).unwrap_or_default() } else { path.into() });
    let (succeeds, printed) = attempt(
        Command::new(program)
            .current_dir(scratch)
            .args(["-r", "sample.pcap"])
            .arg(site)
            .arg("confinement.zeek"),
    );
    if !succeeds {
        return findings.bad(
            "Zeek fails on the sample capture; it may need root, or --zeek-site",
            &last_errors(&printed),
        );
    }
    let log = |name: &str| fs::read_to_string(scratch.join(name)).unwrap_or_default();
    let messages = printed + &log("reporter.log");
    let errors = messages
        .lines()
        .filter_map(|line| line.split_once("leafscore: error: ")?.1.split(['\t', '"']).next());
    errors.collect::<std::collections::BTreeSet<_>>().into_iter().for_each(|error| findings.bad(error, ""));

    if !log("ssl.log").contains("leafscore.score") {
        let scripts = installed("share/leafscore/zeek", "../../scripts");
        return findings.bad(
            "ssl.log has no leafscore columns",
            &format!("Add to local.zeek, or `@load packages` if zkg installed it:\n  @load {scripts}"),
        );
    }
    findings.good("ssl.log carries the verdict");
    if log("notice.log").contains("Leafscore::Malicious_Certificate") {
        findings.good("a malicious certificate raises a notice");
    } else {
        findings.bad(
            "a malicious certificate raises no notice",
            "Check Leafscore::malicious_score, and any Notice::policy hook.",
        );
    }
}
