//! Builds and measures the filter of well-known domains and the model of malware's.

use crate::{
    corpus::{Corpus, fold},
    evaluate::{Rate, Table},
    lexicon::{Descent, Sample, logistic},
};
use anyhow::Result;
use flate2::read::MultiGzDecoder;
use leafscore_core::{
    host::Host,
    lexicon::HOST_WEIGHTS,
    names::{HOST, Likeness, Names, OPEN_SERVICE, POPULAR},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io,
    path::Path,
};

/// The shares of ordinary little-known domains that may be taken for like malware's, and for very like.
const FALSE_ALARM_BUDGETS: [f64; 2] = [0.096, 0.03];
/// A domain is a host if this many families have names of their own right under it.
const FAMILIES_OF_A_HOST: usize = 2;
/// Malware reads its orders from pages on these, which the list of abused services lacks.
const MORE_OPEN_SERVICES: [&str; 2] = ["t.me", "steamcommunity.com"];
const DESCENT: Descent = Descent { passes: 4, rate: 0.7, damping: 0.3, steps_in_a_unit: 16.0 };
const FOLDS: usize = 5;

/// Each row has a name and, in some lists, its family or its sources.
type List = Vec<(String, String)>;

/// The lists that the names are learned from.
pub struct NameLists {
    malware: List,
    well_known: List,
    /// These set the thresholds, and nothing else.
    less_known: List,
    dynamic_dns: List,
    open_services: List,
    /// The ordinary sites of the corpus, which are more like the little known than popular ones are.
    long_tail: BTreeSet<String>,
}

impl NameLists {
    /// The folder has the five lists that the manual describes.
    pub fn load(folder: &Path, corpus: &Corpus) -> Result<Self> {
        let read = |name: &str| -> Result<List> {
            let path = folder.join(name);
            let text = File::open(&path).and_then(|file| io::read_to_string(MultiGzDecoder::new(file)));
            let text = text.map_err(|error| crate::at(path.display(), error))?;
            let rows = text.lines().map(|line| line.split_once('\t').unwrap_or((line, "")));
            let rows = rows
                .map(|(name, rest)| (Host::new(name.trim().as_bytes()).as_str().into(), rest.trim().into()));
            Ok(rows.filter(|row: &(String, _)| !row.0.is_empty()).collect())
        };
        let ordinary = corpus.names.iter().filter(|name| !name.is_phishing);
        Ok(Self {
            malware: read("malware.tsv.gz")?,
            well_known: read("well-known.tsv.gz")?,
            less_known: read("less-known.txt.gz")?,
            dynamic_dns: read("dynamic-dns.txt.gz")?,
            open_services: read("abused-services.txt.gz")?,
            long_tail: ordinary.map(|name| name.host.as_str().into()).collect(),
        })
    }

    /// The file for [`Names::new`].
    pub fn train(&self) -> Vec<u8> {
        self.train_on(&self.malware.iter().collect::<Vec<_>>())
    }

    /// Each family is judged by a model and a filter that never saw it.
    pub fn evaluate(&self) -> Table {
        let mut counts = [[0; 4]; 2];
        for part in 0..FOLDS {
            let (unseen, known): (Vec<_>, Vec<_>) =
                self.malware.iter().partition(|row| fold(&row.1, 0, FOLDS) == part);
            let (bytes, seen) = (self.train_on(&known), BTreeSet::from_iter(known.iter().map(|row| &row.0)));
            let ordinary = self.less_known.iter().skip(part).step_by(FOLDS).collect();
            for (rows, counts) in [unseen, ordinary].into_iter().zip(&mut counts) {
                for host in
                    rows.iter().filter(|row| !seen.contains(&row.0)).map(|row| Host::new(row.0.as_bytes()))
                {
                    let names = Names::new(&bytes);
                    let domain = names.domain(&host);
                    counts[0] += 1;
                    counts[1] += usize::from(domain.is_some_and(|domain| domain.is_well_known));
                    let likeness = domain.map_or(Likeness::Unlike, |domain| names.likeness(&domain));
                    counts[2] += usize::from(likeness >= Likeness::Like);
                    counts[3] += usize::from(likeness == Likeness::VeryLike);
                }
            }
        }
        let method = "Five folds by malware family, for the filter and the model alike. The little-known domains set the thresholds and nothing else, so their share is in-sample.";
        let mut table =
            Table::new("Host names", method, "Names", &["Rows", "Well known", "Like malware's", "Very like"]);
        for (title, [all, hits @ ..]) in
            ["Malware, of unseen families", "Ordinary, little known"].into_iter().zip(counts)
        {
            let rate = |hits| Rate { hits, total: all }.to_string();
            table.add(title, [all.to_string()].into_iter().chain(hits.map(rate)));
        }
        table
    }

