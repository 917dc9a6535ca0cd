//! What may make a figure a surprise.

use std::fmt::{self, Display};

use super::words::open_words;

open_words! {
    pub enum WarningKind {
        /// The time is spent outside the core.
        OffCore,
        /// No operand values stay steady.
        UnsteadyValues,
        /// Subnormals, NaNs, infinities or an x87 stack fault arose in a user's code.
        FloatException,
        /// The code was changed, or given memory, so that it could be timed.
        Harness,
        /// Nothing is carried from pass to pass, so the figure is a throughput.
        NoDependency,
        /// Fetching or decoding may be the limit.
        FrontEnd,
        /// Something that the user asked for could not be done.
        Request,
        /// Run without a rest, the code is slower on this host than the figure says.
        Throttled,
        /// The clock leaves out the kernel's time.
        KernelTime,
        /// The slots are those of a stalled front end, and not all micro-ops.
        Microcode,
        /// The usage does not explain the form's own throughput.
        Unexplained,
        /// Vector or x87 work shows on integer ports, which it may only hold up.
        Crossing,
        /// No two surveys of the ports agreed.
        UnsurePorts,
        /// The file does not say.
        Untyped,
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub kind: WarningKind,
    pub text: String,
}

impl WarningKind {
    pub fn saying(self, text: impl Into<String>) -> Warning {
        Warning { kind: self, text: text.into() }
    }
}

impl Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}
