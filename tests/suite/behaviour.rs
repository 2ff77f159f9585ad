//! Evidence from the client, the name and the history.

use crate::{
    clients::{CHROME, GO, WINDOWS},
    column,
};
use leafscore_core::{
    Basis, CertificateSize, Chain, ClientHello, DAY, Flight, FlightKey, Handshake, Hidden, Level,
    Observation, Reason, Route, Target, Verdict,
};
use leafscore_engine::{Counter, Engine, Settings};
use leafscore_tests::{
    certificates::{benign, of_shape},
    net::{Capture, Flow, START},
    programs::{Scratch, succeed, text},
    tls::{Hello, Server13},
};
use rand::{Rng, RngExt};

const LIKE_MALWARE: &str = "update-checkr7.top";
const LITTLE_KNOWN: &str = "www.harrogate-orchard-trust.org.uk";
const TOR: &str = "771,4866-4867-4865-49195-49199-52393-52392-49196-49200-49162-49161-49171-49172-51-57-47-53-255,0-11-10-22-23-13-43-45-51,23-21,0-1-2";

/// A connection behind TLS 1.3 with a public chain, unless it is changed.
#[derive(Clone)]
struct Call {
    handshake: Handshake,
    client: String,
    server: String,
}

impl Call {
    fn new(ja3: &str, name: &str) -> Self {
        let sni = (!name.is_empty()).then(|| name.into());
        let client = Some(ClientHello { sni, ..ClientHello::from_ja3(ja3).unwrap_or_default() });
        let handshake = Handshake { client, hidden: Some(Hidden::Tls13), ..Handshake::default() };
        Self { handshake, client: "10.0.0.7".into(), server: "203.0.113.9:443".into() }.sized(3900)
    }

    fn sized(mut self, bytes: u32) -> Self {
        let (size, key) = (Some(CertificateSize::Exact(bytes)), Some(FlightKey::Rsa2048));
        self.handshake.flight = Some(Flight { size, key, ..Flight::default() });
        self
    }

    fn showing(mut self, leaf: &[u8]) -> Self {
        self.handshake = Handshake {
            client: self.handshake.client,
            chain: Chain::from_iter([leaf]),
            ..Handshake::default()
        };
        self
    }

    fn from(&self, client: impl ToString) -> Self {
        Self { client: client.to_string(), ..self.clone() }
    }

    fn to(&self, server: impl ToString) -> Self {
        Self { server: server.to_string(), ..self.clone() }
    }

    fn seen(&self, second: i64) -> Observation<'_> {
        let (client, server) = (self.client.parse().ok(), self.server.parse().ok());
        Observation { time: Some(START + second), client, server, ..Observation::of(&self.handshake) }
    }

    fn at(&self, engine: &Engine, second: i64) -> Verdict {
        engine.judge(&self.seen(second)).verdict
    }

    /// The verdict on the last of a visit each minute for twenty minutes.
    fn beacons(&self, engine: &Engine, start: i64) -> Verdict {
        (0..20).map(|visit| self.at(engine, start + 60 * visit)).last().unwrap()
    }
}

fn engine() -> Engine {
    with(Settings::default())
}

fn with(settings: Settings) -> Engine {
    let (engine, problems) = Engine::new(Settings { anomaly: false, ..settings });
    assert!(problems.is_empty(), "{problems:?}");
    engine
}

fn is_beacon(verdict: &Verdict) -> bool {
    verdict.reasons.contains(&Reason::Beacon)
}

/// A name of its own for each number.
fn name(number: usize) -> String {
    format!("harrogate-orchard-{number}.org.uk")
}

