//! Sums a whole input up, for `triage`, `explain` and any command's report.

use leafscore_cases::triage::{Case, Triage};
use leafscore_input::{Reading, Scorer, Seen};
use leafscore_lab::methods::Inventory;

pub struct Gathered {
    triage: Triage,
    inventory: Option<Inventory>,
}

impl Gathered {
    /// A report needs the certificates and a detailed triage, and an explanation the certificates.
    pub fn new(reading: &mut Reading, is_detailed: bool, keeps_certificates: bool) -> Self {
        reading.tracker().start_metering();
        Self { triage: Triage::new(is_detailed), inventory: keeps_certificates.then(Inventory::default) }
    }

    pub fn take(&mut self, scorer: &Scorer, seen: Seen<'_>) -> anyhow::Result<()> {
        match seen {
            Seen::Record(record, judgement) => {
                self.triage.add(scorer, record, judgement);
                self.inventory.as_mut().map(|inventory| inventory.add(scorer, record, &judgement.verdict));
            }
            Seen::Ended(flow, volume) => self.triage.end(flow, volume),
            _ => {}
        }
        Ok(())
    }

    pub fn finish(self, reading: &Reading) -> (Case, Inventory) {
        (self.triage.finish(reading.scorer.engine().home_net()), self.inventory.unwrap_or_default())
    }
}
