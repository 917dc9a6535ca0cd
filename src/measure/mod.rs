//! Clocks, the sampler and the worker. Nothing here knows what a form is.

mod burst;
mod calibration;
mod clock;
mod detector;
mod failure;
mod limits;
mod loaded;
mod machine;
mod meter;
mod packed;
mod references;
mod round;
mod sampler;
mod server;
mod stats;
mod subject;
mod survey;
mod window;
mod worker;

#[cfg(test)]
pub mod simulated;
#[cfg(test)]
mod tests;

pub use calibration::{Calibration, NoPerf};
pub use clock::Settings;
pub use detector::Epoch;
pub use failure::{Failure, Fault};
pub use loaded::Loaded;
pub use machine::Machine;
pub use meter::Meter;
pub use sampler::{Throttle, Timing};
pub use worker::Hardware;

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