#[test]
fn a_name_like_malwares_is_suspicious_only_from_a_program() {
    let engine = engine();
    for hello in [GO, WINDOWS] {
        for call in [Call::new(hello, LIKE_MALWARE), Call::new(hello, LIKE_MALWARE).showing(&benign())] {
            let verdict = call.at(&engine, 0);
            assert_eq!(
                (verdict.score, verdict.basis, &verdict.reasons[..]),
                (Some(55), Some(Basis::Name), &[Reason::UnknownName][..])
            );
            assert!(verdict.findings[0].contains(LIKE_MALWARE));
        }
    }
    let quiet = [
        Call::new(CHROME, LIKE_MALWARE),
        Call::new("", LIKE_MALWARE),
        Call::new(GO, LITTLE_KNOWN),
        Call::new(GO, "www.google.com"),
        Call::new(GO, LIKE_MALWARE).to("10.0.0.9:443"),
        Call::new(TOR, "www.qzxkwvjrtpl.com").sized(592),
    ];
    assert_eq!(quiet.map(|call| call.at(&engine, 0).level()), [Level::Unscored; 6]);
}

#[test]
fn a_beacon_says_how_often_for_how_long_and_who_else() {
    let (engine, call) = (engine(), Call::new(CHROME, LITTLE_KNOWN));
    let verdicts: Vec<_> =
        (0..=180).map(|visit| call.at(&engine, 60 * visit + [0, 12, 0, -12][visit as usize % 4])).collect();
    assert_eq!(verdicts.iter().position(is_beacon), Some(14));
    let last = &verdicts[180];
    assert_eq!(
        (last.level(), last.basis, last.beacon_seconds),
        (Level::Suspicious, Some(Basis::History), Some(60))
    );
    assert_eq!(last.findings, ["every 60 s ± 20% for 3 hours; no other client uses it"]);
    assert_eq!(engine.counters.get(Counter::Beacons), 167);
}

/// The share of 300 clients, each with its own server, that are taken for beacons.
fn found(visits: usize, mut gap: impl FnMut(&mut dyn Rng, f64) -> f64) -> f64 {
    let (engine, rng) = (engine(), &mut leafscore_lab::rng(0, "gaps"));
    let is_found = |&number: &usize| {
        let (call, sleep) = (
            Call::new([CHROME, GO, WINDOWS, ""][number % 4], &name(number)),
            30.0 * 120f64.powf(rng.random()),
        );
        let times = (0..visits).scan(0.0, |time, _| Some(std::mem::replace(time, *time + gap(rng, sleep))));
        times.map(|time| call.at(&engine, time as i64)).any(|verdict| is_beacon(&verdict))
    };
    (0..300).filter(is_found).count() as f64 / 300.0
}

#[test]
fn jitter_and_pauses_do_not_hide_a_beacon_and_chance_seldom_makes_one() {
    let jittered = |rng: &mut dyn Rng, sleep: f64| sleep * rng.random_range(0.5..1.5);
    let shares = [
        found(40, jittered),
        found(40, |rng, sleep| jittered(rng, sleep) + if rng.random_bool(0.03) { 30_000.0 } else { 0.0 }),
        found(40, |rng, sleep| -sleep * rng.random::<f64>().ln()),
        found(100, |rng, sleep| sleep * (rng.random::<f64>().powf(-1.0) - 1.0).min(1000.0)),
    ];
    println!("Beacons found at ±50%, the same with pauses, random visits, bursts: {shares:.3?}");
    assert!(shares[0] >= 0.99 && shares[1] >= 0.9 && shares[2] <= 0.02 && shares[3] <= 0.01);
}

