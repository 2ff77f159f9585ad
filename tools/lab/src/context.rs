//! Draws the connection in which a training certificate is seen.
//!
//! In a corpus, whether a row has an SNI, a chain or a date tells its source, and so its label.
//! Training therefore discards all three and draws them, and the server's place, alike for every class.

use crate::{
    Rng,
    shapes::{Context, encode},
};
use leafscore_core::{Chain, ClientHello, DAY, Handshake, evidence::Setting, host::Host, x509::Certificate};
use rand::{RngExt, seq::IndexedRandom};

/// In days. `None` is a certificate that was not seen in traffic.
const AGES: [Option<i64>; 9] =
    [None, Some(-30), Some(0), Some(2), Some(15), Some(100), Some(200), Some(500), Some(2000)];

pub fn draw(
    der: &[u8],
    certificate: &Certificate<'_>,
    context: Context,
    rng: &mut Rng,
) -> (Handshake, Option<i64>, Setting) {
    let own_name = certificate.host_names().next().map(|name| match name.strip_prefix(b"*") {
        Some(parent) => [b"www", parent].concat(),
        None => name.to_vec(),
    });
    let own_name = own_name.filter(|name| !name.is_empty() && !name.contains(&b' '));
    loop {
        let age = *AGES.choose(rng).unwrap_or(&None);
        let (has_hello, sni) = match rng.random_range(0..8) {
            0 => (false, None),
            1..=3 => (true, None),
            4 => (true, Some(b"elsewhere.lan".to_vec())),
            5 => (true, Some(b"elsewhere.example.net".to_vec())),
            _ => (true, own_name.clone()),
        };
        let is_foreign = sni != own_name && sni.as_deref().is_some_and(|sni| Host::new(sni).is_public());
        let is_suspect = is_foreign || age.is_some_and(|days| (0..31).contains(&days));
        if context != Context::Any && is_suspect != (context == Context::Suspect) {
            continue;
        }
        let mut chain = Chain::from_iter([der]);
        if !certificate.is_self_issued() && rng.random_bool(0.5) {
            chain.push(&parent_of(certificate));
        }
        let client = has_hello.then(|| ClientHello { sni, ..ClientHello::default() });
        let time = certificate.not_before.zip(age).map(|(start, days)| start + days * DAY);
        let setting = Setting {
            is_outside: *[None, Some(false), Some(true), Some(true)].choose(rng).unwrap_or(&None),
            is_named: client.as_ref().map(|hello| hello.sni.is_some()),
            port: None,
        };
        return (Handshake { client, chain, ..Handshake::default() }, time, setting);
    }
}

/// As much of a CA's certificate as is needed for the chain to link up.
pub fn parent_of(certificate: &Certificate<'_>) -> Vec<u8> {
    let empty = encode::sequence(&[]);
    encode::sequence(&[&encode::sequence(&[
        &encode::integer(&[1]),
        &empty,
        &empty,
        &empty,
        certificate.issuer.raw,
    ])])
}
