//! The table of spellings: what each log calls the things that we read.

use itertools::Itertools;
use leafscore_core::verdict::FIELDS;
use std::sync::LazyLock;

/// Declares what a column may mean, with its spellings in each dialect.
macro_rules! keys {
    ($($(#[$doc:meta])* $key:ident $(= $($dialect:ident $names:literal)|+)?;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Key { $($(#[$doc])* $key),* }

        const SPELLINGS: &[(Key, Dialect, &str)] = &[$($($(($key, $dialect, $names),)+)?)*];
    };
}

pub const KEYS: usize = Key::Verdict as usize + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    X509,
    Ssl,
    /// Any of Zeek's logs.
    Zeek,
    Eve,
    /// The Elastic Common Schema.
    Ecs,
    /// Any event in that schema.
    Elastic,
    Any,
}

use {Dialect::*, Key::*};

// Where a row has several spellings of a key, the first here counts.
keys! {
    Time = Zeek "ts"
         | Any "timestamp observed @timestamp _time time";
    Client = Zeek "id.orig_h"
           | Any "src_ip client.ip source.ip source.address src client";
    ClientPort = Zeek "id.orig_p"
               | Any "src_port client.port source.port";
    Server = Zeek "id.resp_h"
           | Any "dest_ip dst_ip server.ip destination.ip destination.address dest server";
    ServerPort = Zeek "id.resp_p"
               | Any "dest_port dst_port server.port destination.port";
    Sensor = Any "_system_name host observer.name host.name";
    Flow = Zeek "uid"
         | Any "flow_id";
    Count = Any "count";
    EventType = Any "event_type";
    Sni = Ssl "server_name"
        | Eve "tls.sni"
        | Ecs "tls.client.server_name"
        | Any "quic.sni sni";
    Version = Eve "tls.version"
            | Any "version";
    Cipher = Ssl "cipher";
    Resumed = Ssl "resumed"
            | Eve "tls.session_resumed"
            | Ecs "tls.resumed";
    History = Ssl "ssl_history";
    /// Zeek sets it for a connection with a certificate and a name.
    NameMatches = Ssl "sni_matches_cert";
    /// Zeek sets it for any connection with a certificate.
    ClientChain = Ssl "client_cert_chain_fps";
    Ja3 = Any "tls.ja3.hash quic.ja3.hash tls.client.ja3 ja3 leafscore.ja3 hash.ja3";
    Ja3String = Any "tls.ja3.string quic.ja3.string";
    Ja3s = Any "tls.ja3s.hash tls.ja3s.string tls.server.ja3s";
    Ja4 = Any "tls.ja4 quic.ja4 tls.client.ja4 ja4 leafscore.ja4";
    /// The certificate that a connection refers to.
    Reference = Ssl "cert_chain_fps cert_chain_fuids server.cert_chain_fps server.cert_chain_fuids cert_hash"
              | Eve "tls.fingerprint"
              | Ecs "tls.server.hash.sha1 tls.server.hash.sha256";
    /// The certificate that a row is.
    Hash = Any "fingerprint sha1 sha256";
    FileId = Any "id";
    IsLeaf = X509 "host_cert";
    IsClients = X509 "client_cert";
    Chain = Eve "tls.chain"
          | Ecs "tls.server.certificate_chain"
          | Any "chain";
    Leaf = X509 "cert"
         | Eve "tls.certificate"
         | Ecs "tls.server.certificate";
    Subject = X509 "certificate.subject"
            | Eve "tls.subject"
            | Ecs "tls.server.subject tls.server.x509.subject.distinguished_name"
            | Any "subject";
    Issuer = X509 "certificate.issuer"
           | Eve "tls.issuerdn"
           | Ecs "tls.server.issuer tls.server.x509.issuer.distinguished_name"
           | Any "issuer issuer_subject";
    NameSpelling = Eve "tls.spelling";
    Serial = X509 "certificate.serial"
           | Eve "tls.serial"
           | Ecs "tls.server.x509.serial_number"
           | Any "serial";
    NotBefore = X509 "certificate.not_valid_before not_valid_before"
              | Eve "tls.notbefore"
              | Ecs "tls.server.not_before tls.server.x509.not_before"
              | Any "not_before";
    NotAfter = X509 "certificate.not_valid_after not_valid_after"
             | Eve "tls.notafter"
             | Ecs "tls.server.not_after tls.server.x509.not_after"
             | Any "not_after";
    FromProtocol = Eve "tls.from_proto";
    Tunnel = Eve "tls.tunnel";
    Method = Any "method http.http_method";
    Uri = Any "uri http.url";
    SocksHost = Any "request.name request.host";
    SocksPort = Any "request_p";
    BytesToServer = Any "orig_bytes flow.bytes_toserver";
    BytesToClient = Any "resp_bytes flow.bytes_toclient";
    Duration = Any "duration flow.age";
    /// The protocols that Zeek found in a connection.
    Service = Any "service";
    /// Only a record of `probe` has it.
    Probe = Any "probe.certificate_bytes probe.error";
    /// The probe was shown another certificate than the client.
    Differs = Any "probe.differs";
    /// The line that a search tool made the row from.
    Original = Any "_raw original full_log";
    /// The same from a log shipper, under a name that Zeek's logs use for other things.
    Message = Any "message log event";
    /// Only a log that looks like ours, and is not, has it: quic.log and known_certs.log.
    Foreign = Any "client_initial_dcid server_scid port_num";
    /// It only tells the dialect.
    Mark = Ssl "established next_protocol"
         | Ecs "tls.established tls.version_protocol"
         | Elastic "dataset ecs.version";
    /// A chain as JSON in a cell.
    Described;
    Verdict;
}

/// What shippers and search tools put a record under. An array there is a list of records.
const WRAPPERS: &str =
    "_source result results hits fields data json event record records suricata eve zeek bro ssl x509";
/// Splunk's and Elastic's own, which are not EVE's `event_type`.
const LOOK_ALIKES: [&str; 2] = ["eventtype", "event.type"];

#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub key: Key,
    pub dialect: Dialect,
    /// The lowest counts.
    pub rank: u16,
    pub name: &'static str,
}

