//! A sensor as people set it up: Debian's configuration, suricata-update and `leafscore doctor`.

use leafscore_tests::programs::{Scratch, built, printed, root, succeed, suricata, text};
use std::{fs, os::unix::fs::symlink, process::Command};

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
        (suricata(8), "bin/suricata"),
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

fn adding(scratch: &Scratch) -> Command {
    let mut command = scratch.command(scratch.path("usr/share/leafscore/add-to-suricata"));
    command.arg("etc").env("PATH", format!("{}:/usr/bin:/bin", scratch.path("bin").display()));
    command
}

fn add_to_suricata(scratch: &Scratch) {
    succeed(&mut adding(scratch));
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

#[test]
fn the_list_that_is_in_force_is_added_to_whichever_file_it_stands_in() {
    let lists = "%YAML 1.1\n---\nplugins:\n- /site.so\nrule-files:\n  - site.rules\n";
    let unused = "rule-files:\n  - unused.rules\n";
    for (main, rule_file) in [
        ("include: lists.yaml\n".to_owned(), "site.rules"),
        (format!("{unused}include:\n  - \"nested.yaml\" # the site's\n"), "site.rules"),
        (format!("include: [lists.yaml]\n{unused}"), "unused.rules"),
    ] {
        let scratch = sensor();
        scratch.write("etc/suricata.yaml", format!("%YAML 1.1\n---\n{main}"));
        scratch.write("etc/nested.yaml", "%YAML 1.1\n---\ninclude: lists.yaml\n");
        scratch.write("etc/lists.yaml", lists);
        add_to_suricata(&scratch);
        add_to_suricata(&scratch);
        let dump = succeed(scratch.command(suricata(8)).args(["-c", "etc/suricata.yaml", "--dump-config"]));
        let dump = text(&dump.stdout);
        let items = |key| dump.lines().filter(move |line| line.starts_with(key));
        let names =
            items("plugins.").chain(items("rule-files.")).filter_map(|line| line.rsplit(['/', ' ']).next());
        assert_eq!(
            Vec::from_iter(names),
            ["libleafscore_suricata.so", "site.so", "leafscore.rules", rule_file]
        );
    }
}

#[test]
fn an_edit_that_would_turn_a_sites_rules_off_is_undone() {
    let (scratch, yaml) = (sensor(), "%YAML 1.1\n---\n\"rule-files\":\n  - site.rules\n");
    scratch.write("etc/suricata.yaml", yaml);
    let output = adding(&scratch).output().unwrap();
    assert!(!output.status.success() && printed(&output).contains("Nothing was changed"), "{output:?}");
    assert_eq!(text(&scratch.read("etc/suricata.yaml")), yaml);
}

/// A sensor that works, without suricata-update, and with this at the end of its configuration.
fn working_sensor(own_rules: &str, more_yaml: impl Fn(&Scratch) -> String) -> Scratch {
    let scratch = sensor();
    edit(&scratch, "  - suricata.rules", &format!("  - {}", scratch.write("own.rules", own_rules).display()));
    add_to_suricata(&scratch);
    scratch.write("etc/suricata.yaml", text(&scratch.read("etc/suricata.yaml")) + &more_yaml(&scratch));
    scratch
}

#[test]
fn doctor_does_not_blame_the_plugin_for_another_user_or_a_quiet_log() {
    for yaml in ["run-as: {user: nobody, group: nogroup}", "logging: {default-log-level: error}"] {
        let (is_well, report) = doctor(&working_sensor("", |_| yaml.into()));
        assert!(is_well, "{yaml}: {report}");
    }
}

#[test]
fn doctor_leaves_the_sites_datasets_alone() {
    let rules = "alert tls any any -> any any (tls.sni; dataset:set,in-yaml; sid:1;)
alert tls any any -> any any (tls.sni; dataset:set,in-rule,type string,state in-rule.txt; sid:2;)\n";
    let scratch = working_sensor(rules, |scratch| {
        format!("datasets:\n  in-yaml: {{type: string, state: {:?}}}", scratch.path("in-yaml.txt"))
    });
    let (is_well, report) = doctor(&scratch);
    assert!(is_well, "{report}");
    assert_eq!(["in-yaml.txt", "in-rule.txt"].map(|name| scratch.path(name).exists()), [false; 2]);
}
