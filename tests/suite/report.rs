//! `--report`, in a real browser.

use leafscore_tests::{
    certificates::{benign, malicious, mint},
    net::Capture,
    programs::{Scratch, on_path, root, skip, succeed, text},
    tls,
};

#[test]
fn the_page_shows_markup_as_text_and_sorts_and_searches() {
    let named = mint("library = 'go'\nsubject = 'CN=plain'");
    let markup = "</script><img src=x onerror=document.title=1><!--";
    let connections = [
        tls::showing(None, &benign()),
        tls::showing(Some(markup), &named),
        tls::showing(None, &malicious()),
        tls::resumed(None),
    ];
    let scratch = Scratch::with_capture(&Capture::of(connections).bytes);
    assert!(
        !scratch.leafscore(&["replay", "--report", "in.pcap", "in.pcap"]).output().unwrap().status.success()
    );
    for command in ["replay", "score"] {
        succeed(&mut scratch.leafscore(&[command, "in.pcap", "--report", "page.html"]));
        if !on_path("chromium") || !root().join("build/python/bin/python").exists() {
            return skip("there is no chromium").unwrap_or(());
        }
        let seen = leafscore_tests::peers::python("browse.py", |python| {
            python.arg(scratch.path("page.html")).arg("onerror")
        })
        .unwrap();
        assert_eq!(seen["title"], "leafscore report");
        assert_eq!([&seen["images"], &seen["errors"], &seen["rows"], &seen["found"]], [0, 0, 3, 1], "{seen}");
        assert!(
            seen["first"].as_str().unwrap().contains("AsyncRAT")
                && seen["match"].as_str().unwrap().contains(markup)
        );
        assert!(!seen["lowest"].as_str().unwrap().contains("AsyncRAT"));
        assert!(!text(&scratch.read("page.html")).contains("<img"));
    }
}
