//! The triage as a page. `page.js` describes the blocks and cells that are made here.

use crate::{
    export, time,
    triage::{Case, Client, Server, Sign, Span, Timeline},
};
use leafscore_core::{Hidden, Level, Verdict};
use leafscore_input::{Account, verdicts::standing};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// Rows of one table. The worst are kept.
const MOST_ROWS: usize = 50_000;
/// Items of one list: inputs, problems, or a cluster's members.
const MOST_LISTED: usize = 200;
/// In the order in which their bars are stacked.
const STANDINGS: [&str; 5] = ["malicious", "suspicious", "unscored", "benign", "allowed"];

/// A report of nothing must not take the place of a good one.
#[derive(Debug, thiserror::Error)]
#[error("no report is written, since nothing could be read")]
pub struct NothingRead;

pub struct Cluster {
    pub shares: Vec<String>,
    /// Each one's name and score, the most typical first.
    pub members: Vec<(String, Option<u8>)>,
}

pub fn traffic_page(case: &Case, groups: Vec<Cluster>, coverage: &Account) -> Result<String, NothingRead> {
    let is_empty = case.servers.is_empty() && case.loose.is_empty();
    if is_empty && (coverage.inputs.is_empty() || !coverage.problems.is_empty()) {
        return Err(NothingRead);
    }
    let (allowed, servers): (Vec<_>, Vec<_>) = case.servers.iter().partition(|server| server.is_allowed());
    let clients = Client::all_of(servers.iter().copied());
    let blocks = [
        Some(figures(case, &clients)),
        Some(facts(case, coverage)),
        table(
            "Clients, the worst first",
            "The count and times are of a client's connections to flagged servers or, if it has none, to its worst.",
            &[
                "Client",
                "Verdict",
                "Worst server",
                "Flagged servers",
                "Connections",
                "First (UTC)",
                "Last (UTC)",
                "Why",
            ],
            5,
            clients.iter().map(client_row),
        ),
        timeline(case),
        server_table(
            "Servers, the worst first",
            "Malicious servers come first, then suspicious ones. Signs order the rows further, and do not change a score.",
            servers.iter().copied(),
        ),
        server_table("Allowed servers", "The allow-list covers these.", allowed.iter().copied()),
        server_table(
            "Certificates on no server",
            "No connection in the input showed these.",
            case.loose.iter(),
        ),
        indicators(case),
        hidden(case),
        clusters(groups),
    ];
    Ok(super::page(&Vec::from_iter(blocks.into_iter().flatten())))
}

/// One that has no rows is left out.
fn table(
    title: &str,
    note: &str,
    columns: &[&str],
    page: usize,
    rows: impl ExactSizeIterator<Item = Value>,
) -> Option<Value> {
    let cut = if rows.len() > MOST_ROWS {
        format!(" These are the first {MOST_ROWS} of {}.", rows.len())
    } else {
        String::new()
    };
    let rows: Vec<Value> = rows.take(MOST_ROWS).collect();
    let mut table = json!({"title": title, "note": format!("{note}{cut}"), "columns": columns, "page": page});
    (!rows.is_empty()).then(|| {
        table["rows"] = rows.into();
        table
    })
}

