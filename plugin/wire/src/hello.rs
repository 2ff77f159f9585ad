//! ClientHello and ServerHello bodies.

use crate::Cursor;
use leafscore_core::{ClientHello, ServerHello, is_grease};

const SERVER_NAME: u16 = 0;
const GROUPS: u16 = 10;
const POINT_FORMATS: u16 = 11;
const SIGNATURE_ALGORITHMS: u16 = 13;
const ALPN: u16 = 16;
const PRE_SHARED_KEY: u16 = 41;
const EARLY_DATA: u16 = 42;
const SUPPORTED_VERSIONS: u16 = 43;

/// The random of a ServerHello that is really a HelloRetryRequest (RFC 8446, 4.1.3).
const RETRY_RANDOM: &[u8] = b"\xcf\x21\xad\x74\xe5\x9a\x61\x11\xbe\x1d\x8c\x02\x1e\x65\xb8\x91\
                              \xc2\xa2\x11\x16\x7a\xbb\x8c\x5e\x07\x9e\x09\xe2\xc8\xa8\x33\x9c";

pub fn random(body: &[u8]) -> Option<[u8; 32]> {
    body.get(2..)?.first_chunk().copied()
}

pub fn is_retry_request(body: &[u8]) -> bool {
    random(body).is_some_and(|random| random == RETRY_RANDOM)
}

/// Whether a TLS 1.3 server took up an earlier session, and so sends no certificate.
pub fn resumes(hello: &ServerHello) -> bool {
    hello.extensions.contains(&PRE_SHARED_KEY)
}

pub fn offers_early_data(hello: &ClientHello) -> bool {
    hello.extensions.contains(&EARLY_DATA)
}

pub fn client(body: &[u8]) -> Option<ClientHello> {
    let (rest, parsed) = tls_parser::parse_tls_handshake_client_hello(body).ok()?;
    if !is_version(parsed.version.0) {
        return None;
    }
    let mut hello = ClientHello {
        version: Some(parsed.version.0),
        ciphers: parsed.ciphers.into_iter().map(|id| id.0).filter(|&id| !is_grease(id)).collect(),
        extensions: Vec::with_capacity(24),
        ..ClientHello::default()
    };
    // A wrong length must not hide the extensions that are there.
    for (kind, content) in extensions(parsed.ext.or(rest.get(2..)).unwrap_or_default()) {
        hello.extensions.push(kind);
        read_client_extension(&mut hello, kind, Cursor(content));
    }
    Some(hello)
}

fn read_client_extension(hello: &mut ClientHello, kind: u16, mut content: Cursor<'_>) -> Option<()> {
    match kind {
        SERVER_NAME if hello.sni.is_none() => {
            let mut names = Cursor(content.prefixed(2)?);
            names.u8().filter(|&kind| kind == 0)?;
            hello.sni = Some(names.prefixed(2)?.to_vec()).filter(|name| !name.is_empty());
        }
        GROUPS => hello.groups = numbers(content.prefixed(2)?),
        POINT_FORMATS => {
            hello.point_formats = content.prefixed(1)?.iter().map(|&format| format.into()).collect()
        }
        SIGNATURE_ALGORITHMS => hello.signature_algorithms = numbers(content.prefixed(2)?),
        ALPN => {
            let mut protocols = Cursor(content.prefixed(2)?);
            let first = std::iter::from_fn(|| protocols.prefixed(1))
                .find(|name| !matches!(**name, [high, low] if is_grease(u16::from_be_bytes([high, low]))))?;
            hello.alpn = Some([*first.first()?, *first.last()?]);
        }
        SUPPORTED_VERSIONS => {
            // DTLS counts its versions downward.
            let newness = |&version: &u16| if version >> 8 == 0xfe { !version } else { version };
            hello.highest_version = each_number(content.prefixed(1)?).max_by_key(newness);
        }
        _ => {}
    }
    Some(())
}

/// A hello in SSL 2.0's format, from after its message type.
pub fn ssl2_client(body: &[u8]) -> Option<ClientHello> {
    let mut fields = Cursor(body);
    let version = fields.u16()?;
    let [ciphers, session, challenge] = [fields.number(2)?, fields.number(2)?, fields.number(2)?];
    if ciphers == 0 || ciphers % 3 != 0 || ciphers + session + challenge != fields.0.len() {
        return None;
    }
    // SSL 2.0's own suites have no two-byte number.
    let suites = fields.take(ciphers)?.as_chunks().0.iter().filter(|suite| suite[0] == 0);
    let ciphers = suites.map(|&[_, high, low]| u16::from_be_bytes([high, low])).collect();
    Some(ClientHello { version: Some(version), ciphers, ..ClientHello::default() })
}

/// `tls-parser` refuses a ServerHello of DTLS or of most TLS 1.3 drafts.
pub fn server(body: &[u8]) -> Option<ServerHello> {
    let mut fields = Cursor(body);
    let version = fields.u16().filter(|&version| is_version(version))?;
    fields.take(32)?;
    let is_early_draft = version >> 8 == 0x7f;
    if !is_early_draft {
        fields.prefixed(1)?;
    }
    let cipher = fields.u16()?;
    if !is_early_draft {
        fields.u8()?;
    }
    let mut hello = ServerHello { version, negotiated: version, cipher, extensions: Vec::with_capacity(8) };
    for (kind, content) in extensions(fields.prefixed(2).unwrap_or_default()) {
        hello.extensions.push(kind);
        if let (SUPPORTED_VERSIONS, &[high, low]) = (kind, content) {
            hello.negotiated = u16::from_be_bytes([high, low]);
        }
    }
    Some(hello)
}

