//! Finds and runs the command, Suricata and Zeek.

use serde_json::Value;
use std::{
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Output},
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests are in the workspace")
}

/// The only things that a test may do without.
const MAY_BE_ABSENT: [&str; 4] = ["deep feature", "Zeek", "root", "../shared"];

/// Says that a test, or the rest of it, is skipped. `tests/run` counts these.
#[track_caller]
pub fn skip<T>(why: &str) -> Option<T> {
    assert!(
        MAY_BE_ABSENT.iter().any(|absent| why.contains(absent)),
        "{why}: tests/run installs what is needed"
    );
    let line = format!("SKIPPED {}: {why}\n", thread::current().name().unwrap_or("a test"));
    // Past the test harness's capture, so that it is seen.
    _ = std::io::stderr().write_all(line.as_bytes());
    if let Some(path) = env::var_os("LEAFSCORE_SKIPS") {
        let file = fs::File::options().append(true).open(path);
        file.and_then(|mut file| file.write_all(line.as_bytes())).expect("tests/run made the file");
    }
    None
}

/// A path in the material that lies beside the repository and is not part of it.
pub fn shared(path: &str) -> Option<PathBuf> {
    let folder = root().join("../shared");
    if folder.exists() { Some(folder.join(path)) } else { skip("../shared is not there") }
}

/// A product of `cargo build`, which Cargo does not run for another package's tests.
pub fn built(name: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = env::current_exe()
            .expect("the test has a path")
            .ancestors()
            .nth(2)
            .expect("it is in deps")
            .to_owned();
        let mut build = Command::new(env!("CARGO"));
        build.args(["build", "--quiet", "--workspace", "--exclude", "leafscore-fuzz"]);
        build.arg(if folder.ends_with("release") { "--release" } else { "--features=leafscore/live" });
        if env::var_os("LEAFSCORE_IS_BUILT").is_none() {
            succeed(build.current_dir(root()));
        }
        folder
    });
    FOLDER.join(name)
}

pub fn on_path(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).exists())
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Standard output, then standard error.
pub fn printed(output: &Output) -> String {
    text(&output.stdout) + &text(&output.stderr)
}

#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?} failed:\n{}\n{}",
        text(&output.stdout),
        text(&output.stderr)
    );
    output
}

pub fn json_lines(bytes: &[u8]) -> Vec<Value> {
    let text = str::from_utf8(bytes).expect("JSON is UTF-8");
    // A log that is being written may end in half a line.
    let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    lines.map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in {line}"))).collect()
}

/// Waits for something that another process brings about.
#[track_caller]
pub fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// A process that ends with the test, however that ends.
pub struct Background(pub Child);

impl Background {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")))
    }

    pub fn signal(&self, name: &str) {
        succeed(Command::new("sh").arg("-c").arg(format!("kill -s {name} {}", self.0.id())));
    }

    /// Returns whether it exited with success.
    pub fn stop(mut self, signal: &str) -> bool {
        self.signal(signal);
        self.0.wait().expect("it was started").success()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// A scratch folder in which the programs run.
pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self(tempfile::tempdir().expect("there is a folder for temporary files"))
    }
}

