//! Order statistics of a handful of samples.

use crate::record::Aggregate;

/// Never empty. Samples that are not numbers are left out.
#[derive(Clone, Debug)]
pub struct Sorted(Vec<f64>);

impl Sorted {
    pub fn new(samples: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut samples: Vec<f64> = samples.into_iter().filter(|sample| sample.is_finite()).collect();
        samples.sort_by(f64::total_cmp);
        (!samples.is_empty()).then_some(Self(samples))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn quantile(&self, fraction: f64) -> f64 {
        let position = fraction * (self.0.len() - 1) as f64;
        let (below, above) = (self.0[position.floor() as usize], self.0[position.ceil() as usize]);
        below + (above - below) * position.fract()
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// The mean of the middle half: as robust as a median, and finer than a clock's step.
    pub fn middle_mean(&self) -> f64 {
        let quarter = (self.0.len() + 1) / 4;
        let middle = &self.0[quarter..self.0.len() - quarter];
        middle.iter().sum::<f64>() / middle.len() as f64
    }

    /// The clock's step, if these are readings of ever longer runs: the gap between neighbours that
    /// most of their range is made of. The highest quarter may hold interrupts.
    pub fn step(&self) -> f64 {
        let lower = &self.0[..(self.0.len() * 3).div_ceil(4)];
        let Some(gaps) = Self::new(lower.windows(2).map(|pair| pair[1] - pair[0])) else { return 0.0 };
        let (half, mut covered) = (gaps.0.iter().sum::<f64>() / 2.0, 0.0);
        let reaches_half = |gap: &&f64| {
            covered += **gap;
            covered >= half
        };
        gaps.0.iter().find(reaches_half).copied().unwrap_or(0.0)
    }

    /// The width of the middle half, as a share of the median.
    pub fn spread(&self) -> f64 {
        (self.quantile(0.75) - self.quantile(0.25)) / self.median().max(f64::MIN_POSITIVE)
    }

    pub fn aggregate(&self, how: Aggregate) -> f64 {
        match how {
            Aggregate::Min => self.quantile(0.0),
            Aggregate::Median => self.median(),
            Aggregate::Mean => self.0.iter().sum::<f64>() / self.0.len() as f64,
            Aggregate::Max => self.quantile(1.0),
        }
    }
}