#[test]
fn retries_neighbours_and_disorder_do_not_hide_the_pace() {
    let pace = |times: &mut dyn Iterator<Item = i64>| {
        let (engine, call) = (engine(), Call::new(GO, LITTLE_KNOWN));
        times.map(|time| call.at(&engine, time)).last().unwrap().beacon_seconds
    };
    let each = |offsets: &'static [i64], sleep: i64| {
        (0..16).flat_map(move |visit| offsets.iter().map(move |offset| sleep * visit + offset))
    };
    assert_eq!(pace(&mut each(&[0, 3, 9], 600)), Some(600));
    assert_eq!(pace(&mut each(&[0, 22, 71], 300)), Some(300));
    assert_eq!(pace(&mut each(&[0, 160, 220], 300)), Some(300));
    assert_eq!(pace(&mut each(&[120, 0, 60], 180)), Some(60));
    assert_eq!(pace(&mut each(&[0], 60).chain(each(&[9000], 1800))), Some(1800));
    assert_eq!(pace(&mut each(&[0], 1800).chain(each(&[30_000], 20))), Some(20));
    assert_eq!(pace(&mut each(&[0, 3, 9], 600).map(|time| -time)), Some(600));
    assert_eq!(pace(&mut each(&[0], DAY)), Some(86_400));
    assert_eq!(pace(&mut (0..200).map(|visit| 5 * visit)), Some(5));
    // A download in many connections, and a few minutes of polling.
    assert_eq!([pace(&mut (0..2000)), pace(&mut each(&[0], 30))], [None; 2]);
}

#[test]
fn new_addresses_subdomains_and_proxies_do_not_split_a_beacon() {
    let changes: [fn(i64) -> Call; 4] = [
        |visit| Call::new(CHROME, LITTLE_KNOWN).to(format!("203.0.113.{visit}:443")),
        |visit| Call::new(CHROME, &format!("v{visit}.{}", name(0))),
        |_| Call::new(CHROME, LITTLE_KNOWN).to("10.0.0.1:3128"),
        |visit| Call::new(CHROME, LITTLE_KNOWN).from(format!("2001:db8:1:2::{:x}", 77 * (visit / 6))),
    ];
    for change in changes {
        let engine = engine();
        assert!(is_beacon(&(0..80).map(|visit| change(visit).at(&engine, 14_400 * visit)).last().unwrap()));
    }
}

#[test]
fn a_steady_pace_alone_is_no_alarm() {
    let quiet = [
        Call::new(GO, "www.google.com"),
        Call::new(CHROME, "cloudflare-ech.com"),
        Call::new(CHROME, "ech.harrogate-orchard.org.uk"),
        Call::new(GO, LITTLE_KNOWN).to("10.0.0.9:443"),
        Call::new(GO, LITTLE_KNOWN).to("203.0.113.9:993"),
    ];
    assert_eq!(quiet.map(|call| call.beacons(&engine(), 0).level()), [Level::Unscored; 5]);

    let (nameless, engine) = (Call::new(WINDOWS, ""), engine());
    Call::new(CHROME, "www.microsoft.com").at(&engine, 0);
    assert!(!is_beacon(&nameless.beacons(&engine, 0)));
    assert!(is_beacon(&nameless.to("203.0.113.10:443").beacons(&engine, 0)));
}

#[test]
fn each_of_a_few_clients_is_a_beacon_and_none_of_many() {
    for network in ["10.0.0.", "2001:db8::"] {
        let flagged = |clients: i64| {
            let (engine, call) = (engine(), Call::new(GO, LITTLE_KNOWN));
            let round = |visit: i64| {
                (0..clients)
                    .filter(|client| {
                        is_beacon(
                            &call.from(format!("{network}{client}")).at(&engine, 600 * visit + 7 * client),
                        )
                    })
                    .count()
            };
            (0..20).map(round).max().unwrap()
        };
        assert_eq!([9, 10, 43].map(flagged), [9, 0, 0]);
    }
}

#[test]
fn a_maker_excuses_the_certificate_and_not_the_behaviour() {
    for (shape, name) in [("unifi", ""), ("traefik", ""), ("traefik", "www.google.com")] {
        let (engine, call) = (engine(), Call::new(WINDOWS, name).showing(&of_shape(shape, 0)));
        assert_eq!(call.at(&engine, 0).level(), Level::Benign);
        assert!(is_beacon(&call.beacons(&engine, 0)), "{shape} {name}");
    }
}

