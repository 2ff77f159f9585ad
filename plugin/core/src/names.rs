//! What is known of a domain: whether it is well known, whose tenant it is, and how much it looks
//! like those of malware.

use crate::{
    host::Host,
    lexicon::{HOST_WEIGHTS, Sum, hash_text},
};

/// A mark in the filter: the domain is on a list of popular ones.
pub const POPULAR: u32 = 1;
/// Anyone can have a name right under it.
pub const HOST: u32 = 2;
/// Anyone can pass messages through it, as through Telegram or Pastebin.
pub const OPEN_SERVICE: u32 = 4;
/// A longer name under it is a host or an open service. Few are, so most names take one look-up.
const ABOVE_A_MARK: u32 = 8;
const MARKS: u32 = 15;
/// Free slots at the filter's end, into which its last entries can shift.
const OVERHANG: usize = 256;
/// The Public Suffix List has these to part cookies. Their owners choose the names under them.
const WITHOUT_TENANTS: [&str; 8] = [
    "googleapis.com",
    "githubusercontent.com",
    "us-east-1.amazonaws.com",
    "akadns.net",
    "akamaihd.net",
    "akamaized.net",
    "edgekey.net",
    "edgesuite.net",
];

/// A linear model of malware's domains, and a filter of marked ones. Both are used where they lie.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    thresholds: [i16; 2],
    weights: &'a [u8],
    /// Hashes with their marks, in order, each at or soon after the slot that its value points to.
    filter: &'a [[u8; 4]],
}

/// The part of a host name that has one owner.
#[derive(Clone, Copy)]
pub struct Domain<'a> {
    /// Such as `example.co.uk` or `tenant.duckdns.org`.
    pub name: &'a str,
    /// It lies under a hosting or dynamic DNS service, whose fame it does not share.
    pub is_tenant: bool,
    /// It is popular itself.
    pub is_well_known: bool,
    /// See [`OPEN_SERVICE`].
    pub is_open_service: bool,
}

/// How much a domain resembles those of malware.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// As nine in ten ordinary little-known domains.
    Unlike,
    /// As most of malware's.
    Like,
    /// As three in a hundred ordinary ones.
    VeryLike,
}

impl<'a> Names<'a> {
    /// What `leafscore train --names` made.
    pub const EMBEDDED: Names<'static> = Names::new(include_bytes!("../names.model"));

    /// Takes the bytes of [`Self::encode`], and panics on fewer.
    pub const fn new(bytes: &'a [u8]) -> Self {
        let (weights, filter) = bytes.split_at(4).1.split_at(HOST_WEIGHTS);
        let thresholds = [i16::from_le_bytes([bytes[0], bytes[1]]), i16::from_le_bytes([bytes[2], bytes[3]])];
        Self { thresholds, weights, filter: filter.as_chunks().0 }
    }

    /// The `thresholds` are the highest [`Self::score`] of each [`Likeness`] but the last.
    pub fn encode<'b>(
        thresholds: [i16; 2],
        weights: &[i8],
        marked: impl Iterator<Item = (&'b str, u32)>,
    ) -> Vec<u8> {
        let mut entries = std::collections::BTreeMap::<u32, u32>::new();
        for (domain, marks) in marked {
            *entries.entry(filter_key(domain)).or_default() |= marks;
            let parents = domain.match_indices('.').map(|(dot, _)| &domain[dot + 1..]);
            for parent in parents.filter(|parent| marks != POPULAR && parent.contains('.')) {
                *entries.entry(filter_key(parent)).or_default() |= ABOVE_A_MARK;
            }
        }
        let (slots, mut filter) = (entries.len() * 9 / 8, Vec::new());
        for (key, marks) in entries {
            filter.resize(slot_of(key, slots).max(filter.len()) + 1, key | marks);
        }
        assert!(filter.len() <= slots + OVERHANG, "hashes are spread evenly");
        filter.resize(slots + OVERHANG, !MARKS);
        let head = thresholds
            .into_iter()
            .flat_map(i16::to_le_bytes)
            .chain(weights.iter().map(|&weight| weight as u8));
        head.chain(filter.into_iter().flat_map(u32::to_le_bytes)).collect()
    }

