//! Well-known domains, their tenants, and names like malware's.

use leafscore_core::{host::Host, names::Names};
use leafscore_lab::{corpus::Corpus, names::NameLists};
use leafscore_tests::programs::{root, shared};
use proptest::prelude::*;

fn domain(name: &str) -> Option<(String, bool)> {
    Names::EMBEDDED
        .domain(&Host::new(name.as_bytes()))
        .map(|domain| (domain.name.into(), domain.is_well_known))
}

fn lists() -> Option<NameLists> {
    let corpus = Corpus::load(&[shared("corpus")?, shared("corpus-2")?]).unwrap();
    Some(NameLists::load(&shared("names")?, &corpus).unwrap())
}

#[test]
fn a_tenant_does_not_inherit_the_fame_of_its_host() {
    let hosts = [
        "workers.dev",
        "trycloudflare.com",
        "azurewebsites.net",
        "duckdns.org",
        "publicvm.com",
        "wordpress.com",
        "gl.at.ply.gg",
        "blob.core.windows.net",
    ];
    for host in hosts {
        assert_eq!(domain(&format!("a.b.qz81.{host}")), Some((format!("qz81.{host}"), false)));
    }
    assert!(!domain("ec2-192-0-2-1.compute-1.amazonaws.com").unwrap().1);
    for name in [
        "WWW.Google.com.",
        "a.b.c.d.e.f.microsoft.com",
        "qz81-pa.googleapis.com",
        "s3.amazonaws.com",
        "www.bbc.co.uk",
        "login.windows.net",
        "www.duckdns.org",
    ] {
        assert!(domain(name).unwrap().1, "{name}");
    }
    assert_eq!(["localhost", "nas.lan", "192.0.2.1", ""].map(domain), [const { None }; 4]);
}

#[test]
fn the_embedded_names_are_what_training_gives() {
    let Some(lists) = lists() else { return };
    let (bytes, path) = (lists.train(), root().join("plugin/core/names.model"));
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&path, &bytes).unwrap();
    }
    assert!(std::fs::read(path).unwrap() == bytes, "run the tests with UPDATE=1");
}

#[test]
fn names_of_unseen_families_are_found() {
    let Some(lists) = lists() else { return };
    let table = lists.evaluate();
    println!("{table}");
    let percent = |row: usize| table.rows[row][3].split('%').next().unwrap().parse::<f64>().unwrap();
    assert!(percent(0) >= 60.0 && percent(1) <= 10.0);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_name_has_its_domain_at_its_end(start in "[a-cé.*_ -]{0,12}", end in "(com|co.uk|duckdns.org|ck|compute-1.amazonaws.com)\\.{0,2}") {
        let name = format!("{start}.{end}");
        let host = Host::new(name.as_bytes());
        if let Some(domain) = Names::EMBEDDED.domain(&host) {
            prop_assert!(host.as_str().ends_with(domain.name));
            Names::EMBEDDED.score(&domain);
        }
    }
}
