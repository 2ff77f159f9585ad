//! Scored records as JSON lines, a table or CSV.

use crate::output::{
    self, eve,
    rows::{Column, Format, Rows},
    table,
};
use leafscore_core::{Route, Verdict, json::Object, x509::Certificate};
use leafscore_input::{Event, Evidence, Printed, Record, Spelling};
use serde_json::json;
use std::{
    io::{self, BufWriter, Stdout, Write},
    net::SocketAddr,
    path::Path,
    sync::{Mutex, PoisonError},
};

const COLUMNS: &[Column] = &[
    ("file", 0),
    ("line", 0),
    ("time", 0),
    ("client", 0),
    ("score", 0),
    ("verdict", 0),
    ("server", 0),
    ("sni", 0),
    ("subject", 0),
    ("issuer", 0),
    ("certificate", 0),
    ("count", 0),
    ("basis", 0),
    ("why", 0),
    ("maker", 0),
    ("findings", 0),
];
const TABLE: &[Column] =
    &[("score", 5), ("verdict", 10), ("client", 15), ("server", 21), ("name", 40), ("why", 1)];

const USUAL_LINE: usize = 1024;

/// Prints the records that have a verdict. Any number of threads may render them.
pub struct Printer {
    format: Format,
    /// With the first error, after which nothing is written.
    out: Mutex<io::Result<BufWriter<Stdout>>>,
}

impl Printer {
    pub fn new(format: Format) -> io::Result<Self> {
        Ok(Self { format, out: Mutex::new(Ok(Rows::of(format, columns(format))?.out)) })
    }

    /// Writes after `wait` has returned. The error is the kind of the first that there was.
    pub fn print(&self, path: &Path, events: &[Event<'_>], wait: &dyn Fn()) -> Result<(), io::ErrorKind> {
        let (file, text) = (path.to_string_lossy(), Vec::with_capacity(USUAL_LINE * events.len()));
        let mut rows = Rows::continuing(self.format, columns(self.format), text);
        let rendered = events.iter().try_for_each(|event| {
            let Event::Record(record @ Record { verdict: Some(verdict), .. }) = event else { return Ok(()) };
            match self.format {
                Format::Table => write_row(&mut rows, record, verdict),
                Format::Csv => write_csv(&mut rows, &file, record, verdict),
                Format::Eve => {
                    write_eve(&mut Object::line(&mut rows.out), &file, record, verdict);
                    Ok(())
                }
            }
        });
        wait();
        let mut state = self.out.lock().unwrap_or_else(PoisonError::into_inner);
        let out = state.as_mut().map_err(|error| error.kind())?;
        let written = rendered.and_then(|()| out.write_all(&rows.out)).and_then(|()| match events {
            [.., Event::Idle] => out.flush(),
            _ => Ok(()),
        });
        written.map_err(|error| {
            let kind = error.kind();
            *state = Err(error);
            kind
        })
    }

    pub fn finish(self) -> io::Result<()> {
        self.out.into_inner().unwrap_or_else(PoisonError::into_inner)?.flush()
    }
}

fn columns(format: Format) -> &'static [Column] {
    if format == Format::Table { TABLE } else { COLUMNS }
}

/// It holds all that the record was judged by, so that it can be read again.
fn write_eve(line: &mut Object<'_>, file: &str, record: &Record<'_>, verdict: &Verdict) {
    record.time.inspect(|&time| eve::timestamp(line, time));
    line.word("event_type", "tls");
    record.client.inspect(|client| eve::endpoint(line, ["src_ip", "src_port"], client));
    record.server.inspect(|server| eve::endpoint(line, ["dest_ip", "dest_port"], server));
    record.sensor.as_ref().inspect(|sensor| line.text("host", sensor));
    line.text("file", file);
    for (name, value, usual) in [("line", record.line, 0), ("count", record.count, 1)] {
        if value != usual {
            line.value(name, &value);
        }
    }
    let mut tls = line.object("tls");
    match &record.evidence {
        Evidence::Whole(chain) => {
            _ = chain.leaf().and_then(Certificate::parse).inspect(|leaf| eve::describe(&mut tls, leaf))
        }
        Evidence::Fields(printed) => describe(&mut tls, printed),
        _ => {}
    }
    record.id.as_ref().inspect(|id| tls.text("fingerprint", id));
    record.sni.as_ref().inspect(|sni| tls.text("sni", sni));
    record.ja3.as_ref().inspect(|hash| tls.object("ja3").text("hash", hash));
    record.ja4.as_ref().inspect(|ja4| tls.text("ja4", ja4));
    eve::tunnel(&mut tls, &record.route);
    drop(tls);
    line.verdict(verdict);
}

/// With the names as their source spelled them.
fn describe(tls: &mut Object<'_>, printed: &Printed<'_>) {
    tls.text("subject", &printed.subject);
    tls.text("issuerdn", &printed.issuer);
    if printed.spelling != Spelling::Suricata {
        tls.value("spelling", &printed.spelling);
    }
    printed.serial.as_ref().inspect(|serial| tls.text("serial", serial));
    for (name, time) in [("notbefore", printed.not_before), ("notafter", printed.not_after)] {
        time.and_then(eve::date_time).inspect(|time| tls.plain(name, |out| out.extend_from_slice(time)));
    }
}

fn endpoint(endpoint: SocketAddr) -> String {
    if endpoint.port() == 0 { endpoint.ip().to_string() } else { endpoint.to_string() }
}

/// For people: a tunnel shows its target, and each finding has a line of its own.
fn write_row(rows: &mut Rows<Vec<u8>>, record: &Record<'_>, verdict: &Verdict) -> io::Result<()> {
    let server = match &record.route {
        Route::Tunnel(Some(target)) => Some(target.to_string()),
        _ => record.server.map(endpoint),
    };
    let subject = || leafscore_cases::names(record).map(|[subject, _]| subject);
    let maker = verdict.maker.map(|maker| format!("made by {maker}"));
    let why: Vec<_> =
        maker.into_iter().chain([table::why(verdict)]).filter(|part| !part.is_empty()).collect();
    rows.write(&[
        json!(verdict.score),
        json!(verdict.level().code()),
        json!(record.client.map(|client| client.ip())),
        json!(server),
        json!(record.sni.as_deref().map(String::from).or_else(subject)),
        json!(why.join("; ")),
    ])?;
    verdict
        .findings
        .iter()
        .try_for_each(|finding| writeln!(rows.out, "{:7}{}", "", output::printable(finding)))
}

fn write_csv(rows: &mut Rows<Vec<u8>>, file: &str, record: &Record<'_>, verdict: &Verdict) -> io::Result<()> {
    let [subject, issuer] = leafscore_cases::names(record).unwrap_or_default();
    let time = record.time.and_then(|time| jiff::Timestamp::from_microsecond(time).ok());
    rows.write(&[
        json!(file),
        json!(Some(record.line).filter(|&line| line > 0)),
        json!(time.map(|time| time.to_string())),
        json!(record.client.map(endpoint)),
        json!(verdict.score),
        json!(verdict.level().code()),
        json!(record.server.map(endpoint)),
        json!(record.sni),
        json!(subject),
        json!(issuer),
        json!(record.certificate_id()),
        json!(record.count),
        json!(verdict.basis.map(|basis| basis.code())),
        json!(table::why(verdict)),
        json!(verdict.maker.as_deref()),
        json!(verdict.findings.join(" ")),
    ])
}
