//! Measures what training makes, on certificates that it did not see.

mod judging;
mod papers;
mod report;

pub use judging::{Place, judge_at, measure};
pub use report::{Rate, SCORE_COLUMNS, Scores, Table, area_under_curve};

use crate::{
    Error, Trainer, context,
    corpus::{Example, Kind, fold},
    fit::Fitted,
    shapes::{Disguise, Pools, Shape, Tier},
};
use judging::{by_kind, of_kinds, scores};
use leafscore_core::{Chain, Model, Verdict, features, model::Votes, x509::Certificate};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

/// Fresh certificates drawn from each shape.
const DRAWS: usize = 100;
const FAMILY_GROUPS: usize = 8;
const SUMMARY_COLUMNS: [&str; 7] = [
    "Private C2 ≥ 90",
    "Private C2 ≥ 50",
    "Phishing ≥ 50",
    "Sampled malicious ≥ 90",
    "Benign ≥ 90",
    "Devices and home-made ≥ 50",
    "Web ≥ 50",
];

pub const SECTIONS: [&str; 9] = [
    "thresholds",
    "shapes",
    "disguises",
    "families-left-out",
    "time",
    "learning-curve",
    "importance",
    "features-left-out",
    "papers",
];

pub struct Evaluation<'a> {
    trainer: Trainer<'a>,
    fitted: Fitted,
    model: Model,
}

