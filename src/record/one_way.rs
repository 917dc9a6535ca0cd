//! What makes latencies add up: the convention of each register file, and the delays between domains.

use serde::{Deserialize, Serialize};

use super::figure::Cycles;
use super::words::open_words;

open_words! {
    /// The vector units between which a result passes with no delay. Those that timing cannot tell
    /// apart are one domain.
    pub enum Domain {
        /// That of an integer add.
        Integer,
        /// That of a floating-point multiply.
        Float,
        /// That of a floating-point add, on a core whose adders have a shortcut to each other.
        FloatAdd,
        /// Integer and float, on a core that has no delay between them.
        Vector,
        /// It meets no delay from or to any domain.
        Any,
    }

    /// A way round which timing gives only a sum, so that its legs are set by a rule.
    pub enum Convention {
        Vector,
        Mmx,
        Mask,
        X87,
        Fpsw,
        Memory,
    }

    /// Why a path has no one-way latency.
    pub enum NoOneWay {
        /// It runs from the address of a store, and times the replay of a load that went ahead.
        Replay,
        /// The loop is no slower without its chain.
        ThroughputBound,
        /// The form cannot be timed apart from the instructions round it.
        Inseparable,
        /// No one store covers the form's load, so forwarding fails.
        NoForwarding,
        /// Less than nothing is left once the loop's other legs are taken off.
        BelowZero,
    }
}

impl Convention {
    pub fn rule(self) -> &'static str {
        match self {
            Self::Vector => "vmovq in and out (without AVX, movq) share their round trip equally; in has the odd cycle",
            Self::Mmx => "movq in and out share their round trip equally; in has the odd cycle",
            Self::Mask => "kmov in and out share their round trip equally; in has the odd cycle",
            Self::X87 => "fld takes as long as a vector load",
            Self::Fpsw => "ftst and fnstsw share their part of a round trip equally; ftst has the odd cycle",
            Self::Memory => "a load is as long from mem as from base; the store has the rest of a forwarded round trip",
            Self::Unknown(_) => "",
        }
    }
}

/// Of a form's vector operands. One is None if the form has none, or if its timing fits no domain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Domains {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Domain>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Domain>,
}

impl Domains {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BypassDelay {
    pub from: Domain,
    pub to: Domain,
    pub cycles: Cycles,
}

/// The delays of a core that are not zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Bypass(pub Vec<BypassDelay>);

impl Bypass {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What a result loses between its producer's domain and its consumer's.
    pub fn delay(&self, from: Option<Domain>, to: Option<Domain>) -> f64 {
        let found = self.0.iter().find(|delay| (Some(delay.from), Some(delay.to)) == (from, to));
        found.map_or(0.0, |delay| delay.cycles.get())
    }
}
