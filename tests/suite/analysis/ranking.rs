//! The order of the triage, with the facts from the engine and verdicts that each test sets.

use leafscore_cases::triage::{Case, Client, Triage};
use leafscore_core::{Hidden, Reason, Verdict, logged::Printed};
use leafscore_engine::{Engine, Judgement, Settings};
use leafscore_input::{Evidence, Record, Scorer, capture::SECOND};

/// A client's last byte, a server, its name, its connections a minute apart, and its verdict.
type Beacon<'a> = (u8, &'a str, &'a str, i64, Verdict);

fn hidden() -> Verdict {
    Verdict { hidden: Some(Hidden::Tls13), ..Verdict::default() }
}

fn scored(score: u8, reasons: &[Reason]) -> Verdict {
    Verdict { score: Some(score), reasons: reasons.iter().copied().collect(), ..Verdict::default() }
}

fn case(beacons: &[Beacon<'_>]) -> Case {
    let mut triage = Triage::new(false);
    let scorer =
        Scorer::new(Engine::new(Settings { keeps_every_server: true, ..Settings::default() }).0.into());
    for (client, server, name, count, verdict) in beacons {
        let issued =
            Printed { subject: format!("CN={name}").into(), issuer: "CN=R1".into(), ..Printed::default() };
        for beat in 0..*count {
            let record = Record {
                time: Some((leafscore_tests::net::START + 60 * beat) * SECOND),
                client: Some(([10, 0, 0, *client], 50_000).into()),
                server: server.parse().ok(),
                sni: Some((*name).into()),
                is_nameless: name.is_empty(),
                ..Record::new(0, verdict.hidden.map_or(Evidence::Fields(issued.clone()), Evidence::Hidden))
            };
            let judgement = Judgement { verdict: verdict.clone(), ..scorer.judge(&record, None) };
            triage.add(&scorer, &record, &judgement);
        }
    }
    triage.finish(&Default::default())
}

/// The beacons are given worst first, and read in the opposite order.
#[track_caller]
fn assert_ranked(beacons: &[Beacon<'_>]) {
    let ranked = case(&beacons.iter().rev().cloned().collect::<Vec<_>>());
    let places: Vec<_> = ranked.servers.iter().map(|server| server.place()).collect();
    assert_eq!(places, beacons.iter().map(|beacon| beacon.1).collect::<Vec<_>>());
}

#[test]
fn verdicts_come_first_then_signs_and_allowed_servers_last() {
    assert_ranked(&[
        (1, "203.0.113.1:443", "a.example.com", 1, scored(95, &[])),
        (1, "203.0.113.2:443", "", 300, scored(55, &[Reason::HomeMadeOutside])),
        (1, "203.0.113.3:443", "b.example.net", 1, scored(80, &[Reason::HomeMadeOutside])),
        (1, "203.0.113.4:4444", "", 900, hidden()),
        (1, "203.0.113.5:443", "login.example.org", 1, scored(85, &[Reason::PhishingName])),
        (1, "203.0.113.6:443", "www.example.edu", 1, scored(40, &[])),
        (1, "203.0.113.7:443", "", 900, Verdict { allowed: Some("lab".into()), ..scored(100, &[]) }),
    ]);
}

#[test]
fn a_few_nameless_visits_outrank_ordinary_clockwork() {
    assert_ranked(&[
        (1, "192.168.56.4:443", "", 8, hidden()),
        (1, "198.51.100.1:993", "", 60, hidden()),
        (1, "198.51.100.2:443", "a.example.com", 130, hidden()),
        (1, "198.51.100.3:443", "b.example.com", 120, hidden()),
        (1, "198.51.100.4:443", "c.example.com", 110, hidden()),
        (1, "1.1.1.1:443", "", 2, hidden()),
    ]);
}

#[test]
fn a_beacon_to_a_little_known_domain_outranks_one_to_a_well_known_domain() {
    let benign = || scored(0, &[]);
    assert_ranked(&[
        (1, "203.0.113.1:443", "cdn.quietharbour.net", 60, benign()),
        (1, "198.51.100.1:443", "a.example.com", 300, benign()),
        (1, "198.51.100.2:443", "b.example.com", 3, benign()),
        (1, "198.51.100.3:443", "c.example.com", 2, benign()),
        (1, "198.51.100.4:443", "d.example.com", 1, benign()),
    ]);
}

#[test]
fn a_client_is_ranked_by_its_own_contact() {
    let flagged = || scored(70, &[]);
    let case = case(&[(1, "203.0.113.1:443", "", 1, flagged()), (2, "203.0.113.1:443", "", 50, flagged())]);
    let clients = Client::all_of(&case.servers);
    assert_eq!(clients.iter().map(|client| client.concern().connections).collect::<Vec<_>>(), [50, 1]);
    assert_eq!(case.servers[0].clients(), clients.iter().map(|client| client.address).collect::<Vec<_>>());
}

#[test]
fn resumed_sessions_stay_with_a_client_whose_certificate_was_allowed() {
    let allowed = Verdict { allowed: Some("lab".into()), ..scored(100, &[]) };
    let at = "203.0.113.1:443";
    let case = case(&[(1, at, "", 1, allowed), (1, at, "", 9, hidden()), (2, at, "", 3, scored(100, &[]))]);
    let rows: Vec<_> = case.servers.iter().map(|row| (row.is_allowed(), row.span().connections)).collect();
    assert_eq!(rows, [(false, 3), (true, 10)]);
}

#[test]
fn names_without_end_share_a_row_that_hides_nothing_flagged() {
    let names: Vec<String> = (0..3000).map(|number| format!("{number}.example.com")).collect();
    let mut beacons: Vec<Beacon<'_>> =
        names.iter().map(|name| (1, "203.0.113.1:443", &**name, 1, hidden())).collect();
    beacons.push((2, "203.0.113.1:443", "bad.example.net", 1, scored(100, &[])));
    let servers = case(&beacons).servers;
    assert_eq!((servers.len(), servers[0].clients().len()), (1026, 1));
    assert_eq!(servers.iter().map(|server| server.span().connections).sum::<u64>(), 3001);
}
