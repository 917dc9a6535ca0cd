//! A form: one opcode, with a register or a memory operand, and with one choice of decorations.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::sync::{LazyLock, OnceLock};

use iced_x86::{Code, FlowControl, Instruction, Mnemonic, OpKind, RoundingControl};

use super::exceptions::{self, Action, Inputs};
use super::fields::{Addressing, Field, field};
use super::typed::Typed;
use crate::x86::{Class, feature_name, register_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Masking {
    None,
    Merge,
    Zero,
}

/// What may stand before or after the opcode in a form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Affix {
    Alone,
    /// `rep`, which for a compare is `repe`.
    Rep,
    Repne,
    /// A conditional branch that it may fuse with.
    Branch,
}

/// One way to write one instruction, such as `imul r64, m64` or `vaddps zmm{k}, zmm, zmm`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Form {
    pub(crate) code: Code,
    pub(crate) memory: bool,
    pub(crate) broadcast: bool,
    pub(crate) lock: bool,
    pub(crate) rounding: bool,
    pub(crate) masking: Masking,
    pub(crate) affix: Affix,
    /// It is no part of the id.
    pub(crate) typed: Typed,
}

impl Form {
    /// The stable name of the form, such as `Imul_r64_rm64.reg`.
    pub fn id(&self) -> String {
        let mut id = format!("{:?}.{}", self.code, if self.memory { "mem" } else { "reg" });
        let suffixes = [
            (self.masking == Masking::Merge, ".k"),
            (self.masking == Masking::Zero, ".kz"),
            (self.broadcast, ".bcst"),
            (self.lock, ".lock"),
            (self.rounding, ".er"),
            (self.affix == Affix::Rep, ".rep"),
            (self.affix == Affix::Repne, ".repne"),
            (self.affix == Affix::Branch, ".jcc"),
        ];
        id.extend(suffixes.iter().filter(|(present, _)| *present).map(|(_, suffix)| *suffix));
        id
    }

    /// An opcode's plainest form with a memory operand.
    pub(crate) fn with_memory(code: Code) -> Option<Self> {
        Self::of_code(code).iter().copied().find(|form| form.memory)
    }

