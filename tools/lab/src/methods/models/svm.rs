//! Support vector machines with a Gaussian kernel, by sequential minimal optimisation.

use super::{Fitted, outliers::QUADRATIC_SAMPLE, sample, squared_distance};

const TOLERANCE: f64 = 1e-3;
/// The share of the rows that a one-class machine leaves outside.
const NU: f64 = 0.1;

/// Cortes and Vapnik (1995), with scikit-learn's defaults.
pub fn svm(rows: &[&[f32]], labels: &[bool]) -> Fitted {
    let signs: Vec<f64> = labels.iter().map(|&label| if label { 1.0 } else { -1.0 }).collect();
    solve(rows, &signs, vec![0.0; rows.len()], 1.0)
}

/// Schölkopf and others (2001).
pub fn one_class_svm(rows: &[impl AsRef<[f32]>]) -> Fitted {
    let rows = sample(rows, QUADRATIC_SAMPLE);
    let start = (0..rows.len()).map(|at| (NU * rows.len() as f64 - at as f64).clamp(0.0, 1.0)).collect();
    let Fitted { score, bytes } = solve(&rows, &vec![1.0; rows.len()], start, 0.0);
    Fitted { score: Box::new(move |row| -score(row)), bytes }
}

/// Solves the dual problem from a feasible start. Each weight has its row's sign, and is at most one.
fn solve(rows: &[&[f32]], signs: &[f64], mut weights: Vec<f64>, margin: f64) -> Fitted {
    let (columns, values) = (rows.first().map_or(0, |row| row.len()), rows.concat());
    let mean_of =
        |power| values.iter().map(|&value| f64::from(value).powi(power)).sum::<f64>() / values.len() as f64;
    let width = (columns as f64 * (mean_of(2) - mean_of(1).powi(2))).max(1e-6) as f32;
    let kernel = move |a: &[f32], b: &[f32]| f64::from((-squared_distance(a, b) / width).exp());
    let gram: Vec<Vec<f32>> =
        rows.iter().map(|a| rows.iter().map(|b| kernel(a, b) as f32).collect()).collect();

    // How far each row's output falls short of its margin.
    let output =
        |near: &[f32]| near.iter().zip(&weights).map(|(&near, weight)| f64::from(near) * weight).sum::<f64>();
    let mut short: Vec<f64> =
        gram.iter().zip(signs).map(|(near, sign)| sign * margin - output(near)).collect();
    let mut intercept = 0.0;
    for _ in 0..100 * rows.len() {
        let room_up = |at: usize| signs[at].max(0.0) - weights[at];
        let room_down = |at: usize| weights[at] - signs[at].min(0.0);
        let by_shortfall = |a: &usize, b: &usize| short[*a].total_cmp(&short[*b]);
        let up = (0..rows.len()).filter(|&at| room_up(at) > 1e-12).max_by(by_shortfall);
        let down = (0..rows.len()).filter(|&at| room_down(at) > 1e-12).min_by(by_shortfall);
        let Some((up, down)) = up.zip(down) else { break };
        intercept = short[up].midpoint(short[down]);
        if short[up] - short[down] < TOLERANCE {
            break;
        }
        let curvature = (2.0 - 2.0 * f64::from(gram[up][down])).max(1e-12);
        let step = ((short[up] - short[down]) / curvature).min(room_up(up)).min(room_down(down));
        (weights[up], weights[down]) = (weights[up] + step, weights[down] - step);
        for (short, (to_up, to_down)) in short.iter_mut().zip(gram[up].iter().zip(&gram[down])) {
            *short -= step * f64::from(to_up - to_down);
        }
    }
    let support = rows.iter().zip(weights).filter(|pair| pair.1 != 0.0);
    let support: Vec<_> = support.map(|(row, weight)| (row.to_vec(), weight)).collect();
    Fitted {
        bytes: support.len() * 4 * (columns + 1),
        score: Box::new(move |row| {
            intercept + support.iter().map(|(near, weight)| weight * kernel(near, row)).sum::<f64>()
        }),
    }
}