#[test]
fn only_a_home_made_new_beacon_pages() {
    let after = |hours: i64, call: &Call| {
        let engine = engine();
        Call::new(CHROME, "www.google.com").to("198.51.100.1:443").at(&engine, 0);
        call.beacons(&engine, 3600 * hours)
    };
    let implant = Call::new(GO, "").sized(700);
    let verdict = after(25, &implant);
    assert_eq!((verdict.score, verdict.basis), (Some(90), Some(Basis::History)));
    assert_eq!(verdict.reasons[..], [Reason::Beacon, Reason::HomeMadeOutside, Reason::NewServer]);
    assert_eq!(after(25, &Call::new(CHROME, LIKE_MALWARE).sized(700)).level(), Level::Malicious);
    assert_eq!(after(23, &implant).level(), Level::Suspicious);
    let others = [
        Call::new(GO, LIKE_MALWARE),
        Call::new(GO, LITTLE_KNOWN).sized(700),
        Call::new(GO, "qz81.duckdns.org").sized(700),
        implant.to("203.0.113.9:993"),
        Call::new(&GO.replace("-43-", "-16-43-"), "").sized(700).to("203.0.113.9:22000"),
    ];
    assert_eq!(others.map(|call| after(25, &call).level()), [Level::Suspicious; 5]);
}

#[test]
fn a_name_or_alpn_no_longer_hides_a_small_certificate() {
    let calls = [
        Call::new(GO, "www.google.com"),
        Call::new(CHROME, LITTLE_KNOWN),
        Call::new(CHROME, ""),
        Call::new(GO, "www.k4tw2zqxa.com"),
    ];
    for call in calls {
        assert_eq!(call.sized(800).at(&engine(), 0).reasons[0], Reason::HomeMadeOutside);
    }
    // An implant with a browser's hello and a famous name takes longer.
    assert!(is_beacon(&Call::new(CHROME, "www.google.com").sized(800).beacons(&engine(), 0)));
}

#[test]
fn an_inspection_proxy_is_learned_for_its_clients_and_then_for_the_site() {
    let engine = engine();
    let level = |client: usize, hello, name| {
        Call::new(hello, name).sized(800).from(format!("10.0.0.{client}")).at(&engine, 0).level()
    };
    for client in 0..10 {
        assert_eq!(level(99, GO, LITTLE_KNOWN), Level::Suspicious);
        for (hello, name) in [
            (CHROME, "www.google.com"),
            (CHROME, "github.com"),
            (WINDOWS, "login.live.com"),
            (GO, LITTLE_KNOWN),
        ] {
            assert_eq!(level(client, hello, name), Level::Unscored, "{name}");
        }
    }
    assert_eq!([level(99, GO, LITTLE_KNOWN), level(99, GO, "")], [Level::Unscored, Level::Suspicious]);
    assert!(!is_beacon(&Call::new(WINDOWS, "login.live.com").sized(800).beacons(&engine, 0)));
}

#[test]
fn an_allowed_host_covers_its_name_and_history_and_no_certificate() {
    let scratch = Scratch::default();
    let engine = with(Settings {
        allow_lists: vec![scratch.write("allow", format!("host {LIKE_MALWARE}"))],
        ..Settings::default()
    });
    let call = Call::new(GO, &format!("api.{LIKE_MALWARE}"));
    let verdict = call.beacons(&engine, 0);
    assert!(is_beacon(&verdict) && verdict.allowed.is_some());
    let borrowed = call.sized(800).at(&engine, 1200);
    assert_eq!((&borrowed.reasons[..], borrowed.allowed), (&[Reason::HomeMadeOutside][..], None));
    let too_wide =
        Settings { allow_lists: vec![scratch.write("wide", "host workers.dev")], ..Settings::default() };
    assert!(Engine::new(too_wide).1[0].to_string().contains("anyone"));
}