    pub(crate) fn of_code(code: Code) -> &'static [Self] {
        static BY_CODE: LazyLock<Vec<OnceLock<Vec<Form>>>> =
            LazyLock::new(|| vec![OnceLock::new(); Code::values().len()]);
        BY_CODE[code as usize].get_or_init(|| Self::legal_forms(code))
    }

    fn legal_forms(code: Code) -> Vec<Self> {
        let opcode = code.op_code();
        let mut forms = Vec::new();
        for memory in [false, true] {
            let plain = Self {
                code,
                memory,
                broadcast: false,
                lock: false,
                rounding: false,
                masking: Masking::None,
                affix: Affix::Alone,
                typed: Typed::default(),
            };
            let is_memory = |field: Field| matches!(field, Field::Memory(_));
            if plain.fields().any(is_memory) != memory {
                continue;
            }
            let stores = plain.fields().next().is_some_and(is_memory);
            let shapes = [
                (true, plain),
                (memory && opcode.can_broadcast(), Self { broadcast: true, ..plain }),
                (memory && opcode.can_use_lock_prefix(), Self { lock: true, ..plain }),
                (!memory && opcode.can_use_rounding_control(), Self { rounding: true, ..plain }),
                (code.is_string_instruction(), Self { affix: Affix::Rep, ..plain }),
                (code.is_string_instruction() && plain.compares_strings(), Self { affix: Affix::Repne, ..plain }),
                (plain.fuses(), Self { affix: Affix::Branch, ..plain }),
            ];
            let maskings = [
                (!opcode.require_op_mask_register(), Masking::None),
                (opcode.can_use_op_mask_register(), Masking::Merge),
                (opcode.can_use_zeroing_masking() && !stores, Masking::Zero),
            ];
            for (_, shape) in shapes.into_iter().filter(|(legal, _)| *legal) {
                let legal = maskings.into_iter().filter(|(legal, _)| *legal);
                forms.extend(legal.map(|(_, masking)| Self { masking, ..shape }));
            }
        }
        forms
    }

    /// The form of a decoded instruction, if the catalog has it.
    pub(crate) fn of_instruction(instruction: &Instruction) -> Option<Self> {
        use OpKind::{Memory, MemoryESRDI, MemorySegRDI, MemorySegRSI};
        let form = Self {
            code: instruction.code(),
            memory: instruction
                .op_kinds()
                .any(|kind| matches!(kind, Memory | MemorySegRSI | MemorySegRDI | MemoryESRDI)),
            broadcast: instruction.is_broadcast(),
            lock: instruction.has_lock_prefix(),
            rounding: instruction.rounding_control() != RoundingControl::None,
            masking: match (instruction.has_op_mask(), instruction.zeroing_masking()) {
                (false, _) => Masking::None,
                (true, false) => Masking::Merge,
                (true, true) => Masking::Zero,
            },
            affix: match instruction.is_string_instruction() {
                true if instruction.has_repne_prefix() => Affix::Repne,
                true if instruction.has_rep_prefix() => Affix::Rep,
                _ => Affix::Alone,
            },
            typed: Typed::default(),
        };
        let is_listed = super::codes().binary_search(&form.code).is_ok();
        (is_listed && Self::of_code(form.code).contains(&form)).then_some(form)
    }

    /// That form, with the instruction's own immediates, address shape and repeated registers.
    pub(crate) fn as_typed(instruction: &Instruction) -> Option<Self> {
        let form = Self::of_instruction(instruction)?;
        // Two inputs that must each hold a value of their own cannot be one register.
        let may_tie = !form.exceptions().any(|(action, _)| {
            matches!(action, Action::Inputs(Inputs::BitMask | Inputs::Fixed(_)) | Action::VectorMask(_))
        });
        let is_free = |position: u32| {
            may_tie && matches!(form.fields().nth(position as usize), Some(Field::Free(class)) if class != Class::St)
        };
        Some(if form.has_own_loops() {
            form
        } else {
            Self { typed: Typed::of(instruction, &form.example(), is_free), ..form }
        })
    }

    /// How it differs from the catalog's form of the same id.
    pub(crate) fn typed_text(&self) -> Option<String> {
        (!self.typed.is_plain()).then(|| self.typed.to_string())
    }

    /// The same opcode with a register in place of its memory operand, if it has both.
    pub(crate) fn on_registers(&self) -> Option<Self> {
        let twin = Self { memory: false, broadcast: false, typed: Typed::default(), ..*self };
        (self.memory && Self::of_code(self.code).contains(&twin)).then_some(twin)
    }

    pub(crate) fn is_x87(&self) -> bool {
        use iced_x86::CpuidFeature::{FPU, FPU287, FPU387};
        self.code.cpuid_features().iter().any(|feature| [FPU, FPU287, FPU387].contains(feature))
    }

    pub(crate) fn is_branch(&self) -> bool {
        self.code.flow_control() != FlowControl::Next
    }

    /// Whether it branches or repeats, so that copies of it cannot simply be strung together.
    pub(crate) fn has_own_loops(&self) -> bool {
        self.is_branch() || self.affix != Affix::Alone
    }

    pub(crate) fn compares_strings(&self) -> bool {
        use Mnemonic::{Cmpsb, Cmpsd, Cmpsq, Cmpsw, Scasb, Scasd, Scasq, Scasw};
        matches!(self.code.mnemonic(), Cmpsb | Cmpsw | Cmpsd | Cmpsq | Scasb | Scasw | Scasd | Scasq)
    }

    fn fuses(&self) -> bool {
        let fuses = |(action, _)| matches!(action, Action::Fuses { with_memory } if with_memory || !self.memory);
        self.exceptions().any(fuses)
    }

    /// The forms of the opcode that an id starts with, in any letter case.
    pub(super) fn with_code_name(name: &str) -> &'static [Self] {
        static BY_NAME: LazyLock<HashMap<String, Code>> =
            LazyLock::new(|| super::codes().iter().map(|&code| (format!("{code:?}").to_lowercase(), code)).collect());
        BY_NAME.get(&name.to_lowercase()).map(|&code| Self::of_code(code)).unwrap_or_default()
    }

    pub(crate) fn with_id(id: &str) -> Option<Self> {
        let forms = Self::with_code_name(id.split('.').next()?);
        forms.iter().copied().find(|form| form.id().eq_ignore_ascii_case(id))
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = Field> + use<> {
        let memory = self.memory;
        self.code.op_code().op_kinds().iter().map(move |&kind| field(kind, memory))
    }

    pub(crate) fn addressing(&self) -> Option<Addressing> {
        self.fields().find_map(|field| if let Field::Memory(addressing) = field { Some(addressing) } else { None })
    }

    pub(crate) fn mnemonic(&self) -> String {
        format!("{:?}", self.code.mnemonic()).to_lowercase()
    }

    pub(crate) fn is_locked(&self) -> bool {
        self.lock || self.memory && self.code.mnemonic() == Mnemonic::Xchg
    }

    pub(crate) fn isa(&self) -> Vec<String> {
        self.code.cpuid_features().iter().copied().map(feature_name).collect()
    }

    /// The rows of the exceptions table that apply, each with its reason.
    pub(crate) fn exceptions(&self) -> impl Iterator<Item = (Action, &'static str)> + use<> {
        exceptions::for_code(self.code).map(|row| (row.action, row.reason))
    }

    fn memory_text(&self, addressing: Addressing) -> String {
        let opcode = self.code.op_code();
        match (addressing, opcode.memory_size().size() * 8) {
            (Addressing::Vector { index, lane }, _) => format!("vm{}{:.1}", lane * 8, index.to_string()),
            _ if self.broadcast => format!("m{}bcst", opcode.broadcast_memory_size().size() * 8),
            (Addressing::Absolute, bits) => format!("moffs{bits}"),
            (_, 0) => "m".into(),
            (_, bits) => format!("m{bits}"),
        }
    }
}

impl Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.affix {
            Affix::Rep if self.compares_strings() => "repe ",
            Affix::Rep => "rep ",
            Affix::Repne => "repne ",
            _ if self.lock => "lock ",
            _ => "",
        };
        write!(f, "{prefix}{}", self.mnemonic())?;
        for (position, field) in self.fields().enumerate() {
            f.write_str(if position == 0 { " " } else { ", " })?;
            match field {
                Field::Free(class) => write!(f, "{class}")?,
                Field::Fixed(register) if register.is_st() => f.write_str("st(0)")?,
                Field::Fixed(register) => f.write_str(&register_name(register))?,
                Field::Special(name, _) => f.write_str(name)?,
                Field::Memory(addressing) => f.write_str(&self.memory_text(addressing))?,
                Field::Immediate(name, _) | Field::Target(name) => f.write_str(name)?,
            }
            if position == 0 {
                f.write_str(["", "{k}", "{k}{z}"][self.masking as usize])?;
            }
        }
        f.write_str(if self.affix == Affix::Branch { "; jcc" } else { "" })?;
        f.write_str(if self.rounding { ", {er}" } else { "" })
    }
}
