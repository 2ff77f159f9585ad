//! The ordinary program or product that minted a home-made certificate.
//!
//! OpenSSL, keytool and other libraries are no products in this sense, since attackers use them as
//! they are. Nor is a vendor's own CA listed here: a forest tells that by how it is made.

use crate::{
    DAY, Handshake, Transport,
    x509::{Certificate, Extension, Field, Name},
};
use Field::{CommonName as CN, Locality as L, Organization as O, State as ST, Unit as OU};
use Mark::{Issuer, Made, Subject};

const USE_SRTP: u16 = 14;

/// A value may begin or end with `*`, which stands for any text.
enum Mark {
    Subject(Field, &'static str),
    Issuer(Field, &'static str),
    Made(fn(&Certificate<'_>) -> bool),
}

/// A product is named when all the marks of one of its rows hold.
#[rustfmt::skip]
const PRODUCTS: &[(&str, &[Mark])] = &[
    // Peers that know each other by their keys.
    ("Tor", &[Subject(CN, "www.*"), Made(is_tors)]),
    ("WebRTC", &[Subject(CN, "WebRTC"), Made(has_one_name)]),
    ("WebRTC", &[Made(is_firefoxs)]),
    ("Syncthing", &[Subject(O, "Syncthing"), Subject(OU, "Automatically Generated")]),
    ("Syncthing", &[Subject(CN, "syncthing"), Made(has_one_name)]),
    ("libp2p", &[Made(is_libp2ps)]),
    ("gtk-gnutella", &[Subject(CN, "gtk-gnutella/*"), Made(has_one_name)]),
    ("I2P", &[Subject(O, "*I2P*"), Subject(CN, "*i2p*")]),
    ("AnyDesk", &[Subject(CN, "AnyDesk Client"), Made(has_one_name)]),
    ("AnyDesk", &[Subject(CN, "AnyNet *"), Subject(O, "philandro Software*")]),
    // Firewalls and VPN appliances.
    ("pfSense", &[Subject(O, "pfSense *"), Subject(CN, "pfSense*")]),
    ("OPNsense", &[Subject(O, "OPNsense*"), Subject(L, "Middelharnis")]),
    ("Fortinet", &[Subject(O, "Fortinet*"), Subject(CN, "F*")]),
    ("Cisco ASA", &[Subject(CN, "ASA Temporary Self Signed Certificate")]),
    ("Cisco IOS", &[Subject(CN, "IOS-Self-Signed-Certificate-*")]),
    ("Cisco", &[Subject(O, "Cisco*"), Subject(OU, "RV*")]),
    ("SonicWall", &[Subject(O, "HTTPS Management Certificate for SonicWALL*")]),
    ("Palo Alto Networks", &[Subject(O, "Palo Alto Networks"), Subject(OU, "Support")]),
    ("WatchGuard", &[Subject(O, "WatchGuard*"), Subject(OU, "Fireware")]),
    ("Sophos", &[Subject(CN, "SophosApplianceCertificate*")]),
    ("Juniper", &[Subject(CN, "*"), Made(is_junos)]),
    ("Citrix NetScaler", &[Subject(O, "Citrix ANG"), Subject(OU, "NS Internal")]),
    ("DrayTek", &[Subject(O, "DrayTek*"), Subject(CN, "Vigor*")]),
    ("Zyxel", &[Subject(CN, "usg*"), Made(ends_in_mac_address)]),
    ("OpenVPN Access Server", &[Issuer(CN, "OpenVPN Web CA *")]),
    ("SoftEther VPN", &[Subject(CN, "*.softether.net"), Subject(O, "*.softether.net")]),
    // Routers, storage and other devices.
    ("OpenWrt", &[Subject(CN, "OpenWrt"), Subject(ST, "Somewhere")]),
    ("UniFi", &[Subject(OU, "UniFi"), Subject(CN, "UniFi")]),
    ("Ubiquiti", &[Subject(O, "Ubiquiti*"), Subject(CN, "UBNT*")]),
    ("FRITZ!Box", &[Subject(CN, "*.myfritz.net"), Made(has_one_name)]),
    ("Synology", &[Subject(O, "Synology Inc."), Subject(CN, "synology*")]),
    ("QNAP", &[Subject(O, "QNAP Systems*"), Subject(CN, "QNAP NAS")]),
    ("HP Jetdirect", &[Subject(CN, "HP Jetdirect *"), Subject(O, "H*")]),
    ("Dell iDRAC", &[Subject(O, "Dell*"), Subject(OU, "Remote Access Group")]),
    ("Supermicro IPMI", &[Subject(O, "Super Micro Computer*"), Subject(CN, "IPMI")]),
    ("VMware", &[Subject(O, "VMware*"), Issuer(O, "VMware Installer")]),
    ("VMware", &[Subject(O, "VMware*"), Issuer(OU, "VMware*")]),
    ("Proxmox", &[Subject(O, "Proxmox Virtual Environment"), Issuer(O, "PVE Cluster Manager CA")]),
    ("CUPS", &[Subject(ST, "Unknown"), Subject(L, "Unknown"), Made(is_cups)]),
    // Server software.
    ("Windows Remote Desktop", &[Made(is_remote_desktops)]),
    ("SQL Server", &[Subject(CN, "SSL_Self_Signed_Fallback")]),
    ("MySQL", &[Subject(CN, "MySQL_Server_*"), Issuer(CN, "*_Auto_Generated_CA_Certificate")]),
    ("Elasticsearch", &[Issuer(CN, "Elasticsearch security auto-configuration*")]),
    ("Splunk", &[Subject(CN, "SplunkServerDefaultCert"), Issuer(CN, "SplunkCommonCA")]),
    ("Puppet", &[Issuer(CN, "Puppet CA*")]),
    ("Dovecot", &[Subject(O, "Dovecot mail server")]),
    ("Courier", &[Subject(O, "Courier Mail Server"), Subject(OU, "Automatically-generated *")]),
    ("Zimbra", &[Subject(OU, "Zimbra Collaboration *"), Issuer(OU, "Zimbra Collaboration *")]),
    ("Plesk", &[Subject(CN, "Plesk"), Subject(O, "*")]),
    ("Kubernetes", &[Subject(CN, "kube-apiserver"), Issuer(CN, "kubernetes*")]),
    ("Kubernetes", &[Subject(CN, "*@1*"), Issuer(CN, "*-ca@1*")]),
    ("ingress-nginx", &[Subject(CN, "Kubernetes Ingress Controller Fake Certificate"), Subject(O, "Acme Co")]),
    ("Traefik", &[Subject(CN, "TRAEFIK DEFAULT CERT")]),
    ("Caddy", &[Issuer(CN, "Caddy Local Authority - *")]),
    ("Docker Swarm", &[Subject(OU, "swarm-*"), Issuer(CN, "swarm-ca")]),
    ("etcd", &[Subject(O, "etcd"), Made(has_one_name)]),
    ("Google Front End", &[Subject(CN, "invalid2.invalid"), Subject(OU, "No SNI provided*")]),
];

pub(crate) fn of_certificate(certificate: &Certificate<'_>) -> Option<&'static str> {
    let holds = |mark: &Mark| match *mark {
        Subject(field, pattern) => has(&certificate.subject, field, pattern),
        Issuer(field, pattern) => has(&certificate.issuer, field, pattern),
        Made(test) => test(certificate),
    };
    PRODUCTS.iter().find(|(_, marks)| marks.iter().all(holds)).map(|product| product.0)
}

/// Every WebRTC peer signs its own certificate, under whatever name.
pub(super) fn of_handshake(handshake: &Handshake) -> Option<&'static str> {
    let carries_media = |hello: &crate::ServerHello| hello.extensions.contains(&USE_SRTP);
    let offers_media = |hello: &crate::ClientHello| hello.extensions.contains(&USE_SRTP);
    let is_webrtc = handshake.transport == Transport::Dtls
        && (handshake.server.as_ref().is_some_and(carries_media)
            || handshake.client.as_ref().is_some_and(offers_media));
    is_webrtc.then_some("WebRTC")
}

fn has(name: &Name<'_>, field: Field, pattern: &str) -> bool {
    name.get(field).is_some_and(|value| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(_), Some(_)) => value.contains(pattern.trim_matches('*')),
        (Some(end), None) => value.ends_with(end),
        (None, Some(start)) => value.starts_with(start),
        (None, None) => value.eq_ignore_ascii_case(pattern),
    })
}

fn sole_common_name<'a>(name: &'a Name<'_>) -> Option<&'a str> {
    name.get(CN).filter(|_| name.attributes.len() == 1)
}

fn has_one_name(certificate: &Certificate<'_>) -> bool {
    certificate.subject.attributes.len() == 1 && certificate.is_self_issued()
}

fn lasts(certificate: &Certificate<'_>, days: std::ops::RangeInclusive<i64>) -> bool {
    certificate.lifetime().is_some_and(|seconds| days.contains(&((seconds + DAY / 2) / DAY)))
}

/// Two different random names in base32, and no extension.
fn is_tors(certificate: &Certificate<'_>) -> bool {
    let is_random = |name| {
        let label = sole_common_name(name).and_then(|name| name.strip_prefix("www."));
        let label = label.and_then(|label| label.strip_suffix(".net").or(label.strip_suffix(".com")));
        label.is_some_and(|label| {
            (8..=20).contains(&label.len())
                && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'2'..=b'7'))
        })
    };
    is_random(&certificate.subject)
        && is_random(&certificate.issuer)
        && !certificate.is_self_issued()
        && certificate.extensions.listed.is_empty()
}

