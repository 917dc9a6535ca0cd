//! In which releases a form, or a path or case of it, is measured.

use std::ops::Range;

use iced_x86::{Mnemonic, Register};

use super::form::Form;
use crate::record::{AddressShape, Case, Experiment, Mode, Release, Speed};
use crate::x86::Operand;

const SECOND: Release = Release(0, 2, 0);
const NEVER: Release = Release(u16::MAX, 0, 0);

impl Form {
    /// From the release in which this came, up to the one in which it went.
    pub(crate) fn releases(&self, mode: Mode, path: Option<(Operand, Operand)>, case: Option<Case>) -> Range<Release> {
        use AddressShape::{Complex, Displacement, Scaled};
        use Experiment::{FalseDependency, SameRegister, Spaced};
        let mnemonic = self.code.mnemonic();
        let is_first_form = !self.has_own_loops();
        let is_first_mode = matches!(mode, Mode::Latency | Mode::Throughput);
        let is_first_case = case.is_none_or(|case| match case {
            Case::Values(Speed::Slow | Speed::Fast) | Case::Experiment(SameRegister | FalseDependency | Spaced) => true,
            Case::Address(Displacement | Scaled | Complex) => mnemonic == Mnemonic::Lea,
            _ => false,
        });
        let is_dropped =
            mnemonic == Mnemonic::Leave && path == Some((Operand::Memory, Operand::Implicit(Register::RSP)));
        let came = if is_first_form && is_first_mode && is_first_case { Release::FIRST } else { SECOND };
        came..if is_dropped { SECOND } else { NEVER }
    }
}