impl Scratch {
    pub fn with_capture(capture: &[u8]) -> Self {
        let scratch = Self::default();
        scratch.write("in.pcap", capture);
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        write_whole(&self.path(name), content.as_ref());
        self.path(name)
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_default()
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path());
        command
    }

    pub fn leafscore(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(built("leafscore"));
        command.args(arguments);
        command
    }

    /// The records of `in.pcap`.
    #[track_caller]
    pub fn replay(&self, options: &[&str]) -> Vec<Value> {
        json_lines(&succeed(self.leafscore(&["replay", "in.pcap"]).args(options)).stdout)
    }

    /// Suricata with the plugin, these rules, and this text at the end of its configuration.
    pub fn suricata(&self, rules: &str, more_yaml: &str) -> Command {
        let plugin = built("libleafscore_suricata.so");
        let yaml = format!(
            "{}\nplugins: [{plugin:?}]\ndefault-rule-path: .\nrule-files: [test.rules]\n{more_yaml}\n",
            include_str!("../suricata.yaml")
        );
        for (name, content) in [
            ("suricata.yaml", yaml.as_str()),
            ("test.rules", rules),
            ("empty", ""),
            ("classes", include_str!("../classification.config")),
        ] {
            self.write(name, content);
        }
        let mut command = self.command(suricata(8));
        command.args(["-c", "suricata.yaml", "-l", ".", "-k", "none"]);
        command
    }

    /// EVE's records for `in.pcap`.
    #[track_caller]
    pub fn run_suricata(&self, rules: &str, more_yaml: &str, options: &[&str]) -> Vec<Value> {
        _ = fs::remove_file(self.path("eve.json"));
        let mode: &[&str] = if options.contains(&"--runmode") { &[] } else { &["--runmode", "single"] };
        succeed(
            self.suricata(rules, more_yaml)
                .args(["--init-errors-fatal", "-r", "in.pcap"])
                .args(mode)
                .args(options),
        );
        json_lines(&self.read("eve.json"))
    }

    /// EVE's records for `in.pcap`, and Suricata's log, with a fault that only debug builds have.
    #[track_caller]
    pub fn run_faulty_suricata(&self, fault: &str, rules: &str) -> (Vec<Value>, String) {
        _ = fs::remove_file(self.path("eve.json"));
        let mut command = self.suricata(rules, "");
        let output = succeed(command.env("LEAFSCORE_TEST_FAULT", fault).args([
            "-r",
            "in.pcap",
            "--runmode",
            "single",
        ]));
        (json_lines(&self.read("eve.json")), printed(&output))
    }

    /// Zeek with the plugin on its path, or `None` after saying why not.
    pub fn zeek(&self) -> Option<Command> {
        let mut command = self.command("zeek");
        command.env("ZEEK_PLUGIN_PATH", zeek_plugin()?);
        Some(command)
    }

    /// Runs the scripts on a capture, with logs in JSON, and gives ssl.log.
    #[track_caller]
    pub fn run_zeek(&self, capture: impl AsRef<Path>, script: &str) -> Option<Vec<Value>> {
        self.write("site.zeek", format!("redef LogAscii::use_json = T;\n{script}"));
        ["ssl.log", "notice.log"].iter().for_each(|log| _ = fs::remove_file(self.path(log)));
        succeed(
            self.zeek()?
                .arg("-C")
                .arg("-r")
                .arg(capture.as_ref())
                .arg(root().join("scripts"))
                .arg("site.zeek"),
        );
        Some(json_lines(&self.read("ssl.log")))
    }
}

/// Whole or not at all, since a program may be watching the file.
fn write_whole(path: &Path, content: &[u8]) {
    let folder = path.parent().expect("it is in the scratch folder");
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(folder.join(".new"), content))
        .and_then(|()| fs::rename(folder.join(".new"), path))
        .expect("the scratch folder is writable");
}

/// The one that `tests/get-suricata` unpacked, or the one that `SURICATA8` or `SURICATA7` names.
pub fn suricata(major: u8) -> PathBuf {
    let path = env::var_os(format!("SURICATA{major}"))
        .map_or(root().join(format!("build/suricata{major}/suricata")), PathBuf::from);
    assert!(path.exists(), "Suricata {major} is not at {}: tests/run fetches it", path.display());
    path
}

/// The folder for `ZEEK_PLUGIN_PATH`, built once from this profile's library.
pub fn zeek_plugin() -> Option<&'static Path> {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = built("zeek");
        succeed(
            Command::new(root().join("plugin/zeek/build"))
                .arg(&folder)
                .env("LEAFSCORE_LIBRARY", built("libleafscore.a")),
        );
        folder
    });
    if on_path("zeek-config") { Some(&FOLDER) } else { skip("Zeek is not on PATH") }
}

/// EVE records of one type.
pub fn events<'a>(records: &'a [Value], kind: &str) -> Vec<&'a Value> {
    records.iter().filter(|record| record["event_type"] == kind).collect()
}
