//! Forms, selectors, and the one table of exceptions. The host is never asked: features are an argument.

mod build;
mod exceptions;
mod fields;
mod form;
mod select;
mod typed;

use std::sync::LazyLock;

use iced_x86::{Code, EncodingKind, FlowControl};

pub use build::Assignment;
pub use exceptions::{Action, Inputs};
pub use fields::{Addressing, Field};
pub use form::{Affix, Form, Masking};
pub use select::{Isa, Selector, suggestions};

/// Every opcode that a 64-bit program may run without privilege. Of those that branch, only the plain near ones.
fn codes() -> &'static [Code] {
    static CODES: LazyLock<Vec<Code>> = LazyLock::new(|| {
        let listed =
            |code: &Code| is_user_code(*code) && !exceptions::for_code(*code).any(|row| row.action == Action::Omit);
        Code::values().filter(listed).collect()
    });
    &CODES
}

fn is_user_code(code: Code) -> bool {
    let opcode = code.op_code();
    opcode.is_instruction()
        && opcode.mode64()
        && opcode.decoder_option() == 0
        && opcode.cpl3()
        && !opcode.is_privileged()
        && opcode.encoding() != EncodingKind::MVEX
        && (code.flow_control() == FlowControl::Next || is_near_branch(code))
}

fn is_near_branch(code: Code) -> bool {
    use Code::{Call_rel32_64, Call_rm64, Jmp_rel8_64, Jmp_rel32_64, Jmp_rm64, Retnq};
    use iced_x86::OpCodeOperandKind::{br64_1, br64_4};
    code.is_jcc_short_or_near() && matches!(code.op_code().op0_kind(), br64_1 | br64_4)
        || matches!(code, Jmp_rel8_64 | Jmp_rel32_64 | Jmp_rm64 | Call_rel32_64 | Call_rm64 | Retnq)
}

/// Every form of every CPU, in catalog order.
pub fn all() -> impl Iterator<Item = Form> {
    codes().iter().copied().flat_map(Form::of_code).copied()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::x86::{Features, decode, encode};

    #[test]
    fn ids_are_unique_whatever_their_case_and_lead_back_to_their_form() {
        let mut seen = HashSet::new();
        for form in all() {
            assert!(seen.insert(form.id().to_lowercase()), "{}", form.id());
            assert_eq!(Form::with_id(&form.id().to_uppercase()), Some(form));
        }
    }

    /// Ids are part of the interface, but iced-x86 does not promise to keep the names they are made of.
    #[test]
    fn no_released_id_changes() {
        let names: Vec<String> = codes().iter().map(|code| format!("{code:?}")).collect();
        let lines: Vec<String> = names.chunks(8).map(|line| line.join(" ")).collect();
        insta::assert_snapshot!(lines.join("\n"));
    }

    #[test]
    fn every_form_encodes_and_decodes_to_itself() {
        for form in all() {
            let bytes = encode([&form.example()]).unwrap_or_else(|error| panic!("{}: {error}", form.id()));
            let decoded: Vec<_> = decode(&bytes, 0).iter().map(Form::of_instruction).collect();
            let first = if form.affix == Affix::Branch { Form { affix: Affix::Alone, ..form } } else { form };
            assert_eq!(decoded, [Some(first)], "{}", form.id());
        }
    }

    #[test]
    fn an_avx512_cpu_has_thirteen_thousand_forms() {
        assert!(all().filter(|form| Features::avx512().runs(form.code)).count() >= 13_000);
    }
}
