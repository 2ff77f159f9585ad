//! Ridge and logistic regression.

use super::Fitted;

const NEWTON_STEPS: usize = 30;

fn dot(weights: &[f64], row: &[f32]) -> f64 {
    weights.iter().zip(row).map(|(weight, &value)| weight * f64::from(value)).sum()
}

/// The line through rows, each with its target and weight, whose slopes' squares count as errors
/// too. The intercept comes last, and is free.
pub fn ridge<'r>(columns: usize, rows: impl Iterator<Item = (&'r [f32], f64, f64)>) -> Vec<f64> {
    let size = columns + 1;
    // The upper half of the normal equations, with the right side as a last column.
    let mut system = vec![vec![0.0; size + 1]; size];
    (0..size).for_each(|at| system[at][at] = if at < columns { 1.0 } else { 1e-9 });
    for (row, target, weight) in rows {
        let values: Vec<f64> = row.iter().map(|&value| value.into()).chain([1.0, target]).collect();
        for (at, equation) in system.iter_mut().enumerate().filter(|(at, _)| values[*at] != 0.0) {
            let factor = weight * values[at];
            equation[at..].iter_mut().zip(&values[at..]).for_each(|(sum, value)| *sum += factor * value);
        }
    }
    // It is symmetric and positive definite, so elimination needs no pivoting.
    for done in 0..size {
        let (above, below) = system.split_at_mut(done + 1);
        for (equation, at) in below.iter_mut().zip(done + 1..) {
            let factor = above[done][at] / above[done][done];
            equation[at..]
                .iter_mut()
                .zip(&above[done][at..])
                .for_each(|(value, upper)| *value -= factor * upper);
        }
    }
    let mut line = vec![0.0; size];
    for at in (0..size).rev() {
        let known: f64 = (at + 1..size).map(|later| system[at][later] * line[later]).sum();
        line[at] = (system[at][size] - known) / system[at][at];
    }
    line
}

/// With scikit-learn's default penalty, by Newton's method: each step is a weighted ridge.
pub fn logistic_regression(rows: &[&[f32]], labels: &[bool]) -> Fitted {
    let columns = rows.first().map_or(0, |row| row.len());
    let log_odds = move |line: &[f64], row: &[f32]| dot(line, row) + line[columns];
    let mut line = vec![0.0; columns + 1];
    for _ in 0..NEWTON_STEPS {
        let step = |(&row, &label): (&_, &bool)| {
            let odds = log_odds(&line, row);
            let chance = 1.0 / (1.0 + (-odds).exp());
            let weight = (chance * (1.0 - chance)).max(1e-9);
            (row, odds + (f64::from(u8::from(label)) - chance) / weight, weight)
        };
        let next = ridge(columns, rows.iter().zip(labels).map(step));
        let has_settled = next.iter().zip(&line).all(|(new, old)| (new - old).abs() < 1e-4);
        line = next;
        if has_settled {
            break;
        }
    }
    Fitted { bytes: 4 * line.len(), score: Box::new(move |row| log_odds(&line, row)) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ridge_finds_a_plane_that_outweighs_its_penalty() {
        let rows = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [2.0, 3.0]];
        let plane = |row: &[f32; 2]| f64::from(3.0 * row[0] - 2.0 * row[1] + 5.0);
        let line = super::ridge(2, rows.iter().map(|row| (&row[..], plane(row), 1e6)));
        assert!(
            line.iter().zip([3.0, -2.0, 5.0]).all(|(found, real)| (found - real).abs() < 1e-4),
            "{line:?}"
        );
    }
}
