//! The sizes of the reorder buffer, the register files, the queues and the schedulers.
//!
//! Two independent chains overlap until the fillers between them use something up:
//!
//! ```text
//! sqrtsd xmm0, xmm0 × links;  filler × n;  sqrtsd xmm1, xmm1 × links;  filler × n
//! ```
//!
//! The time then doubles. A chain holds fewer entries as it runs, so the step is a short ramp, at whose top the
//! second chain starts only beside the last link of the first. Loads that miss every cache would make it sharper,
//! and lost since their time depends on the whole chip.

use iced_x86::Register;

use super::curve::Scan;
use super::limits::buffers::{FILLERS, LINKS, RISE, WIDEST_STEP};
use super::loops::{self, CELL, in_turn};
use super::{Miss, Prober, code, unclear};
use crate::record::{Axis, Fact, Tolerance};
use crate::x86::{Element, Value};

/// What follows the chain in the vector register of some number: an ending, and the kinds of filler.
type Sequel = fn(u8) -> (Vec<u8>, Vec<Vec<u8>>);

/// The most fillers with which the chains overlap, and the entries that the chains then hold.
fn size(prober: &mut Prober, held: u32, sequel: Sequel) -> Result<f64, Miss> {
    let make = |fillers: u32| {
        let half = |chain: u8| {
            let (ending, kinds) = sequel(chain);
            [code!(sqrtsd Rx(chain), Rx(chain)).repeat(LINKS), ending, in_turn(&kinds, fillers as usize)].concat()
        };
        let mut program = loops::program([half(0), half(1)].concat());
        // With this, the chain's value is an address.
        program.start.set(Register::RDI, Value::integer(CELL.wrapping_sub(Value::below_one(Element::Double).low())));
        (program, 1)
    };
    let mut scan = Scan::new(prober, Axis::Fillers, 1, &make);
    let levels = scan.climb_slope(FILLERS, RISE)?;
    let ramp = scan.ramp(levels)?;
    if f64::from(ramp.width()) > (WIDEST_STEP * f64::from(ramp.top())).max(LINKS as f64 / 2.0) {
        return unclear("the time rises in a slope, with no clear step");
    }
    Ok(scan.mark(ramp.top()) + f64::from(held))
}

/// The size of something that only some instructions take.
fn smaller_size(prober: &mut Prober, held: u32, sequel: Sequel) -> Result<f64, Miss> {
    let (whole, found) = (prober.earlier(Fact::ReorderBuffer)?, size(prober, held, sequel)?);
    if Tolerance::TIE.separates(found, whole) { Ok(found) } else { unclear("the reorder buffer is full first") }
}

/// Some cores keep several NOPs in one entry, so the fillers are sums and zeroed vectors. Some give the latter a
/// register too. A mix that uses up either file first reads low, so the larger of two counts.
pub fn reorder_buffer(prober: &mut Prober) -> Result<f64, Miss> {
    fn fillers() -> Vec<Vec<u8>> {
        vec![code!(lea rbx, [rcx + rdx]), code!(xorps xmm4, xmm4), code!(xorps xmm5, xmm5)]
    }
    let mostly_vectors = size(prober, 2, |_| (Vec::new(), fillers()))?;
    let curve = prober.curve.take();
    match size(prober, 2, |_| (Vec::new(), fillers()[..2].to_vec())) {
        Ok(even) if even > mostly_vectors => Ok(even),
        Ok(_) | Err(Miss::Unclear(_)) => {
            prober.curve = curve;
            Ok(mostly_vectors)
        }
        Err(miss) => Err(miss),
    }
}

pub fn integer_registers(prober: &mut Prober) -> Result<f64, Miss> {
    smaller_size(prober, 0, |_| (Vec::new(), vec![code!(lea rbx, [rcx + rdx])]))
}

pub fn vector_registers(prober: &mut Prober) -> Result<f64, Miss> {
    smaller_size(prober, 2, |_| (Vec::new(), vec![code!(pshufd xmm2, xmm3, 0)]))
}

/// Some cores free a load's entry once all earlier loads are done, so the chain ends in one. The fillers
/// take registers of both files, so that those last twice as long.
pub fn load_queue(prober: &mut Prober) -> Result<f64, Miss> {
    let registers = prober.earlier(Fact::IntegerRegisters)?.min(prober.earlier(Fact::VectorRegisters)?);
    let found = smaller_size(prober, 1, |chain| {
        (code!(movq rcx, Rx(chain); mov ecx, [rdi + rcx]), vec![code!(mov ebx, [rsi]), code!(movups xmm2, [rsi])])
    })?;
    if Tolerance::NOTABLE.separates(found, 2.0 * registers) {
        Ok(found)
    } else {
        unclear("the registers are used up first")
    }
}

pub fn store_queue(prober: &mut Prober) -> Result<f64, Miss> {
    smaller_size(prober, 0, |_| (Vec::new(), vec![code!(mov[rsi], ebx)]))
}

pub fn scheduler(prober: &mut Prober) -> Result<f64, Miss> {
    smaller_size(prober, 0, |chain| (code!(movq rcx, Rx(chain)), vec![code!(lea rbx, [rcx + rdx])]))
}

pub fn vector_scheduler(prober: &mut Prober) -> Result<f64, Miss> {
    smaller_size(prober, 0, |chain| (Vec::new(), vec![code!(vpor xmm2, xmm3, Rx(chain))]))
}
