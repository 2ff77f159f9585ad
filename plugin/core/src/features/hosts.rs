//! The public host names of a certificate, which are all that tells phishing under a public CA.

use super::{Subject, features};
use crate::{
    host::{Host, Suffix},
    lexicon::Phrase,
};

features! { CERTIFICATE: Certificate, Leafscore, |c|
    host_score_highest, Names, PhishingName, "The highest n-gram phishing score among the first host names." =>
        c.hosts.iter().map(|entry| entry.1).max();
    host_score_lowest, Names, PhishingName, "The lowest n-gram phishing score among the first host names." => c.hosts.iter().map(|entry| entry.1).min();
    host_count, Names, HostName, "Unrelated public host names, up to four." => c.hosts.len();
    host_length, Names, HostName, "Bytes in the most phishing-like host name." => worst(c).map(|host| host.as_str().len());
    host_labels, Names, HostName, "Labels in the most phishing-like host name." => worst(c).map(|host| 1 + count(host, b'.'));
    host_hyphens, Names, HostName, "Hyphens in the most phishing-like host name." => worst(c).map(|host| count(host, b'-'));
    host_digits, Names, HostName, "Digits in the most phishing-like host name." => worst(c).map(|host| host.as_str().bytes().filter(u8::is_ascii_digit).count());
    host_surprise, Names, MadeUpWords, "How unlike ordinary words the most phishing-like host name is." => worst(c).and_then(|host| c.lexicon.surprise(host.as_str()));
    host_is_hosted, Names, HostName, "The most phishing-like host name is under a hosting or dynamic DNS service's suffix." => worst(c).map(|host| host.split().hosted);
    host_is_brands_own, Names, HostName, "The most phishing-like host name is under a brand's own domain." =>
        worst(c).map(|host| {
            let parts = host.split();
            c.lexicon.is(parts.owner, Phrase::Brand) && !parts.hosted && host.suffix() != Suffix::OtherPublic
        });
    host_imitates_brand, Names, FamousBrand, "The most phishing-like host name holds a brand or a look-alike, outside the brand's own domain." =>
        worst(c).map(|host| c.lexicon.resembles_brand(host.as_str()) && !c.lexicon.is(host.split().owner, Phrase::Brand));
}

fn count(host: &Host, wanted: u8) -> usize {
    host.as_str().bytes().filter(|&byte| byte == wanted).count()
}

fn worst<'a>(subject: &'a Subject<'_>) -> Option<&'a Host> {
    subject.hosts.iter().max_by_key(|entry| entry.1).map(|entry| &entry.0)
}
