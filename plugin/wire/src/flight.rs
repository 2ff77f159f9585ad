//! What the lengths of a server's encrypted TLS 1.3 records tell of its certificate.
//!
//! The flight is EncryptedExtensions, perhaps a CertificateRequest, Certificate, CertificateVerify
//! and Finished. Most stacks give each message its own record. The cipher suite fixes the length of
//! Finished, and the key that of CertificateVerify, so those two show where the certificate lies.

use leafscore_core::{CertificateSize, Flight, FlightKey};
use std::ops::RangeInclusive;

/// A flight with more records than this is not read.
pub const MAX_RECORDS: usize = 256;

/// The length of CertificateVerify for each key. An ECDSA signature drops its leading zeros.
const SIGNATURES: [(FlightKey, RangeInclusive<u32>); 8] = [
    (FlightKey::Ed25519, 72..=72),
    (FlightKey::P256, 75..=80),
    (FlightKey::P384, 107..=112),
    (FlightKey::Rsa1024, 136..=136),
    (FlightKey::P521, 143..=147),
    (FlightKey::Rsa2048, 264..=264),
    (FlightKey::Rsa3072, 392..=392),
    (FlightKey::Rsa4096, 520..=520),
];
/// Less than the messages before Finished take with the smallest certificate.
const MIN_MESSAGES: u32 = 250;
/// A longer first record may be a whole flight, and what follows it tickets and data.
const MAX_EXTENSIONS: u32 = 320;
/// The shortest records into which stacks cut a long message.
const MIN_FRAGMENT: u32 = 511;
/// A record with this much content is full: 16,384 bytes, or Java's 16,367.
const FULL_RECORD: u32 = 16_367;
/// What a QUIC packet's Length counts beside messages: its number, a frame's header and the tag.
const QUIC_OVERHEAD: usize = 22;

/// Reads the flight of a full handshake from the payload lengths of the server's encrypted
/// records, up to the client's answer. Tickets and data may follow Finished.
///
/// The caller must know that no record is missing and that the session was not resumed: either
/// would look like a small certificate. `None` for no records, or more than [`MAX_RECORDS`].
pub fn read(cipher: u16, records: &[u16]) -> Option<Flight> {
    if !(1..=MAX_RECORDS).contains(&records.len()) {
        return None;
    }
    let flight =
        Suite::of(cipher).and_then(|suite| suite.separate(records).or_else(|| suite.shared(records)));
    Some(Flight { bytes: records.iter().copied().map(u32::from).sum(), ..flight.unwrap_or_default() })
}

/// Reads a QUIC flight from the Length fields of the server's Handshake packets.
pub(crate) fn read_quic(lengths: impl Iterator<Item = usize> + Clone) -> Option<Flight> {
    let bytes = Some(lengths.clone().sum::<usize>() as u32).filter(|&bytes| bytes > 0)?;
    let messages = lengths.map(|length| length.saturating_sub(QUIC_OVERHEAD) as u32).sum();
    let size = (messages >= MIN_MESSAGES).then_some(CertificateSize::Quic(messages));
    Some(Flight { bytes, size, ..Flight::default() })
}

#[derive(Clone, Copy)]
enum Padding {
    /// So many bytes in every record: 16 in Java, and none in most stacks.
    Fixed(u16),
    /// Up to a multiple of 16 bytes, in Mbed TLS.
    Blocks,
}

#[derive(Clone, Copy)]
struct Suite {
    tag: u32,
    finished: u32,
}

impl Suite {
    fn of(cipher: u16) -> Option<Self> {
        match cipher {
            0x1301 | 0x1303 | 0x1304 => Some(Self { tag: 16, finished: 36 }),
            0x1302 => Some(Self { tag: 16, finished: 52 }),
            0x1305 => Some(Self { tag: 8, finished: 36 }),
            _ => None,
        }
    }

    /// The least and the most that a record of this length holds.
    fn content(self, record: u16, padding: Padding) -> Option<RangeInclusive<u32>> {
        // One byte gives the content's type.
        let padded = u32::from(record).checked_sub(self.tag + 1)?;
        match padding {
            Padding::Fixed(bytes) => padded.checked_sub(bytes.into()).map(|content| content..=content),
            Padding::Blocks => (padded % 16 == 15).then(|| padded - 15..=padded),
        }
    }

    /// The padding with which a record of this length would be Finished.
    fn as_finished(self, record: u16) -> Option<Padding> {
        [Padding::Fixed(0), Padding::Fixed(16), Padding::Blocks]
            .into_iter()
            .find(|&padding| self.content(record, padding).is_some_and(|held| held.contains(&self.finished)))
    }

