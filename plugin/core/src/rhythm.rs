//! Whether the gaps between visits are too alike to be chance.
//!
//! Each gap near a guessed period counts for it, and each other gap against. The narrower the band
//! that holds them, the more each one counts: a perfect clock is found in a few visits, and heavy
//! jitter in a few dozen. Only the best run up to the newest gap is summed, so neither a pause nor
//! an irregular start hides a rhythm.

use arrayvec::ArrayVec;

/// No more of the newest gaps are looked at.
pub const MAX_GAPS: usize = 26;
/// Eight visits.
const MIN_GAPS: usize = 7;
/// A band reaches from the period divided by one of these to the period times it.
const BANDS: [f32; 4] = [1.04, 1.15, 1.4, 1.8];
/// The most hosts behind one address, or attempts in one visit, that are told apart.
const MAX_INTERLEAVED: usize = 4;
/// The share of a beacon's gaps that are expected to lie in its band.
const IN_BAND: f32 = 0.88;
/// At most this share of random gaps lies in a band whose ends differ by a factor of e.
const BY_CHANCE: f32 = 0.45;
/// Visits that are closer count as one, so no gap is shorter.
const LEAST_GAP: f32 = 1.5;
/// The log-likelihood ratio that is enough, and that for a server already in doubt.
const ENOUGH: [f32; 2] = [8.0, 6.0];

/// A steady pace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rhythm {
    /// The usual gap.
    pub seconds: u32,
    /// How far the regular gaps stray from it.
    pub jitter_percent: u8,
    /// For how many seconds it has been kept.
    pub lasted: u32,
}

impl Rhythm {
    /// The rhythm that the two newest gaps continue. `gaps` are in seconds, the newest first.
    pub fn find(gaps: &[u32], is_doubted: bool) -> Option<Self> {
        let gaps = gaps.get(..gaps.len().clamp(MIN_GAPS, MAX_GAPS))?;
        let mut best = (ENOUGH[usize::from(is_doubted)], None);
        for stride in 1..=MAX_INTERLEAVED {
            let sum = |gaps: &[u32]| gaps.iter().map(|&gap| gap as f32).sum();
            // Sums of random gaps are alike too, so only the narrowest band tells anything of them.
            let bands = &BANDS[..if stride == 1 { BANDS.len() } else { 1 }];
            // A run starts with two cycles in one band, which spares most random visits all the rest.
            let [one, other]: [f32; 2] = [sum(&gaps[..stride]), sum(&gaps[1..=stride])];
            if one.max(other) > (one.min(other) + 2.0) * bands[bands.len() - 1].powi(2) {
                continue;
            }
            let cycles: ArrayVec<f32, MAX_GAPS> = gaps.windows(stride).map(sum).collect();
            for newest in [3, 7, MAX_GAPS] {
                let mut sorted: ArrayVec<f32, MAX_GAPS> = cycles.iter().copied().take(newest).collect();
                let middle = sorted.len() / 2;
                let period = *sorted.select_nth_unstable_by(middle, f32::total_cmp).1;
                for band in bands.iter().map(|ratio| period / ratio - 1.0..=period * ratio + 1.0) {
                    let Some((evidence, length)) = best_run(&cycles, &band, stride as f32) else { continue };
                    if evidence > best.0 {
                        let run = &gaps[..length + stride - 1];
                        let regular = cycles[..length].iter().copied().filter(|cycle| band.contains(cycle));
                        // Gaps that are alike by themselves need no longer cycle to explain them.
                        let single =
                            Self::of(run.iter().map(|&gap| gap as f32), period / stride as f32, sum(run));
                        let is_plain = stride > 1 && single.jitter_percent <= 50;
                        best = (
                            evidence,
                            Some(if is_plain { single } else { Self::of(regular, period, sum(run)) }),
                        );
                    }
                }
            }
        }
        best.1
    }

    /// Whether the newest gaps keep a rhythm that is close enough to need no new search.
    pub fn is_kept_by(&self, gaps: &[u32]) -> bool {
        let leeway = 1 + u64::from(self.seconds) * u64::from(self.jitter_percent) / 100;
        self.jitter_percent <= 25
            && gaps.iter().take(3).all(|gap| u64::from(gap.abs_diff(self.seconds)) <= leeway)
    }

    fn of(regular: impl Iterator<Item = f32> + Clone, median: f32, lasted: f32) -> Self {
        // The mean is the better guess under jitter, and the median gives a clock's round number.
        let mean = regular.clone().sum::<f32>() / regular.clone().count() as f32;
        let mean = if (mean / median - 1.0).abs() < 0.01 { median } else { mean };
        let farthest = regular.map(|gap| (gap - mean).abs()).fold(0.0, f32::max);
        Self {
            seconds: mean.round() as u32,
            jitter_percent: (100.0 * farthest / mean).round() as u8,
            lasted: lasted as u32,
        }
    }
}

/// The evidence for a band, and how many of the newest cycles give it.
fn best_run(cycles: &[f32], band: &std::ops::RangeInclusive<f32>, stride: f32) -> Option<(f32, usize)> {
    let [low, high] = [band.start(), band.end()].map(|end| end - LEAST_GAP * stride);
    (low > 0.5 * stride && cycles.iter().take(2).all(|cycle| band.contains(cycle))).then_some(())?;
    let chance = Some((high / low).ln() * BY_CHANCE * stride.sqrt()).filter(|&chance| chance < 0.8)?;
    let (inside, outside) = ((IN_BAND / chance).ln(), ((1.0 - IN_BAND) / (1.0 - chance)).ln());
    // The gaps that chose the period are no evidence for it, and cycles that overlap say less.
    let sums = cycles.iter().scan(-inside * stride, |sum, cycle| {
        *sum += if band.contains(cycle) { inside } else { outside };
        Some(*sum / stride.sqrt())
    });
    sums.zip(1..).max_by(|one, other| one.0.total_cmp(&other.0))
}
