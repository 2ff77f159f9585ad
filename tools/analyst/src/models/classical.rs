//! The models that linfa provides.

use super::{Fitted, matrix, outliers::QUADRATIC_SAMPLE, sample};
use anyhow::Result;
use linfa::{Dataset, traits::Fit};
use linfa_logistic::LogisticRegression;
use linfa_svm::Svm;
use ndarray::Array1;

fn vector(row: &[f32]) -> Array1<f64> {
    row.iter().map(|&value| f64::from(value)).collect()
}

/// The width of the Gaussian kernel: the inverse of scikit-learn's `gamma="scale"`.
fn kernel_width(rows: &ndarray::Array2<f64>) -> f64 {
    (rows.ncols() as f64 * rows.var(0.0)).max(1e-6)
}

fn machine(svm: Svm<f64, bool>, sign: f64, columns: usize) -> Fitted {
    let bytes = svm.nsupport() * 4 * (columns + 1);
    Fitted { score: Box::new(move |row| sign * (svm.weighted_sum(&vector(row)) - svm.rho)), bytes }
}

pub fn one_class_svm(rows: &[impl AsRef<[f32]>]) -> Result<Fitted> {
    let rows = matrix(&sample(rows, QUADRATIC_SAMPLE));
    let (width, columns, nothing) = (kernel_width(&rows), rows.ncols(), Array1::from_elem(rows.nrows(), ()));
    let svm = Svm::<f64, linfa::dataset::Pr>::params()
        .nu_weight(0.1)
        .eps(1e-3)
        .gaussian_kernel(width)
        .fit(&Dataset::new(rows, nothing))?;
    Ok(machine(svm, -1.0, columns))
}

pub fn svm(rows: &[&[f32]], labels: &[bool]) -> Result<Fitted> {
    let rows = matrix(rows);
    let (width, columns) = (kernel_width(&rows), rows.ncols());
    let parameters = Svm::<f64, bool>::params().pos_neg_weights(1.0, 1.0).eps(1e-3).gaussian_kernel(width);
    Ok(machine(parameters.fit(&Dataset::new(rows, Array1::from(labels.to_vec())))?, 1.0, columns))
}

pub fn logistic_regression(rows: &[&[f32]], labels: &[bool]) -> Result<Fitted> {
    let model = LogisticRegression::default()
        .max_iterations(300)
        .fit(&Dataset::new(matrix(rows), Array1::from(labels.to_vec())))?;
    // linfa chooses for itself which class is the positive one.
    let sign = if model.labels().pos.class { 1.0 } else { -1.0 };
    let bytes = 4 * (model.params().len() + 1);
    Ok(Fitted {
        score: Box::new(move |row| sign * (model.params().dot(&vector(row)) + model.intercept())),
        bytes,
    })
}
