//! What rows mean: the one place where any log's row becomes a record.

use super::{
    imda,
    keys::{Dialect, Key},
    row::{Columns, Row},
};
use crate::{
    capture::{Micros, SECOND, Volume},
    certificates::decode_chain,
    event::Event,
    problem::{Other, Problem},
    record::{Evidence, Record},
    time,
};
use leafscore_core::{
    Hidden, Route, Target, ja3_hash,
    logged::{Printed, Spelling},
};
use std::{borrow::Cow, collections::BTreeMap};

/// The events of some rows, and what those rows show of their log.
#[derive(Default)]
pub struct Batch<'a> {
    pub events: Vec<Event<'a>>,
    /// Connections without a name. JSON leaves out what is unset, so they are known to be nameless
    /// only once some row of the log has shown that column.
    pub unnamed: Vec<usize>,
    /// One of them has columns that only a whole ssl.log has, where a name would have left a second trace.
    pub is_whole_ssl_log: bool,
    pub passed_over: BTreeMap<Other, u64>,
    /// The first row that was not understood.
    pub strange_line: Option<u64>,
    /// Those of the records.
    pub columns: Columns,
    /// The keys that the records would be judged by.
    pub wanted: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A row of ssl.log, or a `tls` event.
    Connection,
    Quic,
    /// A row of x509.log.
    Listed,
    /// A certificate in no sensor's format.
    Flat,
    Other(Other),
}

impl<'a> Batch<'a> {
    pub fn add(&mut self, line: u64, row: &mut Row<'a>, chains: &mut imda::Chains) {
        let outcome = match kind(row) {
            Kind::Other(why) => {
                self.events.extend(volume(row).or_else(|| tunnel(row)));
                self.pass_over(line, why);
                Ok(())
            }
            kind => self.add_record(line, kind, row, chains),
        };
        self.events.extend(outcome.err().map(|problem| Event::BadLine(line, problem)));
    }

    pub fn pass_over(&mut self, line: u64, why: Other) {
        *self.passed_over.entry(why).or_default() += 1;
        self.strange_line = self.strange_line.or((why == Other::NotUnderstood).then_some(line));
    }

    fn add_record(
        &mut self,
        line: u64,
        kind: Kind,
        row: &mut Row<'a>,
        chains: &mut imda::Chains,
    ) -> Result<(), Problem> {
        if kind == Kind::Listed
            && (row.flag(Key::IsLeaf)? == Some(false) || row.flag(Key::IsClients)? == Some(true))
        {
            self.pass_over(line, Other::NotALeaf);
            return Ok(());
        }
        let id = match kind {
            Kind::Listed => row.text(Key::Hash).or_else(|| row.text(Key::FileId)),
            Kind::Flat => row.text(Key::Hash),
            _ => row.text(Key::Reference).and_then(first_item),
        };
        let verdict = row.verdict()?;
        let shown = certificate(row, chains).or_else(|problem| match problem {
            // The connection is kept, unscored. With a reference, x509.log may yet have the names.
            Problem::NoName(_) | Problem::NotAName(..) if kind == Kind::Connection => {
                let is_joined = id.is_some() && row.columns.are_of(Dialect::Ssl);
                self.events.extend((!is_joined).then(|| Event::BadLine(line, problem)));
                Ok(None)
            }
            problem => Err(problem),
        })?;
        let evidence = match (shown, kind) {
            (Some(evidence), _) => evidence,
            (None, Kind::Listed | Kind::Flat) => {
                let lacking = if row.columns.has(Key::Described) { Key::Described } else { Key::Subject };
                return Err(Problem::NoName(lacking.name(row.columns.dialects)));
            }
            (None, Kind::Quic) => Evidence::Hidden(Hidden::Quic),
            (None, _) if id.is_some() => Evidence::Elsewhere,
            (None, _) => Evidence::Hidden(match verdict.as_ref().and_then(|verdict| verdict.hidden) {
                Some(logged) => logged,
                None => why_hidden(row)?,
            }),
        };
        self.note_columns(kind, row.columns, &evidence);
        let is_through_proxy =
            row.peek(Key::FromProtocol).is_some_and(|name| name.eq_ignore_ascii_case("http"));
        let mut record = Record {
            time: row.time(Key::Time)?,
            client: row.endpoint(Key::Client, Key::ClientPort)?,
            server: row.endpoint(Key::Server, Key::ServerPort)?,
            sni: row.text(Key::Sni),
            sensor: row.text(Key::Sensor),
            flow: row.flow(),
            count: row
                .whole::<u32>(Key::Count, "a whole number")?
                .map_or((kind != Kind::Listed && !row.is_set(Key::Probe)).into(), u64::from),
            is_open: row.is_set(Key::EventType),
            is_decoy: row.peek(Key::Differs) == Some("T"),
            route: match row.peek(Key::Tunnel) {
                None if !is_through_proxy => Route::Direct,
                target => Route::Tunnel(target.and_then(Target::parse)),
            },
            id,
            verdict,
            ..Record::new(line, evidence)
        };
        if record.sni.is_none() && record.server.is_some() {
            match is_nameless(row) {
                Some(is_nameless) => record.is_nameless = is_nameless,
                None => self.unnamed.push(self.events.len()),
            }
            self.is_whole_ssl_log |=
                !row.has_header && [Key::ClientChain, Key::History].iter().all(|&key| row.columns.has(key));
        }
        record.ja3_string = row.text(Key::Ja3String);
        let of_string = || Some(ja3_hash(record.ja3_string.as_deref()?).to_string().into());
        record.ja3 = row.text(Key::Ja3).filter(|hash| hash.len() == 32).or_else(of_string);
        record.ja4 = row.text(Key::Ja4);
        self.events.push(Event::Record(record));
        Ok(())
    }

