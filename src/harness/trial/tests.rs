//! Trial runs, on an interpreter.

use iced_x86::{Mnemonic, Register};

use super::interpreter::Interpreter;
use super::*;
use crate::harness::tests::one;
use crate::x86::{Program, Stride};

fn built(code: &str) -> Harness {
    one(code).build_harness(&mut Interpreter).unwrap().clone()
}

/// How often the third trip of a program multiplies, so that state which is not restored shows.
fn multiplies(program: &Program) -> usize {
    let thrice = RunRequest { copies: 3, steps: usize::MAX, ..RunRequest::default() };
    let output = Interpreter.run(program, thrice).unwrap();
    let last = output.base + 2 * program.body.bytes.len() as u64;
    let multiply = program.body.instructions().iter().find(|found| found.mnemonic() == Mnemonic::Imul).unwrap();
    output.steps.iter().filter(|step| step.at == last + multiply.ip() - program.body.origin).count()
}

#[test]
fn each_length_of_a_loop_makes_the_iterations_that_it_claims_within_the_cache() {
    let harness = built("1: imul rax, [rdi]; add rdi, 64; dec rcx; jnz 1b");
    assert!(harness.passes > 100 && harness.passes * 64 <= L1_BYTES, "{}", harness.passes);
    assert_eq!(harness.footprint, Some(harness.passes * 64));
    assert_eq!(multiplies(&harness.program) as u64, harness.passes);
    let loops = harness.sized_loops.unwrap();
    assert_eq!(loops.shorter.iterations as u64, harness.passes / 2);
    for sized in [loops.shorter, loops.shortest.unwrap()].into_iter().chain(loops.bursts.unwrap()) {
        assert_eq!(multiplies(&sized.program), sized.iterations);
    }
}

#[test]
fn a_pointer_that_a_block_moves_is_taken_back() {
    let harness = built("add rax, [rdi]; add rdi, 8");
    assert_eq!(harness.program.strides, [Stride { pointer: Register::RDI, bytes: 8 }]);
    assert!(harness.reset.is_empty() && !harness.has_extra_memory);
}

#[test]
fn a_chase_with_an_offset_keeps_its_chain() {
    let harness = built("mov rax, rcx; imul rax, rdx; add rax, [rdi+8]; add rbx, [rax]; mov rdi, rax");
    assert!(harness.reset.is_empty() && harness.program.rewind.bytes.is_empty());
}

#[test]
fn memory_is_mapped_on_a_fault_unless_the_user_chose_the_address() {
    assert!(built("mov eax, 0x3000; imul rax, rax; add rbx, [rax]").has_extra_memory);
    let wild = one("# OPCYCLES-SET rdi:u64 0x9000000\nnop\nadd rbx, [rdi]");
    let Err(TrialFailure::Fault { at: Some(at), address: Some(_), .. }) = wild.build_harness(&mut Interpreter) else {
        panic!("it must fault")
    };
    assert_eq!(wild.piece().location(at).unwrap(), "s.s:3");
}

#[test]
fn a_loop_that_is_always_left_is_unfit() {
    let snippet = one("1: xor eax, eax; jz 2f; imul rbx, rbx; dec ecx; jnz 1b; 2:");
    assert!(matches!(snippet.build_harness(&mut Interpreter), Err(TrialFailure::Unfit { at: Some(_), .. })));
}

#[test]
fn a_search_touches_only_what_it_reads_whatever_its_count() {
    let harness = built("# OPCYCLES-SET rdi:u8[4] 7 7 1 7\nmov rcx, -1; mov eax, 1; repne scasb");
    assert_eq!(Vec::from_iter(harness.trace.accesses.iter().map(|access| access.size)), [3]);
    assert_eq!(harness.footprint, Some(64));
}

#[test]
fn the_footprint_of_a_vast_access_is_counted_without_listing_its_lines() {
    let access = |address| trace::Access {
        at: 0,
        addresses: vec![address],
        size: 1 << 40,
        is_read: false,
        is_write: true,
        motion: trace::Motion::Stride(64),
    };
    let trace = trace::Trace { accesses: vec![access(0), access(4096)], ..Default::default() };
    assert_eq!((trace.footprint(2), trace.most_passes(8, &[])), ((1 << 40) + 4096 + 64, 0));
}
