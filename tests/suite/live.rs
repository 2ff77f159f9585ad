//! Real clients and servers in network namespaces of the test's own, and `leafscore doctor`.

use crate::{column, rules::pack};
use leafscore_core::FlightKey;
use leafscore_tests::{
    net::{Capture, Flow},
    openssl::{BENIGN_NAME, MALICIOUS_NAME},
    programs::{self, Background, Scratch, built, events, eventually, json_lines, root, skip, succeed, text},
    tls::{Hello, Server13},
};
use std::{
    fs::File,
    process::{Command, Stdio},
};

const MALICIOUS_PORT: u16 = 4431;
const BENIGN_PORT: u16 = 4432;
const OUTSIDE: &str = "203.0.113.9";

/// A client and a server, each wired to a sensor between them, which forwards nothing by itself.
struct Network {
    prefix: String,
    scratch: Scratch,
    servers: Vec<Background>,
}

impl Network {
    fn new(name: &str) -> Option<Self> {
        let mut network = Self {
            prefix: format!("leafscore-{}-{name}", std::process::id()),
            scratch: Scratch::default(),
            servers: Vec::new(),
        };
        let script = r#"
            for host in client sensor server; do ip netns add $0-$host; done
            number=0
            for host in client server; do
                number=$((number + 1))
                ip -n $0-sensor link add to-$host type veth peer name wire netns $0-$host
                ip -n $0-sensor link set to-$host up
                ip -n $0-$host address add 10.77.0.$number/24 dev wire
                ip -n $0-$host link set wire up
                ip netns exec $0-$host ethtool --offload wire tx off tso off
            done"#;
        if !Command::new("sh")
            .args(["-ec", script, &network.prefix])
            .output()
            .is_ok_and(|output| output.status.success())
        {
            return skip("cannot make network namespaces, which takes root");
        }
        for (subject, port) in [(MALICIOUS_NAME, MALICIOUS_PORT), (BENIGN_NAME, BENIGN_PORT)] {
            network.scratch.openssl_certificate(&port.to_string(), subject, "");
            let arguments =
                format!("s_server -www -accept 10.77.0.2:{port} -cert {port}.pem -key {port}.key");
            let server = network.start(
                "server",
                Command::new("openssl").args(arguments.split(' ')),
                &format!("{port}.log"),
                "ACCEPT",
            );
            network.servers.push(server);
        }
        Some(network)
    }

    fn on(&self, host: &str, inner: &Command) -> Command {
        let mut command = self.scratch.command("ip");
        command
            .args(["netns", "exec", &format!("{}-{host}", self.prefix)])
            .arg(inner.get_program())
            .args(inner.get_args());
        command
    }

    /// Starts a program, and waits until it has printed that it is ready.
    fn start(&self, host: &str, program: &Command, log: &str, ready: &str) -> Background {
        let file = File::create(self.scratch.path(log)).unwrap();
        let started =
            Background::start(self.on(host, program).stdout(file.try_clone().unwrap()).stderr(file));
        eventually(ready, || text(&self.scratch.read(log)).contains(ready));
        started
    }

    fn bridge(&self) {
        let script = "ip link add name span type bridge; for end in client server; do ip link set to-$end master span; done; ip link set span up";
        succeed(&mut self.on("sensor", Command::new("sh").args(["-ec", script])));
    }

    /// Whether a TLS 1.2 handshake with the port completes.
    fn connects(&self, port: u16) -> bool {
        let mut client = Command::new("timeout");
        client.args(["5", "openssl", "s_client", "-tls1_2", "-connect", &format!("10.77.0.2:{port}")]);
        self.on("client", &client).stdin(Stdio::null()).output().unwrap().status.success()
    }

    /// Gives the server an outside address, which the sensor reaches too. No host has any other route.
    fn put_server_outside(&self) {
        let script = format!(
            "ip -n $0-server address add {OUTSIDE}/32 dev wire
             ip -n $0-sensor address add 10.77.0.3/24 dev span
             ip netns exec $0-sensor ethtool --offload span tx off
             ip -n $0-sensor route add {OUTSIDE}/32 dev span
             ip -n $0-client route add {OUTSIDE}/32 dev wire"
        );
        succeed(Command::new("sh").args(["-ec", &script, &self.prefix]));
    }

    fn suricata(&self, rules: &str, yaml: &str, options: &[&str]) -> Background {
        self.start(
            "sensor",
            self.scratch.suricata(&pack(rules), yaml).args(options),
            "suricata.log",
            "Engine started",
        )
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        for host in ["client", "sensor", "server"] {
            _ = Command::new("ip").args(["netns", "delete", &format!("{}-{host}", self.prefix)]).output();
        }
    }
}