    fn note_columns(&mut self, kind: Kind, columns: Columns, evidence: &Evidence<'_>) {
        self.columns.keys |= columns.keys;
        self.columns.dialects |= columns.dialects;
        let mut want = |keys: &[Key]| keys.iter().for_each(|key| self.wanted |= key.bit());
        let is_zeeks = columns.are_of(Dialect::Ssl) || columns.are_of(Dialect::Zeek);
        if kind == Kind::Connection && !columns.has(Key::Verdict) {
            want(&[Key::Time, Key::Client, Key::Server, Key::ServerPort, Key::Sni]);
        }
        want(match (kind, evidence, is_zeeks) {
            _ if columns.has(Key::Verdict) => &[],
            (Kind::Listed, Evidence::Fields(_), _) | (Kind::Connection, Evidence::Fields(_), false) => {
                &[Key::Serial, Key::NotBefore, Key::NotAfter]
            }
            (Kind::Connection, Evidence::Hidden(Hidden::Incomplete), true) => &[Key::Reference],
            (Kind::Connection, Evidence::Hidden(Hidden::Incomplete) | Evidence::Elsewhere, false) => {
                &[Key::Subject, Key::Issuer]
            }
            _ => &[],
        });
        if kind == Kind::Listed && !columns.has(Key::FileId) {
            want(&[Key::Hash]);
        }
    }
}

