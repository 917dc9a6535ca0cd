//! What was measured of one of LLVM's opcodes.

use super::bypass::Delays;
use super::occupancy::{Occupancy, Resource};
use super::timing::{Timing, operands_of, whole};
use crate::catalog::{Field, Form, Masking};
use crate::llvm::tree::{McOperand, McOperands};
use crate::model::{Costs, FormCost};
use crate::record::{AddressShape, Case, Domain};
use crate::x86::{File, Operand};

/// The forms whose mnemonic has one of these give zero when their sources are one register.
const ZEROING: [&str; 4] = ["xor", "sub", "andn", "cmpgt"];

/// The figures of one `WriteRes`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Write {
    pub latency: u32,
    /// Only where a bypass delay can follow.
    pub domain: Option<Domain>,
    pub occupancy: Occupancy,
}

/// With one register for these two operands of its `MCInst`, an opcode waits for neither.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Idiom {
    pub is_zero: bool,
    pub operands: [usize; 2],
}

/// Operands for which an opcode has another write.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variant {
    Zeroing([usize; 2]),
    ComplexLea(Write),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Figures {
    pub timing: Option<Timing>,
    pub occupancy: Option<Occupancy>,
    /// Of its first result, where a bypass delay can follow.
    pub domain: Option<Domain>,
    /// Its domain as a consumer, and the inputs that can meet a bypass delay.
    pub consumer: Option<(Domain, Vec<usize>)>,
    pub idiom: Option<Idiom>,
    pub variant: Option<Variant>,
}

#[derive(Clone, Debug)]
pub struct Measured {
    /// Of the forms that the opcode stands for, one that is typical.
    pub form: Form,
    pub figures: Figures,
}

fn idiom(form: Form, cost: &FormCost, operands: &McOperands) -> Option<Idiom> {
    let is_register = |input: &McOperand| matches!(input, McOperand::Register | McOperand::Tied(_));
    let sources = (operands.explicit_results()..).zip(&operands.inputs).filter(|(_, input)| is_register(input));
    let operands = Vec::from_iter(sources.map(|(position, _)| position)).try_into().ok()?;
    let is_zero = ZEROING.iter().any(|part| form.mnemonic().contains(part));
    (cost.idiom && !form.memory && form.masking == Masking::None).then_some(Idiom { is_zero, operands })
}

/// An address of three parts has no ports record, so it holds the plain form's ports for as long as its rate needs.
fn complex_lea(cost: &FormCost, plain: &Write) -> Option<Write> {
    let complex = Case::Address(AddressShape::Complex);
    let latency = whole(cost.path(Operand::Base, Operand::Explicit(0), Some(complex))?);
    let mut write = Write { latency, ..plain.clone() };
    for (resource, cycles) in write.occupancy.usage.iter_mut() {
        if let (Resource::Ports(ports), Some(rate)) = (resource, cost.cases.get(&complex)) {
            *cycles = whole(rate * ports.0.len() as f64).max(*cycles);
        }
    }
    (write != *plain).then_some(write)
}

impl Figures {
    pub fn of(form: Form, operands: &McOperands, costs: &Costs, delays: &Delays) -> Option<Self> {
        let cost = costs.forms.get(&form)?;
        let occupancy = if form.is_branch() { Occupancy::of_branch(form, costs) } else { Occupancy::of(form, cost) };
        let (timing, idiom) = (Timing::of(form, cost, operands), idiom(form, cost, operands));
        let plain = timing.as_ref().zip(occupancy.clone());
        let plain = plain.map(|(timing, occupancy)| Write { latency: timing.latencies[0], domain: None, occupancy });
        let zeroing = idiom.filter(|idiom| idiom.is_zero).map(|idiom| Variant::Zeroing(idiom.operands));
        let variant = zeroing.or_else(|| complex_lea(cost, &plain?).map(Variant::ComplexLea));
        let mut figures = Self { timing, occupancy, domain: None, consumer: None, idiom, variant };
        figures.add_bypass(form, cost, operands, delays);
        (figures.timing.is_some() || figures.occupancy.is_some()).then_some(figures)
    }

    fn add_bypass(&mut self, form: Form, cost: &FormCost, operands: &McOperands, delays: &Delays) {
        // A move that the renamer does passes its source on as it came.
        let Some(timing) = self.timing.as_mut().filter(|timing| timing.latencies[0] > 0) else { return };
        let is_vector = |operand: &Option<Operand>| {
            let field = if let Some(Operand::Explicit(at)) = operand { form.fields().nth((*at).into()) } else { None };
            matches!(field, Some(Field::Free(class)) if class.file() == File::Vector)
        };
        let [results, inputs] = operands_of(form, operands);
        self.domain = cost.output.filter(|domain| delays.is_late(*domain) && results.first().is_some_and(is_vector));
        timing.latencies[0] += self.domain.map_or(0, |domain| delays.carried(domain));

        let Some(consumer) = cost.input else { return };
        let timed = (0..inputs.len()).filter(|&at| is_vector(&inputs[at]) && timing.advances[at].is_some());
        let timed = Vec::from_iter(timed);
        if timing.advances.iter().flatten().all(|cycles| *cycles == 0) {
            self.consumer = (!timed.is_empty() && delays.advance(consumer).is_some()).then_some((consumer, timed));
        } else {
            // These have an advance after every write already, so their producer is taken to be of their own domain.
            for at in timed {
                timing.advances[at] = timing.advances[at].map(|cycles| cycles + delays.carried(consumer) as i32);
            }
        }
    }
}
