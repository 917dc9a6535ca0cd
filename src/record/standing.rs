//! Which of two records for the same thing stands. The queue, the journal and merging all ask here.

use std::fmt::{self, Display};

use strum::{EnumIter, IntoEnumIterator};

use super::model::{Outcome, Record};
use super::words::{Foreign, Mode, Quality, Status};

/// What a file has one record for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    id: String,
    mode: Mode,
    typed: Option<String>,
    /// Tells apart the modes that this release does not know.
    later_mode: Option<Foreign>,
}

impl Key {
    /// A form's id is the same in any letter case. A snippet's is a file's name, and is not.
    pub fn new(id: &str, mode: Mode) -> Self {
        Self {
            id: if mode == Mode::Snippet { id.to_owned() } else { id.to_lowercase() },
            mode,
            typed: None,
            later_mode: None,
        }
    }

    pub fn typed(self, typed: Option<String>) -> Self {
        Self { typed, ..self }
    }
}

/// A reason for having no figure that may not hold next time. A file has only the reason's text, so
/// each is shown as the words which that text starts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter)]
pub enum Setback {
    TimedOut,
    Killed,
    UntrustedClock,
    SharedCore,
}

impl Setback {
    fn opening(self) -> &'static str {
        match self {
            Self::TimedOut => "timed out after",
            Self::Killed => "the process was killed by",
            Self::UntrustedClock => "the clock cannot be trusted",
            Self::SharedCore => "another thread shared the core",
        }
    }

    pub fn of(reason: &str) -> Option<Self> {
        Self::iter().find(|setback| reason.starts_with(setback.opening()))
    }
}

impl Display for Setback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.opening())
    }
}

/// How much a record tells, best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    Figure(Quality),
    /// There is no figure to be had.
    Refusal,
    Nothing,
}

/// How a record came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Standing {
    pub status: Status,
    pub quality: Option<Quality>,
    pub setback: Option<Setback>,
}

impl Standing {
    fn worth(self) -> Worth {
        match (self.status, self.setback) {
            // Another tool's figure has no quality, and is taken at its word.
            (Status::Measured, _) => Worth::Figure(self.quality.unwrap_or(Quality::Quiet)),
            (_, None) => Worth::Refusal,
            (_, Some(_)) => Worth::Nothing,
        }
    }

    /// The later record wins, unless it tells less.
    pub fn supersedes(self, earlier: Self) -> bool {
        self.worth() <= earlier.worth()
    }

    /// Whether measuring again could not improve it.
    pub fn is_final(self) -> bool {
        matches!(self.worth(), Worth::Figure(Quality::Quiet) | Worth::Refusal)
    }

    /// Whether the core was ours while it was measured, if it was.
    pub fn was_undisturbed(self) -> bool {
        self.quality != Some(Quality::Busy) && self.setback.is_none()
    }

    /// Whether its worker was stopped, which a stalled host or another program can cause.
    pub fn was_cut_short(self) -> bool {
        matches!(self.setback, Some(Setback::TimedOut | Setback::Killed))
    }
}

impl Record {
    pub(crate) fn key(&self) -> Key {
        let later_mode = if let Outcome::Unknown(name) = self.outcome { Some(name) } else { None };
        Key { later_mode, ..Key::new(&self.id, self.mode()).typed(self.typed.clone()) }
    }

    pub(crate) fn standing(&self) -> Standing {
        Standing { status: self.status, quality: self.quality, setback: self.reason().and_then(Setback::of) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::samples;

    #[test]
    fn the_later_record_wins_unless_it_tells_less() {
        let with = |quality| Record { quality, ..samples::throughput("a", "a", 1.0) }.standing();
        let blank = samples::conditions().record("a".into(), "a".into(), Vec::new(), Mode::Throughput);
        let without = |status, reason: &str| blank.clone().without_figure(status, reason).standing();
        let best_first = [
            (true, vec![with(Some(Quality::Quiet)), with(None)]),
            (false, vec![with(Some(Quality::Unstable))]),
            (false, vec![with(Some(Quality::Busy))]),
            (true, vec![without(Status::NoPath, "it has no output"), without(Status::Failed, "SIGILL")]),
            (
                false,
                vec![
                    without(Status::Failed, "timed out after 5s (--timeout allows longer)"),
                    without(Status::Failed, "the process was killed by SIGKILL"),
                    without(Status::Skipped, "the clock cannot be trusted: it is emulated"),
                ],
            ),
        ];
        let ranked = || {
            let tiers = best_first.iter().enumerate();
            tiers.flat_map(|(rank, (is_final, tier))| tier.iter().map(move |standing| (rank, *is_final, *standing)))
        };
        for (rank, is_final, later) in ranked() {
            assert_eq!(later.is_final(), is_final, "{later:?}");
            for (earlier_rank, _, earlier) in ranked() {
                assert_eq!(later.supersedes(earlier), rank <= earlier_rank, "{later:?} after {earlier:?}");
            }
        }
    }

    #[test]
    fn letter_case_parts_snippets_and_not_forms() {
        assert_eq!(Key::new("Nopd.reg", Mode::Latency), Key::new("NOPD.REG", Mode::Latency));
        assert_ne!(Key::new("K", Mode::Snippet), Key::new("k", Mode::Snippet));
    }
}