fn kind(row: &Row<'_>) -> Kind {
    let columns = row.columns;
    let (has, of) = (|key| columns.has(key), |dialect| columns.are_of(dialect));
    let is = |kind: &str, wanted: &str| kind.trim_ascii().eq_ignore_ascii_case(wanted);
    let has_address = has(Key::Server) || has(Key::Client);
    let has_certificate = has(Key::Subject) && has(Key::Issuer) || has(Key::Chain) || has(Key::Described);
    let names_tls = || {
        row.peek(Key::Version)
            .is_some_and(|name| ["TLS", "DTLS", "SSL"].iter().any(|start| name.starts_with(start)))
    };
    match row.peek(Key::EventType) {
        Some(kind) if is(kind, "tls") => Kind::Connection,
        // Suricata logs several packets of a QUIC connection. Only the client's hello has these.
        Some(kind)
            if is(kind, "quic") && [Key::Sni, Key::Ja3, Key::Ja4].iter().any(|&key| row.is_set(key)) =>
        {
            Kind::Quic
        }
        Some(_) => Kind::Other(Other::Event),
        None if has(Key::Foreign) => Kind::Other(Other::Event),
        None if of(Dialect::Ssl)
            && (of(Dialect::Zeek) || has(Key::Reference) || has(Key::Resumed) || has_address) =>
        {
            Kind::Connection
        }
        // Scanners have a `tls` object too, but neither a sensor's addresses nor its names.
        None if (of(Dialect::Eve) || of(Dialect::Ecs))
            && (has(Key::Server) || has_certificate || has(Key::Leaf)) =>
        {
            Kind::Connection
        }
        None if of(Dialect::Zeek) && has_address && (has_certificate || names_tls()) => Kind::Connection,
        None if of(Dialect::X509) => Kind::Listed,
        None if has_certificate && has_address => Kind::Connection,
        None if has_certificate => Kind::Flat,
        None if of(Dialect::Zeek) || of(Dialect::Elastic) => Kind::Other(Other::Event),
        None => Kind::Other(Other::NotUnderstood),
    }
}

/// `None` when the row shows nothing of one. A name that is not there is unknown, never empty.
fn certificate<'a>(row: &mut Row<'a>, chains: &mut imda::Chains) -> Result<Option<Evidence<'a>>, Problem> {
    if let Some(json) = row.peek(Key::Described) {
        return chains.read(json).map(Some);
    }
    if !row.chain.is_empty() {
        return decode_chain(row.chain.iter().map(|text| &**text)).map(Some);
    }
    if let Some(leaf) = row.text(Key::Leaf) {
        return decode_chain([&*leaf].into_iter()).map(Some);
    }
    let (subject, issuer) = match (row.name(Key::Subject), row.name(Key::Issuer)) {
        (Some(subject), Some(issuer)) => (subject, issuer),
        (None, None) => return Ok(None),
        (None, _) => return Err(Problem::NoName(Key::Subject.name(row.columns.dialects))),
        (_, None) => return Err(Problem::NoName(Key::Issuer.name(row.columns.dialects))),
    };
    // A bare common name, or a placeholder such as "N/A", would be taken for an empty name.
    for (key, name) in [(Key::Subject, &subject), (Key::Issuer, &issuer)] {
        if !name.is_empty() && memchr::memchr(b'=', name.as_bytes()).is_none() {
            return Err(Problem::NotAName(key.name(row.columns.dialects), name.to_string()));
        }
    }
    // The model has learned to do without both dates, but would read too much into one alone.
    let validity = row.time(Key::NotBefore)?.zip(row.time(Key::NotAfter)?);
    // Two empty names, as any Go program may leave them, are nothing to judge by without the dates.
    if subject.is_empty() && issuer.is_empty() && validity.is_none() {
        let lacking = if row.columns.has(Key::NotBefore) { Key::NotAfter } else { Key::NotBefore };
        return Err(Problem::NoName(lacking.name(row.columns.dialects)));
    }
    Ok(Some(Evidence::Fields(Printed {
        spelling: spelling(row, [&subject, &issuer]),
        subject,
        issuer,
        // A spreadsheet turns some serial numbers into 1.23E+15.
        serial: row
            .text(Key::Serial)
            .filter(|serial| memchr::memchr3(b'.', b',', b'+', serial.as_bytes()).is_none()),
        not_before: validity.map(|(start, _)| time::seconds(start)),
        not_after: validity.map(|(_, end)| time::seconds(end)),
    })))
}

fn spelling(row: &Row<'_>, names: [&str; 2]) -> Spelling {
    let of = |dialect| row.columns.are_of(dialect);
    match row.peek(Key::NameSpelling) {
        Some("zeek") => Spelling::Zeek,
        Some("unordered") => Spelling::Unordered,
        _ if of(Dialect::X509) || of(Dialect::Ssl) || of(Dialect::Zeek) && !of(Dialect::Eve) => {
            Spelling::Zeek
        }
        _ if of(Dialect::Eve) && !of(Dialect::Ecs) => Spelling::Suricata,
        // Other schemas pass on what either sensor wrote.
        _ => Spelling::of(names),
    }
}