/// A path that more of a spelling follows, such as `tls.server`. The empty one is the record's own.
pub type Scope = usize;
pub const ROOT: Scope = 0;

/// What a name may stand for: a value, an object, or either.
#[derive(Clone, Copy, Default)]
pub struct Member {
    pub column: Option<Column>,
    pub scope: Option<Scope>,
}

struct Index {
    columns: ahash::AHashMap<String, Column>,
    scopes: Vec<String>,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let spelled = SPELLINGS.iter().flat_map(|&(key, dialect, names)| {
        names.split(' ').map(move |name| (name.to_owned(), key, dialect, name))
    });
    let verdict = FIELDS.iter().map(|field| (format!("leafscore.{}", field.name), Verdict, Any, field.name));
    let mut index = Index { columns: Default::default(), scopes: vec![String::new()] };
    for ((path, key, dialect, name), rank) in spelled.chain(verdict).zip(Member::WRAPPED..) {
        index.columns.entry(squeeze(&path)).or_insert(Column { key, dialect, rank, name });
        for scope in path.match_indices('.').map(|(at, _)| squeeze(&path[..at])) {
            if !index.scopes.contains(&scope) {
                index.scopes.push(scope);
            }
        }
    }
    index
});

/// Letter case and separators do not count, but a leading `_` or `@` marks a tool's own field.
fn squeeze(name: &str) -> String {
    let name = name.trim();
    let letters =
        name.chars().filter(|letter| letter.is_alphanumeric()).map(|letter| letter.to_ascii_lowercase());
    name.chars().take(1).filter(|first| matches!(first, '_' | '@')).chain(letters).collect()
}

impl Member {
    /// A wrapped record's own field counts before any of its wrapper's.
    const WRAPPED: u16 = 1000;
    /// No spelling is as long, even with its wrappers.
    pub const MAX_NAME: usize = 128;

    /// What a name means inside a scope.
    pub fn named(scope: Scope, name: &str) -> Self {
        if name.len() > Self::MAX_NAME || LOOK_ALIKES.contains(&name) {
            return Self::default();
        }
        let path = INDEX.scopes[scope].clone() + &squeeze(name);
        let is_wrapper = |path: &str| scope == ROOT && WRAPPERS.split(' ').any(|wrapper| wrapper == path);
        let column = INDEX.columns.get(&path).copied();
        let inner = INDEX.scopes.iter().position(|known| *known == path).filter(|&inner| inner != ROOT);
        match (column, if is_wrapper(&path) { Some(ROOT) } else { inner }) {
            (None, None) => {
                let mut cuts = name.match_indices(['.', '_', ':', '/', ' ', '-']).map(|(at, _)| at);
                let wrapper = cuts.find(|&at| is_wrapper(&squeeze(&name[..at])));
                wrapper.map(|at| Self::named(ROOT, &name[at + 1..]).wrapped()).unwrap_or_default()
            }
            (column, scope) => Self { column, scope },
        }
    }

    /// As it counts inside a wrapper.
    pub fn wrapped(self) -> Self {
        let column = self.column.map(|column| Column { rank: column.rank % Self::WRAPPED, ..column });
        Self { column, ..self }
    }
}

impl Key {
    pub fn bit(self) -> u64 {
        1 << self as u8
    }

    /// The names of the keys in a set, as a log of these dialects would spell them.
    pub fn names(keys: u64, dialects: u8) -> Vec<&'static str> {
        let wanted = SPELLINGS.iter().map(|entry| entry.0).filter(|key| keys & key.bit() != 0);
        wanted.dedup().map(|key| key.name(dialects)).collect()
    }

    pub fn name(self, dialects: u8) -> &'static str {
        // The two share some names, such as `tls.version`.
        let dialects = if dialects & Ecs.bit() == 0 { dialects } else { dialects & !Eve.bit() };
        let own = || SPELLINGS.iter().filter(|entry| entry.0 == self);
        let spelled =
            own().find(|entry| (dialects | Any.bit()) & entry.1.bit() != 0).or_else(|| own().next());
        spelled.and_then(|entry| entry.2.split(' ').next()).unwrap_or("the chain")
    }
}

impl Dialect {
    pub fn bit(self) -> u8 {
        1 << self as u8
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(name: &str) -> Option<Key> {
        Member::named(ROOT, name).column.map(|column| column.key)
    }

    #[test]
    fn case_separators_and_wrappers_do_not_count() {
        for name in
            ["id.resp_h", "id_resp_h", "ID-RESP-H", "idRespH", "id::resp_h", "_source.zeek.ssl.id.resp_h"]
        {
            assert_eq!(key(name), Some(Server), "{name}");
        }
    }

    #[test]
    fn the_fields_of_tools_are_not_the_sensors() {
        for name in
            ["_id", "@version", "_version", "eventtype", "event.type", "client_subject", "flow.dest_ip"]
        {
            assert_eq!(key(name), None, "{name}");
        }
    }

    #[test]
    fn no_spelling_has_two_meanings() {
        for &(meant, _, names) in SPELLINGS {
            names.split(' ').for_each(|name| assert_eq!(key(name), Some(meant), "{name}"));
        }
    }
}
