//! The triage as one self-contained page. `page.js` describes the blocks and cells that are made here.

mod page;

pub use page::page;

use crate::{
    export, time,
    triage::{Case, Client, Server, Sign, Span, Timeline},
};
use itertools::Itertools;
use leafscore_core::{Hidden, Verdict};
use leafscore_input::{
    Account,
    verdicts::{grounds, standing},
};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// Rows of one table. The worst are kept.
const MOST_ROWS: usize = 50_000;
/// Items of one list: inputs, problems, or a cluster's members.
const MOST_LISTED: usize = 200;
/// In the order in which their bars are stacked.
const STANDINGS: [&str; 5] = ["malicious", "suspicious", "unscored", "benign", "allowed"];

pub struct Cluster {
    pub shares: Vec<String>,
    /// Each one's name and score, the most typical first.
    pub members: Vec<(String, Option<u8>)>,
}

pub fn traffic_page(case: &Case, groups: Vec<Cluster>, coverage: &Account) -> anyhow::Result<String> {
    let is_empty = case.servers.is_empty() && case.loose.is_empty();
    // A report of nothing must not take the place of a good one.
    if is_empty && (coverage.inputs.is_empty() || !coverage.problems.is_empty()) {
        anyhow::bail!("no report is written, since nothing could be read");
    }
    let (allowed, servers): (Vec<_>, Vec<_>) = case.servers.iter().partition(|server| server.is_allowed());
    let clients = Client::all_of(servers.iter().copied());
    let blocks = [
        Some(figures(case, &clients)),
        Some(facts(case, coverage)),
        table(
            "Clients, the worst first",
            "The count and times are of a client's connections to flagged servers or, if it has none, to its worst.",
            5,
            clients.iter().map(client_row),
        ),
        timeline(case),
        server_table(
            "Servers, the worst first",
            "Malicious servers come first, then suspicious ones. Signs order the rows further, and do not change a score.",
            servers,
        ),
        server_table("Allowed servers", "The allow-list covers these.", allowed),
        server_table(
            "Certificates on no server",
            "No connection in the input showed these.",
            case.loose.iter().collect(),
        ),
        indicators(case),
        hidden(case),
        clusters(groups),
    ];
    Ok(page(&Vec::from_iter(blocks.into_iter().flatten())))
}