    fn train_on(&self, malware: &[&(String, String)]) -> Vec<u8> {
        let marked = self.marked(malware);
        let encode = |thresholds, weights: &[i8]| Names::encode(thresholds, weights, marked.iter().copied());
        let filter = encode([0; 2], &[0; HOST_WEIGHTS]);
        let grams_of = |name: &str| {
            let (host, mut grams) = (Host::new(name.as_bytes()), Vec::new());
            let domain = Names::new(&filter).domain(&host)?;
            domain.grams(|gram| grams.push(gram));
            Some((grams, domain.is_well_known))
        };
        let mut families = BTreeMap::<&str, BTreeSet<Vec<u16>>>::new();
        for (name, family) in malware {
            families
                .entry(family)
                .or_default()
                .extend(grams_of(name).filter(|found| !found.1).map(|found| found.0));
        }
        let ordinary = self.well_known.iter().map(|row| &row.0).chain(&self.long_tail);
        let ordinary: BTreeSet<Vec<u16>> = ordinary.filter_map(|name| Some(grams_of(name)?.0)).collect();
        // A family that generates its names counts less for each further one.
        let of_malware = families.values().flat_map(|names| {
            names.iter().map(|grams| Sample {
                grams,
                is_bad: true,
                weight: 2.0 / (names.len() as f32).powf(0.15),
            })
        });
        let of_ordinary = ordinary.iter().map(|grams| Sample { grams, is_bad: false, weight: 1.0 });
        let weights = logistic(of_malware.chain(of_ordinary).collect(), DESCENT, &mut crate::rng(0, "names"));

        let model = encode([0; 2], &weights);
        let (names, hosts) =
            (Names::new(&model), self.less_known.iter().map(|row| Host::new(row.0.as_bytes())));
        let mut scores: Vec<i64> =
            hosts.filter_map(|host| Some(names.score(&names.domain(&host)?))).collect();
        scores.sort_unstable();
        let threshold = |budget: f64| {
            scores.get((scores.len() as f64 * (1.0 - budget)) as usize).map_or(0, |&score| score as i16)
        };
        encode(FALSE_ALARM_BUDGETS.map(threshold), &weights)
    }

    fn marked<'a>(&'a self, malware: &[&'a (String, String)]) -> Vec<(&'a str, u32)> {
        let mut tenants = BTreeMap::<&str, (BTreeSet<&str>, BTreeSet<&str>)>::new();
        for (name, family) in malware {
            // An address in a name is one tenant's, as in 192.0.2.1.sslip.io.
            let octets = name.split('.').take_while(|label| label.parse::<u8>().is_ok()).count();
            let parent = name.splitn(octets.max(1) + 1, '.').last().unwrap_or_default();
            if name.starts_with("www.") || !parent.contains('.') {
                continue;
            }
            let (names, families) = tenants.entry(parent).or_default();
            names.insert(name);
            families.insert(family);
        }
        tenants.retain(|_, (names, families)| families.len().min(names.len()) >= FAMILIES_OF_A_HOST);
        // Popular lists hold some of malware's own domains.
        let of_malware = BTreeSet::from_iter(malware.iter().map(|row| &row.0[..]));
        let names = |list: &'a List| list.iter().map(|row| &row.0[..]);
        let popular =
            names(&self.well_known).filter(|name| !of_malware.contains(name)).map(|name| (name, POPULAR));
        let hosts = names(&self.dynamic_dns).chain(tenants.into_keys()).map(|name| (name, HOST));
        let services = names(&self.open_services).chain(MORE_OPEN_SERVICES).map(|name| (name, OPEN_SERVICE));
        popular.chain(hosts).chain(services).collect()
    }
}