impl<'a> Evaluation<'a> {
    pub fn new(trainer: Trainer<'a>) -> Result<Self, Error> {
        let fitted = trainer.train()?;
        Ok(Self { model: fitted.stored.clone().load()?, fitted, trainer })
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn section(&self, name: &str) -> Result<Vec<Table>, Error> {
        Ok(match name {
            "thresholds" => self.thresholds()?,
            "shapes" => vec![self.shapes()?],
            "disguises" => vec![self.disguises()?],
            "families-left-out" => vec![self.families_left_out()?],
            "time" => vec![self.time()?],
            "learning-curve" => vec![self.learning_curve()?],
            "importance" => vec![self.importance()],
            "features-left-out" => vec![self.features_left_out()?],
            "papers" => vec![papers::compare(&self.trainer, &self.model)],
            _ => return Err(Error::Data("there is no such section")),
        })
    }

    fn thresholds(&self) -> Result<Vec<Table>, Error> {
        let folds = self.trainer.cross_validate("evaluation", Trainer::train)?;
        let judged: Vec<_> = of_kinds(&folds, &[Kind::PrivateC2])
            .map(|(example, model)| (example, judge_at(model, example, Place::Inside)))
            .collect();
        let method = "Five-fold cross-validation by group. Each fold sets its thresholds on its own training rows. A C2 \
                      group is a whole family, so its real rows are unseen, but its shape is known. A row without an SNI counts as asked for without a name, and no signature is checked.";
        let mut families = Table::new(
            "Real private C2, by family",
            "The same folds, on an inside server. The last column counts verdicts that name another family than the row's label.",
            "Family",
            &[&SCORE_COLUMNS[..], &["Named", "Misnamed"]].concat(),
        );
        let mut levels = Table::new(
            "Real private C2, by the evidence for its family's shapes",
            "Shapes at the level `corpus` were written with these very rows in view, and `report` and `rule` ones may \
             derive from them, so those figures are optimistic. A family counts under its least independent shape.",
            "Evidence",
            &SCORE_COLUMNS,
        );
        let (mut by_family, mut by_level) =
            (BTreeMap::<_, Vec<&Verdict>>::new(), BTreeMap::<_, Scores>::new());
        for (example, verdict) in &judged {
            by_family.entry(example.family.as_deref().unwrap_or("unknown")).or_default().push(verdict);
            let shapes = || {
                self.trainer
                    .shapes
                    .all
                    .iter()
                    .filter(|shape| shape.family.is_some() && shape.family == example.family)
            };
            let level = ["corpus", "rule", "report", "source"]
                .into_iter()
                .find(|level| shapes().any(|shape| shape.evidence == *level));
            by_level.entry(level.unwrap_or("no shape")).or_default().0.extend(verdict.score);
        }
        for (family, verdicts) in by_family {
            let named = |is_right| {
                verdicts
                    .iter()
                    .filter(|v| v.family.is_some_and(|named| (*named == *family) == is_right))
                    .count()
            };
            let scores = Scores(verdicts.iter().filter_map(|verdict| verdict.score).collect());
            families.add(
                family,
                scores.cells().into_iter().chain([true, false].map(|is_right| named(is_right).to_string())),
            );
        }
        by_level.iter().for_each(|(level, scores)| levels.add(level, scores.cells()));
        Ok(vec![
            by_kind("Real certificates", method, &folds),
            judging::edited(&folds, &self.trainer.shapes, self.trainer.seed),
            families,
            levels,
        ])
    }

    fn shapes(&self) -> Result<Table, Error> {
        let mut groups = BTreeMap::<_, Scores>::new();
        for shape in &self.trainer.shapes.all {
            let name = format!("{:?}, evidence: {}", shape.verdict, shape.evidence);
            groups.entry(name).or_default().0.extend(self.draw(
                &self.model,
                shape,
                Disguise::None,
                Place::Inside,
            )?);
        }
        let method = "Fresh draws from the shapes that the model was trained on, on an inside server. This shows that it learned them, not that they are right.";
        let mut table = Table::new("Sampled certificates", method, "Intended verdict", &SCORE_COLUMNS);
        groups.iter().for_each(|(name, scores)| table.add(name, scores.cells()));
        Ok(table)
    }

    fn disguises(&self) -> Result<Table, Error> {
        let method = "Fresh draws from the malicious shapes, each shape weighing the same, on an inside server. A forged issuer comes with a \
                      second certificate whose subject is that name.";
        let mut table = Table::new("When the operator edits the template", method, "Change", &SCORE_COLUMNS);
        for (name, disguise) in [
            ("None", Disguise::None),
            ("Every fixed word replaced by an ordinary one", Disguise::Reworded),
            ("A public CA's name as issuer", Disguise::ForgedIssuer),
        ] {
            table.add(name, self.draw_malicious(&self.model, disguise, Place::Inside, |_| true)?.cells());
        }
        Ok(table)
    }

    fn families_left_out(&self) -> Result<Table, Error> {
        let shaped = self
            .trainer
            .shapes
            .all
            .iter()
            .filter(|shape| shape.verdict == Tier::Malicious)
            .map(|shape| &shape.family);
        let real = self.trainer.examples.iter().copied().filter(|example| example.kind == Kind::PrivateC2);
        let families: BTreeSet<&String> =
            shaped.chain(real.clone().map(|example| &example.family)).flatten().collect();
        let families: Vec<&String> = families.into_iter().collect();
        // Each group takes every eighth family, so that one model serves several.
        let leave_out = |group: usize| {
            let left_out: Vec<&String> =
                families.iter().copied().skip(group).step_by(FAMILY_GROUPS).collect();
            let is_kept = |name: &Option<String>| name.as_ref().is_none_or(|name| !left_out.contains(&name));
            let mut trainer = self.trainer.clone();
            trainer.examples.retain(|example| is_kept(&example.family));
            trainer.shapes.retain(|shape| is_kept(&shape.family));
            let model = self.refit(&trainer)?.stored.load()?;
            let mut results = Vec::new();
            for family in left_out {
                let is_family = |name: &Option<String>| name.as_ref() == Some(family);
                let sampled = |place| {
                    self.draw_malicious(&model, Disguise::None, place, |shape| is_family(&shape.family))
                };
                let real = |place| {
                    let rows = real.clone().filter(|example| is_family(&example.family));
                    Scores(rows.filter_map(|example| judge_at(&model, example, place).score).collect())
                };
                results.push((family, [sampled(Place::Outside)?, real(Place::Outside), real(Place::Inside)]));
            }
            Ok(results)
        };
        let groups: Vec<Vec<_>> =
            (0..FAMILY_GROUPS).into_par_iter().map(leave_out).collect::<Result<_, Error>>()?;
        let mut table = Table::new(
            "A family that training never saw",
            "The family's shapes, words and real rows are all left out, with those of an eighth of all families. Related \
             families may stay in. The server is outside, but for the last column.",
            "Family",
            &["Sampled ≥ 90", "Sampled ≥ 50", "Real ≥ 90", "Real ≥ 50", "Real, inside ≥ 50"],
        );
        let cells = |[sampled, real, inside]: &[Scores; 3]| {
            [
                sampled.malicious(),
                sampled.suspicious(),
                real.malicious(),
                real.suspicious(),
                inside.suspicious(),
            ]
            .map(|rate| rate.to_string())
        };
        let mut all: [Scores; 3] = Default::default();
        for (family, result) in groups.into_iter().flatten().collect::<BTreeMap<_, _>>() {
            table.add(family, cells(&result));
            all.iter_mut()
                .zip(result)
                .for_each(|(all, scores)| all.0.extend(scores.0.into_iter().take(DRAWS)));
        }
        table.add("All", cells(&all));
        Ok(table)
    }

    fn time(&self) -> Result<Table, Error> {
        let start = |example: &Example| example.certificate().not_before.unwrap_or(0);
        let mut starts: Vec<i64> = self.trainer.examples.iter().map(|example| start(example)).collect();
        starts.sort_unstable();
        let cut = starts[starts.len() / 2];
        let newer: Vec<&Example> =
            self.trainer.examples.iter().copied().filter(|example| start(example) >= cut).collect();
        let newer_groups: BTreeSet<&str> = newer.iter().map(|example| example.group.as_str()).collect();
        let model = self.trainer.only(|group| !newer_groups.contains(group)).train()?.stored.load()?;
        let date = jiff::Timestamp::from_second(cut).unwrap_or_default().strftime("%Y-%m-%d");
        let method = format!(
            "Tested on certificates issued from {date} on, and trained on the groups that have none of those. Shapes and \
             host-name lists carry no date and stay in."
        );
        Ok(by_kind("From old to new", &method, &[(newer, model)]))
    }

    fn learning_curve(&self) -> Result<Table, Error> {
        let method = "Cross-validation with a share of the training groups and of each shape's samples, at the full model's thresholds.";
        let mut table = Table::new("Learning curve", method, "Training data", &SUMMARY_COLUMNS);
        for eighths in [1, 2, 4, 8] {
            let cells = self.summary(|trainer| {
                let mut trainer = trainer.only(|group| fold(group, 0, 8) < eighths);
                trainer.shapes.all.iter_mut().for_each(|shape| shape.samples = shape.samples * eighths / 8);
                trainer
            })?;
            table.add(&format!("{}%", eighths * 100 / 8), cells);
        }
        let without_shapes = self.summary(|trainer| {
            let mut trainer = trainer.clone();
            trainer.shapes.retain(|_| false);
            trainer
        })?;
        table.add("Real rows only", without_shapes);
        Ok(table)
    }

    fn importance(&self) -> Table {
        let method =
            "Each forest's share of Gini impurity removed, for the features with at least 2% in one of them.";
        let mut table =
            Table::new("Feature importance", method, "Feature", &["Suspect", "Distinctive", "Phishing"]);
        let all = &self.fitted.importance;
        let shares = |place: usize| [all.suspect[place], all.distinctive[place], all.phishing[place]];
        let mut places: Vec<usize> = (0..features::all().len())
            .filter(|&place| shares(place).iter().any(|&share| share >= 0.02))
            .collect();
        places.sort_by(|&a, &b| all.distinctive[b].total_cmp(&all.distinctive[a]));
        for place in places {
            table.add(
                features::all()[place].name,
                shares(place).map(|share| format!("{:.1}%", 100.0 * share)),
            );
        }
        table
    }

    fn features_left_out(&self) -> Result<Table, Error> {
        let method = "Cross-validation without one group of features, at the full model's thresholds.";
        let mut table = Table::new("Features left out", method, "Without", &SUMMARY_COLUMNS);
        let sets = &self.trainer.features;
        for group in
            ["nothing"].into_iter().chain(sets.c2.keys().chain(sets.phishing.keys()).map(String::as_str))
        {
            let cells = self.summary(|trainer| {
                let mut trainer = trainer.clone();
                trainer.features.c2.remove(group);
                trainer.features.phishing.remove(group);
                trainer
            })?;
            table.add(group, cells);
        }
        Ok(table)
    }

    /// Cells for [`SUMMARY_COLUMNS`], with each fold's trainer altered.
    fn summary(&self, alter: impl Fn(&Trainer<'a>) -> Trainer<'a> + Sync) -> Result<[String; 7], Error> {
        let folds = self.trainer.cross_validate("evaluation", |trainer| self.refit(&alter(trainer)))?;
        let sampled = self.draw_malicious(&folds[0].1, Disguise::None, Place::Inside, |_| true)?;
        let scores = |kinds| scores(&folds, kinds, Place::Inside);
        let c2 = scores(&[Kind::PrivateC2]);
        let rates = [
            c2.malicious(),
            c2.suspicious(),
            scores(&[Kind::Phishing]).suspicious(),
            sampled.malicious(),
            scores(&[Kind::Device, Kind::HomeMade, Kind::Web, Kind::Tor]).malicious(),
            scores(&[Kind::Device, Kind::HomeMade]).suspicious(),
            scores(&[Kind::Web]).suspicious(),
        ];
        Ok(rates.map(|rate| rate.to_string()))
    }

    fn refit(&self, trainer: &Trainer<'_>) -> Result<Fitted, Error> {
        let thresholds: Votes = self.model.thresholds;
        let mut fitted = trainer.fit()?;
        fitted.stored.thresholds = thresholds;
        Ok(fitted)
    }

    fn draw_malicious(
        &self,
        model: &Model,
        disguise: Disguise,
        place: Place,
        wanted: impl Fn(&Shape) -> bool,
    ) -> Result<Scores, Error> {
        let mut scores = Scores::default();
        for shape in
            self.trainer.shapes.all.iter().filter(|shape| shape.verdict == Tier::Malicious && wanted(shape))
        {
            scores.0.extend(self.draw(model, shape, disguise, place)?);
        }
        Ok(scores)
    }

    fn draw(&self, model: &Model, shape: &Shape, disguise: Disguise, place: Place) -> Result<Vec<u8>, Error> {
        let mut rng = crate::rng(self.trainer.seed, &format!("evaluation of {}", shape.name));
        let one = |_| {
            let der = self.trainer.shapes.sample_with(shape, disguise, &Pools::new(), &mut rng);
            let der = der.map_err(|problem| Error::at(&shape.name, problem))?;
            let certificate = Certificate::parse(&der).unwrap_or_default();
            let (mut handshake, time, _) = context::draw(&der, &certificate, shape.context, &mut rng);
            if disguise == Disguise::ForgedIssuer {
                handshake.chain = Chain::from_iter([&der, &context::parent_of(&certificate)]);
            }
            let example =
                Example { kind: Kind::PrivateC2, family: None, group: String::new(), handshake, time };
            Ok(judge_at(model, &example, place).score.unwrap_or(0))
        };
        (0..DRAWS).map(one).collect()
    }
}