fn figures(case: &Case, clients: &[Client<'_>]) -> Value {
    let count = |word| case.servers.iter().filter(|server| standing(&server.verdict) == word).count();
    json!({"figures": [
        ["clients of flagged servers", clients.iter().filter(|client| client.worst().is_flagged()).count()],
        ["malicious servers", count("malicious")],
        ["suspicious servers", count("suspicious")],
        ["unscored servers", count("unscored")],
        ["servers", case.servers.len()],
        ["connections", case.servers.iter().map(Server::span).sum::<Span>().connections],
    ]})
}

fn facts(case: &Case, coverage: &Account) -> Value {
    let all = || case.servers.iter().chain(&case.loose);
    let span: Span = all().map(Server::span).sum();
    let models: BTreeSet<&str> = all().map(|server| server.verdict.model.as_str()).collect();
    let period = span.first.map(|_| format!("{} to {} UTC", time::plain(span.first), time::plain(span.last)));
    let problems = if coverage.problems.is_empty() {
        json!("nothing")
    } else {
        listed(coverage.problems.iter().cloned())
    };
    let mut block = json!({"facts": [
        ["Inputs", listed(coverage.inputs.iter().cloned())],
        ["Not read", problems],
        ["Period", period.unwrap_or("unknown".into())],
        ["Judged by", format!("leafscore {}, model {}", env!("CARGO_PKG_VERSION"), Vec::from_iter(models).join(" and "))],
    ]});
    if let Some(facts) = block["facts"].as_array_mut() {
        facts.extend(case.advice().map(|advice| json!(["Home network", advice])));
    }
    block
}

fn listed(items: impl ExactSizeIterator<Item = String>) -> Value {
    let more = items.len().checked_sub(MOST_LISTED + 1).map(|more| format!("and {} more", more + 1));
    items.take(MOST_LISTED).chain(more).collect()
}

fn verdict_cell(verdict: &Verdict) -> Value {
    let score = verdict.score.map(|score| format!(" {score}")).unwrap_or_default();
    let who = verdict.family.or(verdict.maker).map(|name| name.to_string());
    let lines = Value::from_iter([format!("{}{score}", standing(verdict))].into_iter().chain(who));
    json!({"lines": lines, "style": standing(verdict), "key": verdict.score.map_or(-1, i16::from)})
}

fn server_cell(server: &Server) -> Value {
    let name = server
        .sni
        .as_ref()
        .map(|sni| format!("name: {sni}{}", if server.has_other_names { " and others" } else { "" }));
    let proxy = server
        .address
        .filter(|_| server.is_tunnel && server.target.is_some())
        .map(|proxy| format!("through {proxy}"));
    json!({"lines": Value::from_iter([server.place()].into_iter().chain(name).chain(proxy)), "style": "server"})
}

fn why_cell(verdict: &Verdict, signs: &[Sign]) -> Value {
    let reasons = verdict
        .reasons
        .iter()
        .filter(|_| verdict.findings.is_empty())
        .map(|reason| reason.words().to_owned());
    let signs = |label: &str, raises: bool| {
        let words: Vec<_> =
            signs.iter().filter(|sign| sign.raises() == raises).map(Sign::to_string).collect();
        (!words.is_empty()).then(|| format!("{label}: {}.", words.join(", ")))
    };
    let allowed = verdict.allowed.as_ref().map(|entry| format!("Allowed by {entry}."));
    let lines = allowed.into_iter().chain(verdict.findings.iter().cloned()).chain(reasons);
    json!({"lines": Value::from_iter(lines.chain(signs("Ranked up", true)).chain(signs("Ranked down", false))), "style": "why"})
}

fn client_row(client: &Client<'_>) -> Value {
    let (span, worst) = (client.concern(), client.worst());
    json!([
        {"lines": [client.address], "style": "server"},
        verdict_cell(&worst.verdict),
        server_cell(worst),
        client.flagged().count(),
        span.connections,
        time::plain(span.first),
        time::plain(span.last),
        why_cell(&Verdict::default(), &client.signs()),
    ])
}

fn server_table<'c>(
    title: &str,
    note: &str,
    servers: impl ExactSizeIterator<Item = &'c Server>,
) -> Option<Value> {
    let row = |(place, server): (usize, &Server)| {
        let span = server.span();
        let subject = server.certificates.first().map(|shown| shown.subject.clone());
        let hidden = server.verdict.hidden.map(|why| format!("hidden: {}", why.code()));
        let mut details = Vec::new();
        for (place, shown) in server.certificates.iter().enumerate() {
            let parts = [
                ("subject", Some(&shown.subject).filter(|_| place > 0)),
                ("issuer", Some(&shown.issuer)),
                ("SHA-1", shown.sha1.as_ref()),
                ("SHA-256", shown.sha256.as_ref()),
            ];
            details.extend(parts.into_iter().filter_map(|(label, text)| Some(format!("{label} {}", text?))));
        }
        details.extend(server.ja3.iter().map(|hash| format!("JA3 {hash}")));
        details.extend(server.ja4.iter().map(|hash| format!("JA4 {hash}")));
        json!([
            place + 1,
            verdict_cell(&server.verdict),
            server_cell(server),
            server.clients(),
            span.connections,
            time::plain(span.first),
            time::plain(span.last),
            why_cell(&server.verdict, &server.signs),
            {"lines": [subject.or(hidden)], "more": details, "style": "prose"},
        ])
    };
    let columns = [
        "#",
        "Verdict",
        "Server",
        "Clients",
        "Connections",
        "First (UTC)",
        "Last (UTC)",
        "Why",
        "Certificate",
    ];
    table(title, note, &columns, 20, servers.enumerate().map(row))
}