/// Each cell comes with its heading. A table that has no rows is left out.
fn table<const N: usize>(
    title: &str,
    note: &str,
    page: usize,
    rows: impl ExactSizeIterator<Item = [(&'static str, Value); N]>,
) -> Option<Value> {
    let cut =
        (rows.len() > MOST_ROWS).then(|| format!(" These are the first {MOST_ROWS} of {}.", rows.len()));
    let (note, mut rows) = (note.to_owned() + &cut.unwrap_or_default(), rows.take(MOST_ROWS).peekable());
    let columns = rows.peek()?.iter().map(|cell| cell.0).collect_vec();
    let mut table = json!({"title": title, "note": note, "columns": columns, "page": page});
    table["rows"] = rows.map(|row| Value::from_iter(row.map(|cell| cell.1))).collect();
    Some(table)
}

fn figures(case: &Case, clients: &[Client<'_>]) -> Value {
    let count = |word| case.count(word);
    json!({"figures": [
        ["clients of flagged servers", clients.iter().filter(|client| client.worst().is_flagged()).count()],
        ["malicious servers", count("malicious")],
        ["suspicious servers", count("suspicious")],
        ["unscored servers", count("unscored")],
        ["servers", case.servers.len()],
        ["connections", case.connections()],
    ]})
}

fn facts(case: &Case, coverage: &Account) -> Value {
    let all = || case.servers.iter().chain(&case.loose);
    let span: Span = all().map(Server::span).sum();
    let models = all().map(|server| server.verdict.model.as_str()).unique().sorted().join(" and ");
    let period = span.first.map(|_| format!("{} to {} UTC", time::plain(span.first), time::plain(span.last)));
    let problems = if coverage.problems.is_empty() {
        json!("nothing")
    } else {
        listed(coverage.problems.iter().cloned())
    };
    let mut facts = vec![
        ("Inputs", listed(coverage.inputs.iter().cloned())),
        ("Not read", problems),
        ("Period", period.unwrap_or("unknown".into()).into()),
        ("Judged by", format!("leafscore {}, model {models}", env!("CARGO_PKG_VERSION")).into()),
    ];
    facts.extend(case.advice().map(|advice| ("Home network", advice.into())));
    json!({"facts": facts})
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
    let others = if server.has_other_names { " and others" } else { "" };
    let name = server.sni.as_ref().map(|sni| format!("name: {sni}{others}"));
    let proxy = server.address.filter(|_| server.is_tunnel && server.target.is_some());
    let proxy = proxy.map(|proxy| format!("through {proxy}"));
    json!({"lines": Value::from_iter([server.place()].into_iter().chain(name).chain(proxy)), "style": "server"})
}

fn why_cell(verdict: &Verdict, signs: &[Sign]) -> Value {
    let signs = |label: &str, raises: bool| {
        let words = signs.iter().filter(|sign| sign.raises() == raises).join(", ");
        (!words.is_empty()).then(|| format!("{label}: {words}."))
    };
    let allowed = verdict.allowed.as_ref().map(|entry| format!("Allowed by {entry}."));
    let lines = allowed.into_iter().chain(grounds(verdict).map(String::from));
    json!({"lines": Value::from_iter(lines.chain(signs("Ranked up", true)).chain(signs("Ranked down", false))), "style": "why"})
}

fn client_row(client: &Client<'_>) -> [(&'static str, Value); 8] {
    let (span, worst) = (client.concern(), client.worst());
    [
        ("Client", json!({"lines": [client.address], "style": "server"})),
        ("Verdict", verdict_cell(&worst.verdict)),
        ("Worst server", server_cell(worst)),
        ("Flagged servers", client.flagged().count().into()),
        ("Connections", span.connections.into()),
        ("First (UTC)", time::plain(span.first).into()),
        ("Last (UTC)", time::plain(span.last).into()),
        ("Why", why_cell(&Verdict::default(), &client.signs())),
    ]
}

fn server_table(title: &str, note: &str, servers: Vec<&Server>) -> Option<Value> {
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
        [
            ("#", (place + 1).into()),
            ("Verdict", verdict_cell(&server.verdict)),
            ("Server", server_cell(server)),
            ("Clients", json!(server.clients())),
            ("Connections", span.connections.into()),
            ("First (UTC)", time::plain(span.first).into()),
            ("Last (UTC)", time::plain(span.last).into()),
            ("Why", why_cell(&server.verdict, &server.signs)),
            ("Certificate", json!({"lines": [subject.or(hidden)], "more": details, "style": "prose"})),
        ]
    };
    table(title, note, 20, servers.into_iter().enumerate().map(row))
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
    let all = export::indicators(case, Server::is_malicious, &[]);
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
        let (cause, count) = (why.code().into(), servers().count().into());
        (connections > 0).then(|| [("Cause", cause), ("Servers", count), ("Connections", connections.into())])
    };
    let rows: Vec<_> = Hidden::ALL.iter().filter_map(row).collect();
    let note = "These are in the table of servers too. An unscored server is not known to be benign.";
    table("Servers with a hidden certificate", note, 20, rows.into_iter())
}

fn clusters(groups: Vec<Cluster>) -> Option<Value> {
    let row = |Cluster { shares, members }| {
        [
            ("Certificates", members.len().into()),
            ("Highest score", json!(members.iter().map(|member| member.1).max())),
            ("What they share", json!({"lines": shares, "style": "prose"})),
            ("Members", listed(members.into_iter().map(|member| member.0))),
        ]
    };
    let note = "Certificates that are built alike, the most typical of each group first.";
    table("Clusters", note, 24, groups.into_iter().map(row))
}