#[test]
fn live_prints_records_as_they_happen_and_stops_cleanly() {
    let Some(network) = Network::new("live") else { return };
    network.bridge();
    for (signal, filter, expected) in
        [("INT", "tcp", &["benign", "malicious"][..]), ("TERM", "port 4431", &["malicious"])]
    {
        let live = network.start(
            "sensor",
            &network.scratch.leafscore(&["live", "-i", "to-client", "--filter", filter]),
            "live.log",
            "listening",
        );
        assert!(network.connects(BENIGN_PORT) && network.connects(MALICIOUS_PORT));
        let log = || text(&network.scratch.read("live.log"));
        eventually("the record", || log().contains("\"malicious\""));
        assert!(live.stop(signal) && log().contains("packets received, 0 dropped"), "{}", log());
        let records: String = log().split_inclusive('\n').filter(|line| line.starts_with('{')).collect();
        assert_eq!(column(&json_lines(records.as_bytes()), "verdict"), expected);
    }
    let refusal = |command: &Command| text(&network.on("sensor", command).output().unwrap().stderr);
    assert!(refusal(&network.scratch.leafscore(&["live", "-i", "nothing"])).contains("the interfaces are"));
    assert!(
        refusal(&network.scratch.leafscore(&["live", "-i", "to-client", "-f", "port of call"]))
            .contains("the filter is not valid")
    );
    let mut powerless = Command::new("setpriv");
    assert!(
        refusal(powerless.arg("--bounding-set=-net_raw").arg(built("leafscore")).args([
            "live",
            "-i",
            "to-client"
        ]))
        .contains("CAP_NET_RAW")
    );
}

#[test]
fn live_goes_on_after_a_warning_of_libpcap() {
    let Some(network) = Network::new("warning") else { return };
    // libpcap knows no header for this kind of hardware, and warns that it falls back on Linux's own.
    let script = "import fcntl, struct; tun = open('/dev/net/tun', 'r+b', 0); \
        fcntl.ioctl(tun, 0x400454ca, struct.pack('16sH22x', b'odd', 0x1001)); \
        fcntl.ioctl(tun, 0x400454cd, 513); fcntl.ioctl(tun, 0x400454cb, 1)";
    succeed(&mut network.on("sensor", Command::new("python3").args(["-c", script])));
    succeed(&mut network.on("sensor", Command::new("ip").args(["link", "set", "odd", "up"])));
    let live = network.start(
        "sensor",
        &network.scratch.leafscore(&["live", "-i", "odd"]),
        "live.log",
        "leafscore: ",
    );
    assert!(text(&network.scratch.read("live.log")).contains("listening") && live.stop("INT"));
}

#[test]
fn suricata_alerts_on_af_packet_with_several_threads() {
    let Some(network) = Network::new("ids") else { return };
    network.bridge();
    for mode in ["workers", "autofp"] {
        _ = std::fs::remove_file(network.scratch.path("eve.json"));
        let yaml =
            "af-packet: [{interface: to-client, threads: 2, cluster-id: 7, cluster-type: cluster_flow}]";
        let suricata = network.suricata("leafscore.rules", yaml, &["--af-packet", "--runmode", mode]);
        assert!((0..6).all(|_| network.connects(BENIGN_PORT) && network.connects(MALICIOUS_PORT)));
        let records = || json_lines(&network.scratch.read("eve.json"));
        eventually("the records", || events(&records(), "tls").len() == 12);
        assert!(suricata.stop("TERM"));
        assert_eq!(column(&events(&records(), "alert"), "family"), ["Gozi"]);
    }
}

#[test]
fn suricata_in_line_stops_the_malicious_connection_only() {
    let Some(network) = Network::new("ips") else { return };
    let pair = |from, to, id| {
        format!(
            "{{interface: {from}, copy-iface: {to}, copy-mode: ips, threads: 2, cluster-id: {id}, cluster-type: cluster_flow}}"
        )
    };
    let yaml =
        format!("af-packet: [{}, {}]", pair("to-client", "to-server", 7), pair("to-server", "to-client", 8));
    let _suricata = network.suricata("leafscore-drop.rules", &yaml, &["--af-packet", "--runmode", "workers"]);
    assert_eq!(
        [BENIGN_PORT, MALICIOUS_PORT, MALICIOUS_PORT, BENIGN_PORT].map(|port| network.connects(port)),
        [true, false, false, true]
    );
}

#[test]
fn a_hidden_server_is_flagged_then_confirmed_by_a_probe_and_then_pages() {
    let Some(network) = Network::new("probe") else { return };
    network.bridge();
    network.put_server_outside();
    let (scratch, server) = (&network.scratch, format!("{OUTSIDE}:443"));
    let arguments = format!(
        "s_server -www -tls1_3 -accept {server} -cert {MALICIOUS_PORT}.pem -key {MALICIOUS_PORT}.key"
    );
    let _server =
        network.start("server", Command::new("openssl").args(arguments.split(' ')), "443.log", "ACCEPT");
    scratch.write("blocklist", "");
    let yaml = "af-packet: [{interface: to-client, threads: 1, cluster-id: 9, cluster-type: cluster_flow}]\n\
                leafscore: {blocklist: blocklist, reload-seconds: 1, home-net: 10.77.0.0/24}";
    let _suricata = network.suricata("leafscore.rules", yaml, &["--af-packet", "--runmode", "workers"]);
    let visit = |kind: &str, verdict: &str| {
        eventually(verdict, || {
            let mut client = Command::new("sh");
            client.args(["-c", "echo GET / | timeout 20 openssl s_client -quiet -connect $0", &server]);
            network.on("client", &client).output().unwrap();
            column(&events(&json_lines(&scratch.read("eve.json")), kind), "verdict").contains(&verdict.into())
        });
    };
    visit("tls", "suspicious");

    let options =
        "probe --log eve.json --follow --append-to blocklist --tried tried --format eve --timeout 30";
    let probe = scratch.leafscore(&Vec::from_iter(options.split(' ')));
    let _probe = network.start("sensor", &probe, "probe.log", "\"differs\":false");
    assert!(text(&scratch.read("blocklist")).starts_with(&format!("{server} family=\"Gozi\" expires=")));
    visit("alert", "malicious");
    let records = json_lines(&scratch.read("eve.json"));
    let page = events(&records, "alert")
        .into_iter()
        .find(|alert| alert["leafscore"]["verdict"] == "malicious")
        .unwrap();
    assert_eq!(
        (&page["leafscore"]["family"], &page["leafscore"]["hidden"]),
        (&"Gozi".into(), &"tls13".into())
    );
    assert_eq!(text(&scratch.read("probe.log")).matches("\"probe\":").count(), 1, "it gets one try a day");
}

