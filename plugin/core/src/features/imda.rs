//! The features of the IMDA report, "Machine Learning for Cybersecurity Use Cases".

use super::{Connection, Subject, declaration::category, declaration::features};
use crate::{
    ClientHello, DAY,
    x509::{Extension, Field, Field::*},
};

const FREE_CAS: [&str; 6] =
    ["Let's Encrypt", "ZeroSSL", "SSL Corporation", "Cloudflare", "Buypass", "CAcert"];
const STOCK_VALUES: [&str; 10] = [
    "localhost",
    "example.com",
    "*",
    "Internet Widgits Pty Ltd",
    "Default Company Ltd",
    "Global Security",
    "Denial",
    "Dis",
    "AsyncRAT Server",
    "Quasar Server CA",
];
const OTHER_ABUSED_TLDS: [&str; 16] = [
    "tk", "ml", "ga", "cf", "gq", "pw", "icu", "bid", "click", "club", "online", "site", "shop", "work",
    "cfd", "sbs",
];
const USUAL_FIELDS: [Field; 6] = [Country, State, Locality, Organization, Unit, CommonName];

features! { CERTIFICATE: Certificate, Imda, |c|
    free_ca, Names, Issuer, "The issuer is a CA that gives certificates away." =>
        c.issuer.values().any(|(_, value)| FREE_CAS.iter().any(|ca| starts_with(value, ca)));
    suspicious_fields, Names, NamePattern, "The issuer has a value that is frequent on abuse.ch's blocklist." =>
        c.issuer.values().any(|(_, value)| STOCK_VALUES.contains(&value));
    domain_length, Names, NamePattern, "Bytes in the domain: the CN without a wildcard, else the first SAN." =>
        c.domain().map(|host| host.as_str().len());
    domain_entropy, Names, NamePattern, "Shannon entropy of the domain, in tenths of a bit." =>
        c.domain().map(|host| entropy(host.as_str()));
    inner_tld, Names, HostName, "The domain has com, net, org or gov inside its subdomain." =>
        c.domain().map(|host| {
            host.split().subdomain.split(['.', '-']).any(|word| matches!(word, "com" | "net" | "org" | "gov"))
        });
    tld_tech, Names, HostName, "The domain ends in .tech." => has_tld(c, &["tech"]);
    tld_info, Names, HostName, "The domain ends in .info." => has_tld(c, &["info"]);
    tld_xyz, Names, HostName, "The domain ends in .xyz." => has_tld(c, &["xyz"]);
    tld_top, Names, HostName, "The domain ends in .top." => has_tld(c, &["top"]);
    tld_vip, Names, HostName, "The domain ends in .vip." => has_tld(c, &["vip"]);
    tld_other_abused, Names, HostName, "The domain ends in another much-abused TLD." => has_tld(c, &OTHER_ABUSED_TLDS);
    lifetime_days, Dates, Lifetime, "Days from notBefore to notAfter, rounded." =>
        c.lifetime().map(|seconds| (seconds + DAY / 2).div_euclid(DAY));
    san_count, Encoding, Extensions, "Subject alternative names." => c.extensions.subject_alt_names;
    cn_in_san, Encoding, Extensions, "The CN is among the DNS SANs." =>
        c.field(CommonName).map(|cn| c.extensions.dns_names.iter().any(|san| san.eq_ignore_ascii_case(cn.as_bytes())));
    missing_fields, Names, NameLayout, "How many of C, ST, L, O, OU and CN the two names lack." =>
        USUAL_FIELDS.iter().map(|&f| usize::from(!c.subject.has(f)) + usize::from(!c.issuer.has(f))).sum::<usize>();
    has_subject_c, Names, NameLayout, "The subject has a country." => c.subject.has(Country);
    has_subject_st, Names, NameLayout, "The subject has a state." => c.subject.has(State);
    has_subject_l, Names, NameLayout, "The subject has a locality." => c.subject.has(Locality);
    has_subject_o, Names, NameLayout, "The subject has an organization." => c.subject.has(Organization);
    has_subject_ou, Names, NameLayout, "The subject has a unit." => c.subject.has(Unit);
    has_subject_cn, Names, NameLayout, "The subject has a common name." => c.subject.has(CommonName);
    has_issuer_c, Names, NameLayout, "The issuer has a country." => c.issuer.has(Country);
    has_issuer_st, Names, NameLayout, "The issuer has a state." => c.issuer.has(State);
    has_issuer_l, Names, NameLayout, "The issuer has a locality." => c.issuer.has(Locality);
    has_issuer_o, Names, NameLayout, "The issuer has an organization." => c.issuer.has(Organization);
    has_issuer_ou, Names, NameLayout, "The issuer has a unit." => c.issuer.has(Unit);
    has_issuer_cn, Names, NameLayout, "The issuer has a common name." => c.issuer.has(CommonName);
    has_san, Encoding, Extensions, "There is a subject alternative name extension." => c.extensions.has(Extension::SubjectAltName);
}

features! { CONNECTION: Connection, Imda, |c|
    chain_length, Chain, Issuer, "Certificates that the server sent." => c.handshake.chain.len();
    ja3_version, Hello, Hello, "The hello's version field." => hello(c).and_then(|hello| hello.version).map(|version| i64::from(version as i16));
    ja3_ciphers, Hello, Hello, "The hello's cipher suites, as a category." => hello(c).map(|hello| set_category(&hello.ciphers));
    ja3_extensions, Hello, Hello, "The hello's extensions in any order, as a category." =>
        hello(c).map(|hello| set_category(&hello.extensions));
    ja3_groups, Hello, Hello, "The hello's groups, as a category." => hello(c).map(|hello| set_category(&hello.groups));
    ja3_point_formats, Hello, Hello, "The hello's point formats, as a category." =>
        hello(c).map(|hello| set_category(&hello.point_formats));
}

/// The hello, if more than its SNI is known.
pub(super) fn hello<'a>(connection: &Connection<'a>) -> Option<&'a ClientHello> {
    connection.handshake.client.as_ref().filter(|hello| hello.version.is_some())
}

/// A sum, so that Chrome's shuffling does not change it.
fn set_category(values: &[u16]) -> i64 {
    values.iter().map(|value| category(value.to_be_bytes())).sum::<i64>() % 32_749
}

fn starts_with(value: &str, prefix: &str) -> bool {
    value.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

fn has_tld(subject: &Subject<'_>, tlds: &[&str]) -> bool {
    subject.domain().and_then(|host| host.top_label()).is_some_and(|top| tlds.contains(&top))
}

fn entropy(text: &str) -> i64 {
    let mut counts = [0u16; 256];
    text.bytes().for_each(|byte| counts[usize::from(byte)] += 1);
    let shares = counts.iter().filter(|&&count| count > 0).map(|&count| f64::from(count) / text.len() as f64);
    (shares.map(|share| -share * share.log2()).sum::<f64>() * 10.0).round() as i64
}