#[test]
fn the_history_outlasts_a_restart_and_is_shared_by_hearing() {
    let (scratch, call) = (Scratch::default(), Call::new(GO, LITTLE_KNOWN));
    let restarted = |visit: i64| {
        let engine = with(Settings { state: Some(scratch.path("state")), ..Settings::default() });
        (call.at(&engine, 600 * visit), engine.save().unwrap()).0
    };
    assert_eq!((0..9).map(restarted).position(|verdict| is_beacon(&verdict)), Some(7));

    let workers = [engine(), engine(), engine()];
    let shared = |visit: i64| {
        let judgement = workers[visit as usize % 3].judge(&call.seen(600 * visit));
        assert!(judgement.is_news);
        workers.iter().for_each(|worker| worker.hear_of(&call.seen(600 * visit)));
        judgement.verdict
    };
    assert_eq!((0..9).map(shared).position(|verdict| is_beacon(&verdict)), Some(7));
}

#[test]
fn a_flood_of_names_pushes_out_no_beacon_and_makes_no_server_new() {
    let (engine, known, starting) = (engine(), Call::new(GO, LITTLE_KNOWN), Call::new(GO, LIKE_MALWARE));
    known.beacons(&engine, 0);
    (0..4).for_each(|visit| _ = starting.at(&engine, 2 * DAY + 600 * visit));
    let mut flood = Call::new("", "");
    for number in 0..1_500_000 {
        flood.handshake.client.as_mut().unwrap().sni = Some(format!("n{number}.net").into());
        flood.at(&engine, 2 * DAY + 1801 + number / 3000);
        assert!(number != 900_000 || engine.counters.get(Counter::HistoryEvictions) == 0);
    }
    assert!(engine.counters.get(Counter::HistoryEvictions) > 400_000);
    assert!(engine.preview(&known.seen(1200)).verdict.beacon_seconds.is_some());
    assert!(is_beacon(&(4..8).map(|visit| starting.at(&engine, 2 * DAY + 600 * visit)).last().unwrap()));
    assert!(!engine.judge(&Call::new(GO, "n1.net").seen(2 * DAY + 5000)).past.unwrap().is_new);
}

#[test]
fn adapt_learns_the_sites_domains_but_not_behind_a_home_made_certificate() {
    let mut capture = Capture::default();
    for visit in 0..15 {
        for (place, (name, server)) in
            [(name(0), Server13::PUBLIC), (name(1), Server13::SMALL)].into_iter().enumerate()
        {
            let flow =
                Flow::number(2 * visit + place).from(&format!("10.0.0.7:{}", 40_000 + 2 * visit + place));
            capture.tcp(flow, &server.answering(&Hello::new(Some(&format!("api.{name}"))))).wait(30);
        }
    }
    let scratch = Scratch::with_capture(&capture.bytes);
    let said =
        text(&succeed(&mut scratch.leafscore(&["adapt", "--benign", "in.pcap", "-o", "model"])).stderr);
    assert!(said.contains(&name(0)) && !said.contains(&name(1)), "{said}");
    assert_eq!(column(&scratch.replay(&[])[28..], "basis"), ["history", "history"]);
    assert_eq!(column(&scratch.replay(&["--model", "model"])[28..], "basis"), ["-", "history"]);
}

#[test]
fn a_proxy_that_looked_up_a_famous_name_is_the_source_of_its_small_certificate() {
    let levels = ["www.google.com:443", "203.0.113.9:443", "harrogate-orchard.org.uk:443"].map(|target| {
        let mut call = Call::new(GO, "www.google.com").sized(800).to("10.0.0.1:3128");
        call.handshake.route = Route::Tunnel(Target::parse(target));
        call.at(&engine(), 0).level()
    });
    assert_eq!(levels, [Level::Unscored, Level::Suspicious, Level::Suspicious]);
}

#[test]
fn a_name_that_many_clients_ask_for_is_no_longer_unknown() {
    let (engine, call) = (engine(), Call::new(GO, LIKE_MALWARE));
    let is_flagged = |client: &usize| call.from(format!("10.0.0.{client}")).at(&engine, 0).score.is_some();
    assert_eq!((0..40).filter(is_flagged).count(), 9);
}