/// SSL 3.0 and TLS, TLS 1.3 drafts, DTLS, OpenSSL's DTLS before the standard, and China's TLCP.
fn is_version(version: u16) -> bool {
    matches!(version >> 8, 0x03 | 0x7f | 0xfe | 0x01)
}

/// Raw type numbers, because `tls-parser` takes 256 of them for GREASE.
fn extensions(block: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    let mut block = Cursor(block);
    std::iter::from_fn(move || Some((block.u16()?, block.prefixed(2)?))).filter(|(kind, _)| !is_grease(*kind))
}

fn numbers(list: &[u8]) -> Vec<u16> {
    let mut numbers = Vec::with_capacity(list.len() / 2);
    numbers.extend(each_number(list));
    numbers
}

fn each_number(list: &[u8]) -> impl Iterator<Item = u16> {
    list.as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair)).filter(|&number| !is_grease(number))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
    use tls_parser::{TlsExtension, TlsMessageHandshake};

    fn prefixed(width: usize, bytes: &[u8]) -> Vec<u8> {
        [&bytes.len().to_be_bytes()[size_of::<usize>() - width..], bytes].concat()
    }

    fn list(width: usize, numbers: &[u16]) -> Vec<u8> {
        prefixed(width, &numbers.iter().flat_map(|number| number.to_be_bytes()).collect::<Vec<_>>())
    }

    fn hello(middle: &[u8], extensions: &[(u16, Vec<u8>)]) -> Vec<u8> {
        let block = extensions
            .iter()
            .map(|(kind, content)| [kind.to_be_bytes().into(), prefixed(2, content)].concat());
        [&[3, 3][..], &[7; 32], &[0], middle, &prefixed(2, &block.collect::<Vec<_>>().concat())].concat()
    }

    fn any_extension() -> impl Strategy<Value = (u16, Vec<u8>)> {
        let numbers = || vec(0..0x0a00u16, 1..9);
        let name = || vec(any::<u8>(), 1..20);
        prop_oneof![
            name().prop_map(|name| (SERVER_NAME, prefixed(2, &[vec![0], prefixed(2, &name)].concat()))),
            name().prop_map(|name| (ALPN, prefixed(2, &prefixed(1, &name)))),
            name().prop_map(|formats| (POINT_FORMATS, prefixed(1, &formats))),
            numbers().prop_map(|groups| (GROUPS, list(2, &groups))),
            numbers().prop_map(|schemes| (SIGNATURE_ALGORITHMS, list(2, &schemes))),
            numbers().prop_map(|versions| (SUPPORTED_VERSIONS, list(1, &versions))),
            (100..0x0a00u16, name()),
        ]
    }

    /// What `tls-parser` makes of the extensions.
    fn theirs(block: &[u8]) -> ClientHello {
        let mut hello = ClientHello::default();
        for extension in tls_parser::parse_tls_client_hello_extensions(block).unwrap().1 {
            hello.extensions.push(tls_parser::TlsExtensionType::from(&extension).0);
            match extension {
                TlsExtension::SNI(names) => _ = hello.sni.get_or_insert(names[0].1.into()),
                TlsExtension::ALPN(names) => hello.alpn = Some([names[0][0], *names[0].last().unwrap()]),
                TlsExtension::EcPointFormats(formats) => {
                    hello.point_formats = formats.iter().map(|&format| format.into()).collect()
                }
                TlsExtension::EllipticCurves(groups) => {
                    hello.groups = groups.iter().map(|group| group.0).collect()
                }
                TlsExtension::SignatureAlgorithms(schemes) => hello.signature_algorithms = schemes,
                TlsExtension::SupportedVersions(versions) => {
                    hello.highest_version = versions.iter().map(|version| version.0).max()
                }
                _ => {}
            }
        }
        hello
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_clients_extensions_are_read_as_tls_parser_reads_them(extensions in vec(any_extension(), 1..12)) {
            let body = hello(&[0, 2, 0x13, 1, 1, 0], &extensions);
            let block = tls_parser::parse_tls_handshake_client_hello(&body).unwrap().1.ext.unwrap();
            let expected = ClientHello { version: Some(0x0303), ciphers: vec![0x1301], ..theirs(block) };
            prop_assert_eq!(client(&body), Some(expected));
        }

        #[test]
        fn a_servers_hello_is_read_as_tls_parser_reads_it(cipher: u16, extensions in vec(any_extension(), 1..6)) {
            let body = hello(&[&cipher.to_be_bytes()[..], &[0]].concat(), &extensions);
            let Ok((_, TlsMessageHandshake::ServerHello(parsed))) = tls_parser::parse_tls_handshake_msg_server_hello(&body) else {
                panic!("tls-parser refuses it");
            };
            let ours = server(&body).unwrap();
            let expected = (parsed.version.0, parsed.cipher.0, theirs(parsed.ext.unwrap()).extensions);
            prop_assert_eq!((ours.version, ours.cipher, ours.extensions), expected);
        }
    }

    #[test]
    fn extensions_that_tls_parser_hides_are_read() {
        let name = prefixed(2, &[vec![0], prefixed(2, b"a.example")].concat());
        let body = hello(&[0, 2, 0x13, 1, 1, 0], &[(0x1a2a, vec![]), (GROUPS, vec![9]), (SERVER_NAME, name)]);
        let block = tls_parser::parse_tls_handshake_client_hello(&body).unwrap().1.ext.unwrap();
        assert!(theirs(block).sni.is_none() && !theirs(block).extensions.contains(&0x1a2a));
        let ours = client(&body).unwrap();
        assert_eq!(
            (ours.extensions, ours.sni),
            (vec![0x1a2a, GROUPS, SERVER_NAME], Some(b"a.example".into()))
        );
    }
}