#[test]
fn a_probe_says_when_the_client_was_shown_another_certificate() {
    let Some(network) = Network::new("differs") else { return };
    network.bridge();
    network.put_server_outside();
    let (scratch, server) = (&network.scratch, format!("{OUTSIDE}:443"));
    let arguments = format!("s_server -www -accept {server} -cert {BENIGN_PORT}.pem -key {BENIGN_PORT}.key");
    let _server =
        network.start("server", Command::new("openssl").args(arguments.split(' ')), "443.log", "ACCEPT");
    let turns = Server13::new(700, FlightKey::Rsa2048).answering(&Hello::new(None));
    scratch.write("in.pcap", &Capture::default().tcp(Flow::number(0).to(&server), &turns).bytes);
    let probe = scratch.leafscore(&[
        "probe",
        "--log",
        "in.pcap",
        "--tried",
        "tried",
        "--append-to",
        "blocklist",
        "--timeout",
        "30",
    ]);
    let [first, second] = [(); 2].map(|()| succeed(&mut network.on("sensor", &probe)));
    let said = &json_lines(&first.stdout)[0]["probe"];
    assert_eq!((&said["shown_bytes"], &said["differs"]), (&700.into(), &true.into()));
    assert!(text(&first.stderr).contains("the client's had 700") && scratch.read("blocklist").is_empty());
    assert!(second.stdout.is_empty() && text(&second.stderr).contains("1 connections to servers tried"));
}

fn doctor(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    (output.status.success(), text(&output.stdout))
}

#[test]
fn doctor_says_which_line_suricata_lacks() {
    let scratch = Scratch::default();
    scratch.suricata("", "");
    let plain = include_str!("../suricata.yaml")
        .replace("filename: eve.json", &format!("filename: {}", scratch.path("real.json").display()));
    let check = |major, yaml: &str| {
        scratch.write("suricata.yaml", format!("{plain}{yaml}"));
        let mut command = scratch.leafscore(&[
            "doctor",
            "--suricata-config",
            "suricata.yaml",
            "--zeek",
            "/bin/false",
            "--suricata",
        ]);
        doctor(command.arg(programs::suricata(major))).1
    };
    let fix = |report: &str, after: &str| {
        report
            .split_once(after)
            .unwrap_or_else(|| panic!("{report}"))
            .1
            .split("PROBLEM")
            .next()
            .unwrap()
            .replace("\n           ", "\n")
    };
    assert!(check(7, "").contains("leafscore live -i"));
    let plugins = fix(&check(8, ""), "Add to suricata.yaml:");
    let rules = format!("rule-files:{}", fix(&check(8, &plugins), "under rule-files in suricata.yaml:"));
    let report = check(8, &format!("{plugins}{rules}leafscore: {{sslbl: absent.csv}}"));
    assert!(
        report.contains("ok       a malicious certificate raises an alert")
            && report.contains("PROBLEM  absent.csv: No such file"),
        "{report}"
    );
    assert!(!scratch.path("real.json").exists(), "the sample reached the sensor's own log");
}

#[test]
fn doctor_says_which_line_zeek_lacks() {
    let Some(plugin) = programs::zeek_plugin() else { return };
    let scratch = Scratch::default();
    let check = |site: &str, plugins: &std::path::Path| {
        scratch.write("site.zeek", site);
        doctor(scratch.leafscore(&["doctor", "--zeek-site", "site.zeek"]).env("ZEEK_PLUGIN_PATH", plugins))
    };
    assert!(check("", &scratch.path("")).1.contains("PROBLEM  Zeek does not find the plugin"));
    let load = format!("@load {}\n", root().join("scripts").display());
    let (is_well, report) = check("", plugin);
    assert!(!is_well && report.contains(&load), "{report}");
    assert!(check(&load, plugin).1.contains("ok       a malicious certificate raises a notice"));
    assert!(
        check(&format!("{load}redef Leafscore::model = \"absent\";"), plugin)
            .1
            .contains("PROBLEM  absent: No such file")
    );
}
