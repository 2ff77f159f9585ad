//! A sensor as people set it up: Debian's configuration, suricata-update and `leafscore doctor`.

use leafscore_tests::programs::{Scratch, built, printed, root, succeed, suricata, text};
use std::{fs, os::unix::fs::symlink};

/// An installed package in `usr`, and Suricata's stock configuration in `etc`.
fn sensor() -> Scratch {
    let scratch = Scratch::default();
    for name in ["leafscore.rules", "leafscore-hunting.rules", "leafscore-drop.rules"] {
        scratch.write(&format!("usr/share/leafscore/rules/{name}"), crate::rules::pack(name));
    }
    for folder in ["usr/lib/leafscore", "var/rules", "bin"] {
        fs::create_dir_all(scratch.path(folder)).unwrap();
    }
    for (target, link) in [
        (root().join("packaging/add-to-suricata"), "usr/share/leafscore/add-to-suricata"),
        (built("libleafscore_suricata.so"), "usr/lib/leafscore/libleafscore_suricata.so"),
        (root().join("build/python/bin/suricata-update"), "bin/suricata-update"),
    ] {
        symlink(target, scratch.path(link)).unwrap();
    }
    let stock = suricata(8).with_file_name("root/etc/suricata");
    let yaml = fs::read_to_string(stock.join("suricata.yaml")).unwrap();
    let yaml = yaml.replace("/etc/suricata", &stock.to_string_lossy());
    scratch.write(
        "etc/suricata.yaml",
        yaml.replace("/var/lib/suricata", &scratch.path("var").to_string_lossy()),
    );
    // With a source of its own, suricata-update does not reach for its default one.
    let source =
        scratch.write("feed.rules", "alert tcp any any -> any 9 (msg:\"from the feed\"; sid:1; rev:1;)\n");
    let own =
        scratch.write("own.rules", "alert tcp any any -> any 7 (msg:\"the site's own\"; sid:2; rev:1;)\n");
    scratch.write(
        "etc/update.yaml",
        format!("sources: ['file://{}']\nlocal:\n- {}\n", source.display(), own.display()),
    );
    scratch
}

fn add_to_suricata(scratch: &Scratch) {
    let path = format!("{}:/usr/bin:/bin", scratch.path("bin").display());
    succeed(
        scratch.command(scratch.path("usr/share/leafscore/add-to-suricata")).arg("etc").env("PATH", path),
    );
}

/// Returns the rules that it leaves enabled.
fn update(scratch: &Scratch, options: &[&str]) -> Vec<String> {
    let mut command = scratch.command(scratch.path("bin/suricata-update"));
    command.args([
        "--config",
        "etc/update.yaml",
        "--data-dir",
        "var",
        "--suricata-conf",
        "etc/suricata.yaml",
    ]);
    succeed(command.arg("--suricata").arg(suricata(8)).args(options));
    let merged = text(&scratch.read("var/rules/suricata.rules"));
    merged.lines().filter(|line| !line.starts_with('#')).map(String::from).collect()
}

fn doctor(scratch: &Scratch) -> (bool, String) {
    let mut command = scratch.leafscore(&["doctor", "--suricata-config", "etc/suricata.yaml", "--suricata"]);
    let output = command.arg(suricata(8)).env("PATH", "/usr/bin:/bin").output().unwrap();
    let report = printed(&output);
    // A Zeek on this machine is no part of the test.
    let of_suricata = report.split("ok       Zeek").next().unwrap();
    (!of_suricata.contains("PROBLEM"), report.clone())
}

fn edit(scratch: &Scratch, from: &str, to: &str) {
    let yaml = text(&scratch.read("etc/suricata.yaml"));
    assert!(yaml.contains(from));
    scratch.write("etc/suricata.yaml", yaml.replace(from, to));
}

#[test]
fn the_route_through_suricata_update_can_be_run_twice_and_mends_the_first_releases() {
    let scratch = sensor();
    let rules = scratch.path("usr/share/leafscore/rules/leafscore.rules");
    edit(&scratch, "\nrule-files:", &format!("\nrule-files:\n  - {}", rules.display()));
    edit(
        &scratch,
        "\nplugins:",
        &format!("\nleafscore:\n  state: {}\nplugins:", scratch.path("state").display()),
    );
    let mut rounds = Vec::new();
    for _ in 0..2 {
        add_to_suricata(&scratch);
        rounds.push((
            update(&scratch, &[]),
            scratch.read("etc/suricata.yaml"),
            scratch.read("etc/update.yaml"),
        ));
    }
    assert!(rounds[0] == rounds[1]);
    for wanted in ["from the feed", "the site's own", "sid:1957001", "sid:1957003"] {
        assert!(rounds[0].0.iter().any(|rule| rule.contains(wanted)), "{wanted}");
    }
    let (is_well, report) = doctor(&scratch);
    assert!(is_well && report.contains("ok       a malicious certificate raises an alert"), "{report}");
    assert!(!scratch.path("state").exists(), "the sample's servers must not be remembered");

    edit(&scratch, "\nrule-files:", &format!("\nrule-files:\n  - {}", rules.display()));
    edit(&scratch, "\nplugins:", &format!("\nplugins:\n  - {}", built("libleafscore_suricata.so").display()));
    let (is_well, report) = doctor(&scratch);
    assert!(
        !is_well && report.contains("rules are loaded twice") && report.contains("listed more than once"),
        "{report}"
    );
}

#[test]
fn an_update_survives_without_the_plugin_and_never_turns_dropping_on_unasked() {
    let scratch = sensor();
    let drops = |rules: Vec<String>| rules.iter().filter(|rule| rule.starts_with("drop")).count();
    let enabled = update(&scratch, &["--local", "usr/share/leafscore/rules"]);
    assert!(enabled.iter().any(|rule| rule.contains("sid:1957101")));
    assert_eq!(drops(enabled), 0);
    assert!(doctor(&scratch).1.contains("does not load the plugin"));

    add_to_suricata(&scratch);
    scratch.write("enable.conf", "1957201\n");
    assert_eq!(drops(update(&scratch, &["--enable-conf", "enable.conf"])), 1);
}

#[test]
fn without_suricata_update_the_rules_go_under_rule_files() {
    let scratch = sensor();
    edit(&scratch, "  - suricata.rules", &format!("    - {}", scratch.path("own.rules").display()));
    add_to_suricata(&scratch);
    add_to_suricata(&scratch);
    let (is_well, report) = doctor(&scratch);
    assert!(is_well, "{report}");
}