    /// A flight in which each message begins a record.
    fn separate(self, records: &[u16]) -> Option<Flight> {
        let (end, padding) = (3..records.len()).find_map(|at| Some((at, self.as_finished(records[at])?)))?;
        let signature = self.content(records[end - 1], padding)?;
        let mut keys = SIGNATURES
            .iter()
            .filter(|(_, length)| length.start() <= signature.end() && signature.start() <= length.end());
        // Blocks of 32 or 48 bytes pass for blocks of 16, and would make a signature look longer.
        let fills =
            |block| records[..=end].iter().all(|&record| u32::from(record) % block == self.tag % block);
        let key = Some(keys.next()?.0).filter(|_| keys.next().is_none() && !fills(32) && !fills(48));
        self.content(records[0], padding).filter(|extensions| *extensions.end() <= MAX_EXTENSIONS)?;

        let (mut messages, mut continues) = (Vec::with_capacity(2), false);
        for &record in &records[1..end - 1] {
            let content = *self.content(record, padding)?.end();
            match messages.last_mut() {
                Some(message) if continues => *message += content,
                _ => messages.push(content),
            }
            continues = content >= FULL_RECORD;
        }
        let (certificate, asks) = match messages[..] {
            [certificate] => (certificate, Some(false)),
            // The first piece of a certificate would be long, and no shorter than the second.
            [request, certificate] if request < certificate.max(MIN_FRAGMENT) => (certificate, Some(true)),
            _ => (messages.iter().sum(), None),
        };
        let (size, padding) = match (padding, asks) {
            (Padding::Fixed(bytes), Some(_)) => (CertificateSize::Exact(certificate), Some(bytes)),
            (Padding::Fixed(bytes), None) => (CertificateSize::AtMost(certificate), Some(bytes)),
            (Padding::Blocks, _) => (CertificateSize::AtMost(certificate), None),
        };
        Some(Flight { size: Some(size), key, asks_for_client_certificate: asks, padding, bytes: 0 })
    }

    /// Any other flight. All its records count, since none can be told for a ticket or for data.
    fn shared(self, records: &[u16]) -> Option<Flight> {
        // Finished straight after EncryptedExtensions: there was no certificate.
        if let [first, second, ..] = *records
            && u32::from(first) < MIN_MESSAGES
            && self.as_finished(second).is_some()
        {
            return None;
        }
        let contents = records.iter().map(|&record| u32::from(record).checked_sub(self.tag + 1));
        let messages = contents.sum::<Option<u32>>()?.checked_sub(self.finished)?;
        let size = Some(CertificateSize::Coalesced(messages));
        (messages >= MIN_MESSAGES).then(|| Flight { size, ..Flight::default() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use CertificateSize::{AtMost, Coalesced, Exact};
    use FlightKey::{P256, P384, Rsa2048};

    #[track_caller]
    fn check(
        cipher: u16,
        records: &[u16],
        size: CertificateSize,
        key: Option<FlightKey>,
        asks: Option<bool>,
    ) {
        let flight = read(cipher, records).unwrap();
        assert_eq!((flight.size, flight.key, flight.asks_for_client_certificate), (Some(size), key, asks));
    }

    #[test]
    fn a_record_for_each_message_gives_the_length_and_the_key() {
        check(0x1302, &[23, 917, 281, 69], Exact(900), Some(Rsa2048), Some(false));
        check(0x1301, &[23, 62, 417, 128, 53], Exact(400), Some(P384), Some(true));
        check(0x1305, &[15, 409, 88, 45], Exact(400), Some(P256), Some(false));
        check(0x1301, &[23, 16_401, 53 + 17, 281, 53], Exact(16_437), Some(Rsa2048), Some(false));
    }

    #[test]
    fn tickets_and_data_after_finished_change_nothing() {
        check(0x1301, &[23, 917, 281, 53, 139, 97, 53], Exact(900), Some(Rsa2048), Some(false));
    }

    #[test]
    fn a_request_as_long_as_finished_is_a_request() {
        check(0x1302, &[23, 69, 917, 281, 69], Exact(900), Some(Rsa2048), Some(true));
    }

    #[test]
    fn the_suite_tells_javas_padding() {
        check(0x1301, &[55, 933, 297, 69], Exact(900), Some(Rsa2048), Some(false));
        check(0x1302, &[55, 16_400, 133, 297, 85], Exact(16_467), Some(Rsa2048), Some(false));
        assert_eq!(read(0x1301, &[55, 933, 297, 69]).unwrap().padding, Some(16));
    }

    #[test]
    fn padding_to_blocks_gives_a_bound_and_only_a_key_that_is_certain() {
        check(0x1302, &[32, 928, 288, 80], AtMost(911), Some(Rsa2048), Some(false));
        check(0x1301, &[32, 416, 96, 64], AtMost(399), None, Some(false));
        check(0x1302, &[80, 400, 144, 80], AtMost(383), None, Some(false));
    }

    #[test]
    fn the_tail_of_a_chain_in_short_records_is_not_a_small_certificate() {
        check(0x1301, &[23, 2065, 417, 281, 53], AtMost(2448), Some(Rsa2048), None);
        check(0x1301, &[23, 529, 529, 317, 281, 53], AtMost(1324), Some(Rsa2048), None);
    }

    #[test]
    fn any_other_flight_gives_only_its_sum() {
        check(0x1301, &[1253], Coalesced(1200), None, None);
        check(0x1301, &[3053, 517, 97, 53], Coalesced(3616), None, None);
        check(0x1302, &[528, 1040, 528, 528], Coalesced(2504), None, None);
        check(0x1301, &[23, 917, 1049, 53, 97, 53], Coalesced(2054), None, None);
    }

    #[test]
    fn what_is_no_full_handshake_gives_no_size() {
        for (cipher, records) in
            [(0x1301, &[23, 53, 139, 400][..]), (0x1301, &[75]), (0x1301, &[900, 3]), (0xc0b4, &[900])]
        {
            assert_eq!(read(cipher, records).unwrap().size, None, "{records:?}");
        }
        assert_eq!((read(0x1301, &[]), read(0x1301, &[99; MAX_RECORDS + 1])), (None, None));
    }
}
