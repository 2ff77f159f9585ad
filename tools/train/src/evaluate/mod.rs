//! Measures what training makes, on certificates that it did not see.

mod papers;
mod report;

pub use report::{Rate, SCORE_COLUMNS, Scores, Table, area_under_curve};

use crate::{
    Error, Trainer, context,
    corpus::{Example, Kind, fold},
    fit::Fitted,
    logged,
    shapes::{Disguise, Pools, Shape, Tier},
};
use leafscore_core::{Chain, Model, Verdict, features, model::Votes, x509::Certificate};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

/// Fresh certificates drawn from each shape.
const DRAWS: usize = 100;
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

type Judged<'a> = Vec<(&'a Example, Verdict)>;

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

    /// The tables of one of [`SECTIONS`].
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
        let judged = judge_folds(self.trainer.cross_validate("evaluation", Trainer::train)?);
        let method = "Five-fold cross-validation by group. Each fold sets its thresholds on its own training rows. A C2 \
                      group is a whole family, so its real rows are unseen, but its shape is known.";
        let mut families = Table::new(
            "Real private C2, by family",
            "The same folds. The last column counts verdicts that name another family than the row's label.",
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
        for (example, verdict) in judged.iter().filter(|row| row.0.kind == Kind::PrivateC2) {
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
        Ok(vec![by_kind("Real certificates", method, &judged), families, levels])
    }

    fn shapes(&self) -> Result<Table, Error> {
        let mut groups = BTreeMap::<_, Scores>::new();
        for shape in &self.trainer.shapes.all {
            let name = format!("{:?}, evidence: {}", shape.verdict, shape.evidence);
            groups.entry(name).or_default().0.extend(self.draw(&self.model, shape, Disguise::None)?);
        }
        let method = "Fresh draws from the shapes that the model was trained on. This shows that it learned them, not that they are right.";
        let mut table = Table::new("Sampled certificates", method, "Intended verdict", &SCORE_COLUMNS);
        groups.iter().for_each(|(name, scores)| table.add(name, scores.cells()));
        Ok(table)
    }

    fn disguises(&self) -> Result<Table, Error> {
        let method = "Fresh draws from the malicious shapes, each shape weighing the same. A forged issuer comes with a \
                      second certificate whose subject is that name.";
        let mut table = Table::new("When the operator edits the template", method, "Change", &SCORE_COLUMNS);
        for (name, disguise) in [
            ("None", Disguise::None),
            ("Every fixed word replaced by an ordinary one", Disguise::Reworded),
            ("A public CA's name as issuer", Disguise::ForgedIssuer),
        ] {
            table.add(name, self.draw_malicious(&self.model, disguise, |_| true)?.cells());
        }
        Ok(table)
    }

    fn families_left_out(&self) -> Result<Table, Error> {
        let families: BTreeSet<&String> = self
            .trainer
            .shapes
            .all
            .iter()
            .filter(|shape| shape.verdict == Tier::Malicious)
            .filter_map(|shape| shape.family.as_ref())
            .collect();
        let leave_out = |family: &&String| {
            let is_family = |name: &Option<String>| name.as_ref() == Some(*family);
            let mut trainer = self.trainer.clone();
            trainer.examples.retain(|example| !is_family(&example.family));
            trainer.shapes.all.retain(|shape| !is_family(&shape.family));
            let model = self.refit(&trainer)?.stored.load()?;
            let real =
                self.trainer.examples.iter().filter(|e| e.kind == Kind::PrivateC2 && is_family(&e.family));
            let real = Scores(real.filter_map(|example| judge(&model, example).score).collect());
            Ok((self.draw_malicious(&model, Disguise::None, |shape| is_family(&shape.family))?, real))
        };
        let results: Vec<(Scores, Scores)> =
            families.par_iter().map(leave_out).collect::<Result<_, Error>>()?;
        let mut table = Table::new(
            "A family that training never saw",
            "The family's shapes, words and real rows are all left out. Related families stay in.",
            "Family",
            &["Sampled ≥ 90", "Sampled ≥ 50", "Real ≥ 90", "Real ≥ 50"],
        );
        let cells = |(a, b): &(Scores, Scores)| {
            [a.malicious(), a.suspicious(), b.malicious(), b.suspicious()].map(|rate| rate.to_string())
        };
        let mut all = (Scores::default(), Scores::default());
        for (family, result) in families.iter().zip(&results) {
            table.add(family, cells(result));
            all.0.0.extend(&result.0.0[..DRAWS]);
            all.1.0.extend(&result.1.0);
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
        Ok(by_kind("From old to new", &method, &judge_folds(vec![(newer, model)])))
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
            trainer.shapes.all.clear();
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
        let sampled = self.draw_malicious(&folds[0].1, Disguise::None, |_| true)?;
        let judged = judge_folds(folds);
        let c2 = scores(&judged, &[Kind::PrivateC2]);
        let rates = [
            c2.malicious(),
            c2.suspicious(),
            scores(&judged, &[Kind::Phishing]).suspicious(),
            sampled.malicious(),
            scores(&judged, &[Kind::Device, Kind::HomeMade, Kind::Web, Kind::Tor]).malicious(),
            scores(&judged, &[Kind::Device, Kind::HomeMade]).suspicious(),
            scores(&judged, &[Kind::Web]).suspicious(),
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
        wanted: impl Fn(&Shape) -> bool,
    ) -> Result<Scores, Error> {
        let mut scores = Scores::default();
        for shape in
            self.trainer.shapes.all.iter().filter(|shape| shape.verdict == Tier::Malicious && wanted(shape))
        {
            scores.0.extend(self.draw(model, shape, disguise)?);
        }
        Ok(scores)
    }

    fn draw(&self, model: &Model, shape: &Shape, disguise: Disguise) -> Result<Vec<u8>, Error> {
        let mut rng = crate::rng(self.trainer.seed, &format!("evaluation of {}", shape.name));
        let one = |_| {
            let der = self.trainer.shapes.sample_with(shape, disguise, &Pools::new(), &mut rng);
            let der = der.map_err(|problem| Error::at(&shape.name, problem))?;
            let certificate = Certificate::parse(&der).unwrap_or_default();
            let (mut handshake, time) = context::draw(&der, &certificate, shape.context, &mut rng);
            if disguise == Disguise::ForgedIssuer {
                handshake.chain = Chain::from_iter([&der, &context::parent_of(&certificate)]);
            }
            Ok(model
                .judge(&logged::examine(model, &der, &certificate, is_for_logs(model)), &handshake, time)
                .score
                .unwrap_or(0))
        };
        (0..DRAWS).map(one).collect()
    }
}

/// How a finished model does on examples, such as a user's own.
pub fn measure(model: Model, examples: &[Example]) -> Table {
    let method = format!("The model {} as it is. Rows that it was trained on flatter it.", model.id);
    by_kind("Labelled certificates", &method, &judge_folds(vec![(examples.iter().collect(), model)]))
}

pub fn judge(model: &Model, example: &Example) -> Verdict {
    let leaf = logged::examine(model, example.der(), &example.certificate(), is_for_logs(model));
    model.judge(&leaf, &example.handshake, example.time)
}

fn is_for_logs(model: &Model) -> bool {
    model.id.starts_with(logged::MODEL_PREFIX)
}

fn judge_folds(folds: Vec<(Vec<&Example>, Model)>) -> Judged<'_> {
    folds
        .iter()
        .flat_map(|(examples, model)| examples.iter().map(|&example| (example, judge(model, example))))
        .collect()
}

fn scores(judged: &Judged<'_>, kinds: &[Kind]) -> Scores {
    Scores(judged.iter().filter(|row| kinds.contains(&row.0.kind)).filter_map(|row| row.1.score).collect())
}

fn by_kind(title: &'static str, method: &str, judged: &Judged<'_>) -> Table {
    let mut table = Table::new(title, method, "Certificates", &SCORE_COLUMNS);
    for kind in Kind::ALL {
        let scores = scores(judged, &[kind]);
        table.add(kind.title(), scores.cells());
        let flagged = |from: u8| scores.0.iter().map(|&score| score >= from).collect::<Rate>().share();
        table.curves.push((kind.title(), (0..=100).map(flagged).collect()));
    }
    table
}