    /// `None` unless the host is a name on the Internet.
    pub fn domain<'b>(&self, host: &'b Host<'_>) -> Option<Domain<'b>> {
        let (whole, parts) = (host.as_str(), host.is_public().then(|| host.split())?);
        let mut marks = self.marks(parts.domain);
        let mut domain = Domain {
            name: parts.domain,
            is_tenant: parts.hosted,
            is_well_known: marks & POPULAR != 0,
            is_open_service: marks & OPEN_SERVICE != 0,
        };
        if parts.is_suffix {
            // A service's own name, such as s3.amazonaws.com, unless a wildcard rule makes a suffix of any.
            domain.is_tenant = Host::new(format!("-{whole}").as_bytes()).split().is_suffix;
            domain.is_well_known |= !domain.is_tenant;
        }
        if parts.hosted && parts.owner == "www" {
            domain.is_well_known |= self.marks(domain.parts().1) & POPULAR != 0;
        }
        let mut start = parts.subdomain.len() + 1;
        for label in parts.subdomain.rsplit('.') {
            if label.is_empty() || marks & (HOST | ABOVE_A_MARK) == 0 {
                break;
            }
            start -= label.len() + 1;
            let parent_marks = std::mem::replace(&mut marks, self.marks(&whole[start..]));
            if parent_marks & HOST != 0 && label != "www" {
                (domain.name, domain.is_tenant, domain.is_well_known) =
                    (&whole[start..], true, marks & POPULAR != 0);
            }
            domain.is_open_service |= marks & OPEN_SERVICE != 0;
        }
        domain.is_well_known |= domain.is_tenant && WITHOUT_TENANTS.contains(&domain.parts().1);
        Some(domain)
    }

    /// Higher is more like malware's.
    pub fn score(&self, domain: &Domain<'_>) -> i64 {
        let mut sum = Sum::default();
        domain.grams(|gram| sum.add(self.weights[usize::from(gram)] as i8));
        (sum.score() * 16.0) as i64
    }

    /// A well-known domain is unlike malware's, whatever it looks like.
    pub fn likeness(&self, domain: &Domain<'_>) -> Likeness {
        let score = if domain.is_well_known { i64::MIN } else { self.score(domain) };
        let passed = self.thresholds.partition_point(|&threshold| score > threshold.into());
        [Likeness::Unlike, Likeness::Like, Likeness::VeryLike][passed]
    }

    fn marks(&self, domain: &str) -> u32 {
        let key = filter_key(domain);
        let from_slot = &self.filter[slot_of(key, self.filter.len() - OVERHANG)..];
        let entry = from_slot.iter().map(|&entry| u32::from_le_bytes(entry)).find(|&entry| entry >= key);
        entry.filter(|entry| entry & !MARKS == key).map_or(0, |entry| entry & MARKS)
    }
}

impl<'a> Domain<'a> {
    /// The owner's label, and the suffix after it.
    pub fn parts(&self) -> (&'a str, &'a str) {
        self.name.split_once('.').unwrap_or((self.name, ""))
    }

    /// Visits its places in the weights. Subdomains are left out: lists of ordinary domains have
    /// none, so a model would learn that difference alone.
    pub fn grams(&self, mut visit: impl FnMut(u16)) {
        let (owner, suffix) = self.parts();
        let mut visit = |value: u64| visit((value.wrapping_mul(GOLDEN) >> 48) as u16);
        let mut window = u64::from(b'^');
        for byte in owner.bytes().chain(*b"$") {
            window = window << 8 | u64::from(if byte.is_ascii_digit() { b'0' } else { byte });
            [0xffff, 0xff_ffff, 0xffff_ffff, 0xff_ffff_ffff]
                .into_iter()
                .for_each(|mask| visit(window & mask));
        }
        let count = |is_counted: fn(&u8) -> bool| owner.bytes().filter(is_counted).count() as u64;
        let (length, digits, hyphens) =
            (count(|_| true).min(24), count(u8::is_ascii_digit), count(|byte| *byte == b'-'));
        let (top, suffix) = (
            hash_text(suffix.rsplit('.').next().unwrap_or_default().as_bytes()),
            hash_text(suffix.as_bytes()),
        );
        let traits = [
            suffix,
            top,
            self.is_tenant.into(),
            length,
            digits.min(6) * 4 + hyphens.min(3),
            suffix ^ (length / 3),
            suffix ^ (digits.min(1) * 2 + hyphens.min(1)),
        ];
        // Each counts as much as three runs of letters.
        for (kind, value) in (1..).zip(traits) {
            (0..3).for_each(|_| visit(value ^ kind << 48));
        }
    }
}

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

fn filter_key(domain: &str) -> u32 {
    (hash_text(domain.as_bytes()).wrapping_mul(GOLDEN) >> 32) as u32 & !MARKS
}

fn slot_of(key: u32, slots: usize) -> usize {
    ((u64::from(key) * slots as u64) >> 32) as usize
}