fn is_firefoxs(certificate: &Certificate<'_>) -> bool {
    let is_hex = |name: &str| {
        matches!(name.len(), 1 | 32 | 36) && name.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
    };
    lasts(certificate, 30..=31)
        && sole_common_name(&certificate.subject).is_some_and(is_hex)
        && certificate.is_self_issued()
}

fn is_libp2ps(certificate: &Certificate<'_>) -> bool {
    let is_number = |value: &str| value.len() > 12 && value.bytes().all(|byte| byte.is_ascii_digit());
    lasts(certificate, 36_500..=36_525)
        && has_one_name(certificate)
        && certificate.subject.get(Field::Other).is_some_and(is_number)
}

fn is_junos(certificate: &Certificate<'_>) -> bool {
    ["system generated", "self-signed"]
        .iter()
        .all(|words| certificate.subject.values().any(|value| value == (CN, words)))
}

fn ends_in_mac_address(certificate: &Certificate<'_>) -> bool {
    let end = certificate.subject.get(CN).and_then(|name| name.rsplit('_').next());
    end.is_some_and(|end| end.len() == 12 && end.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Unlike keytool, which also writes `Unknown`, it puts the host's name first and repeats it.
fn is_cups(certificate: &Certificate<'_>) -> bool {
    let name = &certificate.subject;
    name.get(CN) == name.get(O) && name.get(CN) != Some("Unknown") && name.position(CN) < name.position(ST)
}

/// Half a year, a GUID for a serial number, and exactly two extensions, which a log does not show.
fn is_remote_desktops(certificate: &Certificate<'_>) -> bool {
    let extensions = certificate.extensions.listed.iter().map(|entry| entry.0);
    lasts(certificate, 181..=184)
        && certificate.serial.len() == 16
        && has_one_name(certificate)
        && certificate.subject.has(CN)
        && (certificate.key.info.is_empty()
            || extensions.eq([Extension::ExtendedKeyUsage, Extension::KeyUsage]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn maker(subject: &[(Field, &str)], issuer: &[(Field, &str)]) -> Option<&'static str> {
        let [subject, issuer] = [subject, issuer].map(|name| Name::from_values(name.iter().copied()));
        of_certificate(&Certificate { subject, issuer, ..Certificate::default() })
    }

    #[test]
    fn a_product_needs_all_its_marks() {
        let whole = [(O, "pfSense GUI default Self-Signed Certificate"), (CN, "pfSense-5f36cf8b001fe")];
        assert_eq!(maker(&whole, &whole), Some("pfSense"));
        assert_eq!(maker(&whole[1..], &whole[1..]), None);
    }

    #[test]
    fn tor_signs_one_random_name_with_another() {
        let (leaf, issuer) = ([(CN, "www.k4tw2zqxa.net")], [(CN, "www.m7bqe3ru.com")]);
        assert_eq!(maker(&leaf, &issuer), Some("Tor"));
        assert_eq!(maker(&leaf, &leaf), None);
        assert_eq!(maker(&[(CN, "www.k4tw9zqxa.net")], &issuer), None);
    }
}