fn timeline(case: &Case) -> Option<Value> {
    let activities = || {
        case.servers.iter().flat_map(|server| {
            server.contacts.values().filter_map(move |contact| Some((server, contact.activity.as_deref()?)))
        })
    };
    let timeline = Timeline::over(activities().map(|pair| pair.1))?;
    let mut counts = vec![[0u64; STANDINGS.len()]; timeline.steps];
    for (server, activity) in activities() {
        let series = STANDINGS.iter().position(|&word| word == standing(&server.verdict))?;
        for (step, connections) in timeline.place(activity) {
            counts[step][series] = counts[step][series].saturating_add(connections);
        }
    }
    let label = |step: i64| {
        time::plain((timeline.start + step * timeline.unit).checked_mul(leafscore_input::capture::SECOND))
    };
    let bars: Vec<_> = counts.iter().zip(0..).map(|(counts, step)| json!([label(step), counts])).collect();
    let (length, unit) = [(86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second")]
        .into_iter()
        .find(|unit| unit.0 <= timeline.unit)?;
    let step = match timeline.unit / length {
        1 => unit.into(),
        several => format!("{several} {unit}s"),
    };
    let remarks = [
        (timeline.strays, "Not drawn, since they lie far from all others in time"),
        (timeline.spread, "Spread evenly, since only their first and last time are known"),
    ];
    let remarks =
        remarks.iter().filter(|remark| remark.0 > 0).map(|(count, what)| format!(" {what}: {count}."));
    Some(json!({
        "title": "Connections over time",
        "note": format!("Each has the colour of its server's verdict. Click a colour to hide it.{}", String::from_iter(remarks)),
        "x": "Time (UTC)", "y": format!("Connections per {step}"), "series": STANDINGS, "bars": bars,
    }))
}

fn indicators(case: &Case) -> Option<Value> {
    let all = export::indicators(
        case,
        |server| server.is_flagged() && server.verdict.level() == Level::Malicious,
        &[],
    );
    let of = |kinds: &[&str]| -> String {
        let values = export::distinct(&all).map(|(value, _)| value.parts());
        values.filter(|(kind, _)| kinds.contains(kind)).map(|(_, text)| text + "\n").collect()
    };
    let texts = [
        ("Addresses", of(&["address"])),
        ("Names", of(&["name"])),
        ("Certificates", of(&["sha1", "sha256"])),
        ("Blocklist", export::blocklist(&all)),
    ];
    let texts: Vec<_> = texts.into_iter().filter(|(_, text)| !text.is_empty()).collect();
    let withheld: BTreeSet<String> = all.into_iter().flat_map(|one| one.withheld).collect();
    let facts =
        Vec::from_iter((!withheld.is_empty()).then(|| json!(["Left out", listed(withheld.into_iter())])));
    (!texts.is_empty() || !facts.is_empty()).then(|| {
        json!({"title": "Indicators", "note": "Of the malicious servers, as far as they are safe to block.", "texts": texts, "facts": facts})
    })
}

fn hidden(case: &Case) -> Option<Value> {
    let row = |&why: &Hidden| {
        let servers = || case.servers.iter().filter(move |server| server.verdict.hidden == Some(why));
        let connections = servers().map(Server::span).sum::<Span>().connections;
        (connections > 0).then(|| json!([why.code(), servers().count(), connections]))
    };
    let rows: Vec<_> = Hidden::ALL.iter().filter_map(row).collect();
    let note = "These are in the table of servers too. An unscored server is not known to be benign.";
    table(
        "Servers with a hidden certificate",
        note,
        &["Cause", "Servers", "Connections"],
        20,
        rows.into_iter(),
    )
}

fn clusters(groups: Vec<Cluster>) -> Option<Value> {
    let row = |Cluster { shares, members }| {
        let (size, highest) = (members.len(), members.iter().map(|member| member.1).max());
        json!([size, highest, {"lines": shares, "style": "prose"}, listed(members.into_iter().map(|member| member.0))])
    };
    let note = "Certificates that are built alike, the most typical of each group first.";
    let columns = ["Certificates", "Highest score", "What they share", "Members"];
    table("Clusters", note, &columns, 24, groups.into_iter().map(row))
}
