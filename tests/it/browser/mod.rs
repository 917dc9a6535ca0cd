//! The pages, driven in headless Chromium with real keys and clicks.

mod driver;
mod plots;
mod report;
