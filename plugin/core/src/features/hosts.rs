//! The public host names of a certificate, which are all that tells phishing under a public CA.

use super::declaration::features;
use crate::host::{Host, Suffix};

features! { CERTIFICATE: Certificate, Leafscore, |c|
    host_score_highest, Names, PhishingName, "The highest n-gram phishing score among the first host names." =>
        c.hosts.iter().map(|entry| entry.1).max();
    host_score_lowest, Names, PhishingName, "The lowest n-gram phishing score among the first host names." => c.hosts.iter().map(|entry| entry.1).min();
    host_count, Names, HostName, "Unrelated public host names, up to four." => c.hosts.len();
    host_length, Names, HostName, "Bytes in the most phishing-like host name." => c.worst_host().map(|host| host.as_str().len());
    host_labels, Names, HostName, "Labels in the most phishing-like host name." => c.worst_host().map(|host| 1 + count(host, b'.'));
    host_hyphens, Names, HostName, "Hyphens in the most phishing-like host name." => c.worst_host().map(|host| count(host, b'-'));
    host_digits, Names, HostName, "Digits in the most phishing-like host name." => c.worst_host().map(|host| host.as_str().bytes().filter(u8::is_ascii_digit).count());
    host_surprise, Names, MadeUpWords, "How unlike ordinary words the most phishing-like host name is." => c.worst_host().and_then(|host| c.lexicon.surprise(host.as_str()));
    host_is_hosted, Names, HostName, "The most phishing-like host name is under a hosting or dynamic DNS service's suffix." =>
        c.worst.as_ref().map(|worst| worst.is_hosted);
    host_is_providers, Names, HostName, "The most phishing-like host name is such a suffix itself, and so the service's own." =>
        c.worst.as_ref().map(|worst| worst.is_providers);
    host_is_brands_own, Names, HostName, "The most phishing-like host name is under a brand's own domain." =>
        c.worst.as_ref().zip(c.worst_host()).map(|(worst, host)| worst.is_owner_a_brand && !worst.is_hosted && host.suffix() != Suffix::OtherPublic);
    host_imitates_brand, Names, FamousBrand, "The most phishing-like host name holds a brand or a look-alike, outside the brand's own domain." =>
        c.worst.as_ref().zip(c.worst_host()).map(|(worst, host)| !worst.is_owner_a_brand && c.lexicon.resembles_brand(host.as_str()));
}

fn count(host: &Host<'_>, wanted: u8) -> usize {
    host.as_str().bytes().filter(|&byte| byte == wanted).count()
}