fn why_hidden(row: &mut Row<'_>) -> Result<Hidden, Problem> {
    let is_tls13 = row
        .text(Key::Version)
        .is_some_and(|name| name.contains("1.3") || name.ends_with("13") || name.contains("v13"));
    Ok(match () {
        _ if row.peek(Key::Ja4).is_some_and(|ja4| ja4.starts_with('q')) => Hidden::Quic,
        // Suricata logs the client's version when no server answered.
        _ if row.is_set(Key::Ja3String) && !row.is_set(Key::Ja3s) => Hidden::Incomplete,
        _ if is_tls13 => Hidden::Tls13,
        _ if row.flag(Key::Resumed)? == Some(true) => Hidden::Resumed,
        _ if row.peek(Key::Cipher).is_some_and(needs_no_certificate) => Hidden::NoCertificate,
        _ => Hidden::Incomplete,
    })
}

fn needs_no_certificate(suite: &str) -> bool {
    suite.contains("_anon_")
        || suite.contains("_ANON_")
        || suite.contains("_PSK_") && !suite.contains("_RSA_")
}

/// Whether a row without a name is known to have had none, where the row itself tells.
fn is_nameless(row: &Row<'_>) -> Option<bool> {
    let by_ja4 = || row.peek(Key::Ja4)?.as_bytes().get(3).map(|&mark| mark == b'i');
    let by_ja3 = || {
        let extensions = row.peek(Key::Ja3String)?.as_bytes().split(|&byte| byte == b',').nth(2)?;
        Some(extensions.split(|&byte| byte == b'-').all(|extension| extension != b"0"))
    };
    let missed_hello = row.peek(Key::History).is_some_and(|history| !history.contains('C'))
        || row.is_set(Key::Ja3s) && !row.is_set(Key::Ja3);
    by_ja4().or_else(by_ja3).or(missed_hello.then_some(false))
}

/// A row of conn.log that may be of a TLS connection, or a `flow` event.
fn volume(row: &Row<'_>) -> Option<Event<'static>> {
    let volume = Volume {
        to_server: row.number(Key::BytesToServer)? as u64,
        to_client: row.number(Key::BytesToClient)? as u64,
        duration: (row.number(Key::Duration).unwrap_or(0.0) * SECOND as f64) as Micros,
    };
    let is_tls = |service: &str| ["ssl", "dtls", "quic"].iter().any(|name| service.contains(name));
    match row.peek(Key::EventType) {
        Some("flow") => Some(Event::Ended(row.flow()?, volume)),
        None if row.peek(Key::Service).map_or(!row.columns.has(Key::Service), is_tls) => {
            Some(Event::Carried(row.flow()?, volume))
        }
        _ => None,
    }
}

/// A row of http.log or socks.log, or an `http` event, that opens a tunnel.
fn tunnel(row: &mut Row<'_>) -> Option<Event<'static>> {
    // Only CONNECT has a bare host and port for its URI, and EVE's basic events leave the method out.
    let requested = row.peek(Key::Uri).and_then(Target::parse);
    let target = if row.peek(Key::Method).map_or(requested.is_some(), |method| method == "CONNECT") {
        requested
    } else {
        let port = row.whole(Key::SocksPort, "a port").ok()??;
        row.peek(Key::SocksHost).and_then(|host| Target::new(host, port))
    };
    Some(Event::Tunnel(row.flow()?, target))
}

/// Of a list in one cell, however a tool has joined or bracketed it.
fn first_item(list: Cow<'_, str>) -> Option<Cow<'_, str>> {
    let is_inside = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b':';
    let start = list.bytes().position(|byte| is_inside(&byte))?;
    let item = start..start + list.bytes().skip(start).take_while(is_inside).count();
    Some(match list {
        Cow::Borrowed(list) => list[item].into(),
        Cow::Owned(list) => list[item].to_owned().into(),
    })
}
