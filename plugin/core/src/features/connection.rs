//! How a certificate relates to its connection, and what is visible of a connection without one.

use super::{Connection, declaration::features, imda::hello};
use crate::{DAY, ServerHello, Transport, host::Host};

features! { CONNECTION: Connection, Leafscore, |c|
    age, Time, Age, "Time since notBefore: 0 not yet valid, 1 under a week, 2 under a month, 3 under a year, 4 more." =>
        c.leaf.and_then(|leaf| Some(c.time?.saturating_sub(leaf.not_before?)))
            .map(|age| [-DAY, 7 * DAY, 31 * DAY, 365 * DAY].iter().filter(|&&step| age >= step).count());
    sni_relation, Sni, Hello, "0 no SNI, 1 the certificate covers it, 2 it does not." =>
        c.handshake.client.as_ref().map(|_| covered(c).map_or(0, |covered| 2 - usize::from(covered)));
    sni_foreign, Sni, SniMismatch, "The SNI is a public name that the certificate does not cover." =>
        covered(c) == Some(false) && c.handshake.sni().is_some_and(|sni| Host::new(sni).is_public());
    outside_unnamed, Setting, HomeMadeOutside, "The server is outside, and was asked for without a name or by one that the certificate lacks." =>
        c.setting.is_outside == Some(true) && (c.setting.is_named == Some(false) || covered(c) == Some(false));
    chain_links, Chain, Issuer, "The second certificate's subject is the leaf's issuer." =>
        c.leaf.zip(c.handshake.chain.get(1)).map(|(leaf, parent)| leaf.names_as_issuer(parent));
    over_udp, Hello, Hello, "The transport is QUIC or DTLS." => c.handshake.transport != Transport::Tcp;
    hello_cipher_count, Hello, Hello, "Cipher suites that the client offers." => hello(c).map(|hello| hello.ciphers.len());
    hello_extension_count, Hello, Hello, "The hello's extensions, apart from padding and those of resumption." =>
        hello(c).map(|hello| hello.extensions.iter().filter(|kind| !matches!(kind, 21 | 41 | 42)).count());
    hello_group_count, Hello, Hello, "Groups that the client offers." => hello(c).map(|hello| hello.groups.len());
    hello_has_alpn, Hello, Hello, "The client names an application protocol." => hello(c).map(|hello| hello.extensions.contains(&16));
    sni_length, Sni, HostName, "Bytes in the SNI." => c.handshake.sni().map(<[u8]>::len);
    sni_digits, Sni, HostName, "Digits in the SNI." => c.handshake.sni().map(|sni| sni.iter().filter(|b| b.is_ascii_digit()).count());
    sni_suffix, Sni, HostName, "How the SNI ends, numbered as `cn_suffix`." => c.handshake.sni().map(|sni| Host::new(sni).suffix() as usize);
    server_tls13, ServerHello, Hello, "The server chose TLS 1.3." => server(c).map(ServerHello::encrypts_certificate);
    server_cipher, ServerHello, Hello, "The low byte of the cipher suite that the server chose." =>
        server(c).map(|hello| usize::from(hello.cipher & 0xff));
    server_extension_count, ServerHello, Hello, "Extensions in the ServerHello." => server(c).map(|hello| hello.extensions.len());
    flight_size, Flight, Issuer, "Encrypted bytes in the server's first TLS 1.3 flight." => c.handshake.flight.map(|flight| i64::from(flight.bytes));
}

fn server<'a>(connection: &Connection<'a>) -> Option<&'a ServerHello> {
    connection.handshake.server.as_ref()
}

fn covered(connection: &Connection<'_>) -> Option<bool> {
    Some(connection.leaf?.covers(connection.handshake.sni()?))
}
