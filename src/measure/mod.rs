//! Clocks, the sampler and the worker. Nothing here knows what a form is.

mod clock;
mod failure;
mod gate;
mod meter;
mod sampler;
mod stats;
mod worker;
mod yardsticks;

pub use clock::{Calibration, Settings};
pub use failure::{Failure, Fault};
pub use meter::{Loaded, Meter};
pub use sampler::Timing;

/// Code to run round each sample, outside the timed window.
///
/// The methods run in the calling process, on the thread that drives the measurement, while the
/// worker waits. An error stops the run.
pub trait Hooks: Sync {
    /// Called before each sample.
    fn before_sample(&self) -> anyhow::Result<()> {
        Ok(())
    }

    /// Called after each sample.
    fn after_sample(&self) -> anyhow::Result<()> {
        Ok(())
    }
}
