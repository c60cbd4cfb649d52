//! Rates and means, with 95% intervals.

use serde::Serialize;

/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959_964;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Rate {
    pub count: usize,
    pub of: usize,
    pub rate: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Mean {
    pub mean: f64,
    /// One value has no interval.
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Rate {
    /// Wilson's score interval, which stays honest for few trials and for rates near 0 or 1.
    pub fn of(trials: impl IntoIterator<Item = bool>) -> Option<Self> {
        let (count, of) =
            trials.into_iter().fold((0, 0), |(count, of), hit| (count + usize::from(hit), of + 1));
        let hits = count as f64;
        let n = of as f64;
        let centre = (hits + Z * Z / 2.0) / (n + Z * Z);
        let scope = Z * (hits * (n - hits) / n + Z * Z / 4.0).sqrt() / (n + Z * Z);
        (of > 0).then(|| Self {
            count,
            of,
            rate: round(hits / n),
            low: round(centre - scope).abs(),
            high: round(centre + scope),
        })
    }
}

impl Mean {
    /// Of values that cannot be negative, with Student's interval.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let values: Vec<_> = values.into_iter().collect();
        let n = values.len() as f64;
        let mean = values.iter().sum::<f64>() / n;
        let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (n - 1.0);
        let scope = (values.len() > 1).then(|| student(values.len() - 1) * (variance / n).sqrt());
        (!values.is_empty()).then(|| Self {
            mean: round(mean),
            low: scope.map(|scope| round((mean - scope).max(0.0))),
            high: scope.map(|scope| round(mean + scope)),
        })
    }
}

/// The 97.5th percentile of Student's t. Past the table, the first terms of its series are within 0.4%.
fn student(degrees: usize) -> f64 {
    let n = degrees as f64;
    let series = Z
        + (Z.powi(3) + Z) / (4.0 * n)
        + (5.0 * Z.powi(5) + 16.0 * Z.powi(3) + 3.0 * Z) / (96.0 * n * n);
    [12.706, 4.303, 3.182, 2.776, 2.571, 2.447].get(degrees - 1).copied().unwrap_or(series)
}

pub fn round(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The examples of Newcombe (1998), "Two-sided confidence intervals for the single proportion".
    #[test]
    fn wilson_s_interval_matches_published_values() {
        for (count, of, expected) in [
            (81, 263, "0.2553 0.3662"),
            (15, 148, "0.0624 0.1605"),
            (0, 20, "0.0000 0.1611"),
            (1, 29, "0.0061 0.1718"),
            (29, 29, "0.8830 1.0000"),
        ] {
            let rate = Rate::of((0..of).map(|trial| trial < count)).unwrap();
            assert_eq!(format!("{:.4} {:.4}", rate.low, rate.high), expected);
        }
        assert_eq!(Rate::of([]), None);
    }

    #[test]
    fn a_mean_has_an_interval_from_two_values_on() {
        assert_eq!(Mean::of([]), None);
        assert_eq!(Mean::of([2.0]), Some(Mean { mean: 2.0, low: None, high: None }));
        assert_eq!(
            Mean::of([19.0, 21.0]),
            Some(Mean { mean: 20.0, low: Some(7.294), high: Some(32.706) })
        );
        assert!(
            [(7, 2.365), (19, 2.093), (100, 1.984)].iter().all(|&(degrees, t)| (student(degrees)
                / t
                - 1.0)
                .abs()
                < 0.004)
        );
    }
}
