//! Predictions from a made-up model.

use super::*;
use crate::input::{self, Assembler, Request};
use crate::record::{Limit, Why};
use crate::text::Source;

const FORMS: &str = r#"
Imul_r64_rm64.reg: {"paths":{"op0>op0":3,"op1>op0":3},"issue":{"slots":1,"usage":{"i0":1}},"rate":1}
Add_rm64_r64.reg: {"paths":{"op0>op0":1,"op1>op0":1},"issue":{"slots":1,"usage":{"i0/i1/i2":1}},"rate":0.333}
Add_rm64_imm8.reg: {"paths":{"op0>op0":1},"issue":{"slots":1,"usage":{"i0/i1/i2":1}},"rate":0.333}
Add_rm64_imm8.mem: {"paths":{"mem>mem":1,"base>flags":5},"renamed":true,"issue":{"slots":1,"usage":{"s0/s1":1}},"rate":0.5}
Neg_rm64.mem: {"paths":{"mem>mem":7,"base>flags":5},"issue":{"slots":1,"usage":{"s0/s1":1}},"rate":0.5}
Xor_rm32_r32.reg: {"paths":{"op0>op0":1,"op1>op0":1},"idiom":true,"issue":{"slots":1,"usage":{"i0/i1/i2":1}},"rate":0.333}
Cmp_rm64_r64.reg: {"paths":{"op0>flags":1,"op1>flags":1},"issue":{"slots":1,"usage":{"i0/i1/i2":1}},"rate":0.333}
Mov_rm64_r64.reg: {"paths":{"op1>op0":0},"issue":{"slots":1,"usage":{}},"rate":0.25}
Mov_rm64_r64.mem: {"paths":{"op1>mem":3},"issue":{"slots":1,"usage":{"s0/s1":1}},"rate":0.5,"cases":{"across_lines":1}}
Mov_rm32_r32.mem: {"paths":{"op1>mem":3},"issue":{"slots":1,"usage":{"s0/s1":1}},"rate":0.5,"cases":{"across_lines":1}}
Mov_r64_rm64.mem: {"paths":{"base>op0":4,"index>op0":4,"index>op0 scaled":5,"mem>op0":4},"issue":{"slots":1,"usage":{"l0/l1":1}},"rate":0.5}
Push_r64.reg: {"paths":{"rsp>rsp":0,"op0>mem":3},"issue":{"slots":1,"usage":{"s0/s1":1}},"rate":0.5}
Pop_r64.reg: {"paths":{"rsp>rsp":0,"rsp>op0":4,"mem>op0":4},"issue":{"slots":1,"usage":{"l0/l1":1}},"rate":0.5}
Add_r64_rm64.mem: {"paths":{"op0>op0":1,"base>op0":5},"issue":{"slots":1,"usage":{"i0/i1/i2":1,"l0/l1":1}},"rate":0.5}
VEX_Vmovaps_xmm_xmmm128.mem: {"paths":{"base>op0":6},"issue":{"slots":1,"usage":{"l0/l1":1}},"rate":0.5}
VEX_Vmovaps_xmmm128_xmm.mem: {"paths":{"op1>mem":3},"issue":{"slots":1,"usage":{"s0/s1":1}},"rate":0.5}
VEX_Vcvtss2sd_xmm_xmm_xmmm32.reg: {"paths":{"op1>op0":2,"op2>op0":2},"issue":{"slots":1,"usage":{"v0":1}},"rate":1}
VEX_Vcvtsd2ss_xmm_xmm_xmmm64.reg: {"paths":{"op1>op0":2,"op2>op0":2},"issue":{"slots":1,"usage":{"v0":1}},"rate":1}
Nopd.reg: {"paths":{},"issue":{"slots":1,"usage":{}},"rate":0.25}
VEX_Vpshufb_xmm_xmm_xmmm128.reg: {"paths":{"op1>op0":1,"op2>op0":1},"input":"integer","output":"integer","issue":{"slots":1,"usage":{"v0":1}},"rate":1}
VEX_Vmulps_xmm_xmm_xmmm128.reg: {"paths":{"op1>op0":4,"op2>op0":4},"input":"float","output":"float","issue":{"slots":1,"usage":{"v0/v1":1}},"rate":0.5}
VEX_Vmovaps_xmm_xmmm128.reg: {"paths":{"op1>op0":0},"input":"any","output":"any","issue":{"slots":1,"usage":{}},"rate":0.25}
VEX_Vpmovmskb_r32_xmm.reg: {"paths":{"op1>op0":3},"bounded":["op1>op0"],"issue":{"slots":1,"usage":{"v0":1}},"rate":1}
VEX_Vmovd_xmm_rm32.reg: {"paths":{"op1>op0":3},"issue":{"slots":1,"usage":{"v1":1}},"unsure_ports":true,"rate":1}
Haddpd_xmm_xmmm128.reg: {"paths":{},"issue":{"slots":1,"usage":{"v0":1}},"rate":2,"serial":2,"microcode":true}
Hsubpd_xmm_xmmm128.reg: {"paths":{},"issue":{"slots":1,"usage":{"v0":1}},"rate":2,"serial":2,"microcode":true}
end: true
"#;

fn model_text(facts: &str) -> String {
    let origin = r#"{"cpu":{"name":"Test","family":1,"model":1},"clock":"tsc","release":"0.3.0"}"#;
    let bypass = r#"[{"from":"integer","to":"float","cycles":1},{"from":"float","to":"integer","cycles":2}]"#;
    let facts = format!(r#"{{"rename_width":4,"taken_branches":1,"store_forward":7,"failed_forward":15{facts}}}"#);
    format!(
        "opcycles_model: 1\norigin: {origin}\ncore: {{\"facts\":{facts},\"bypass\":{bypass},\"one_way\":true}}{FORMS}"
    )
}

fn read(text: &str) -> anyhow::Result<Costs> {
    Costs::read(&Source::new("m", text), crate::catalog::all())
}

/// With these facts besides. One with no `=` and value is true.
fn why_with(facts: &[&str], code: &str, measured: Option<f64>) -> Why {
    let valued = facts.iter().map(|fact| fact.split_once('=').unwrap_or((fact, "1")));
    let costs =
        read(&model_text(&valued.map(|(fact, value)| format!(",\"{fact}\":{value}")).collect::<String>())).unwrap();
    let pieces =
        input::read(Request { paths: &[], code: &[code.into()], hex: &[], functions: &[] }, &Assembler::default());
    predict(&Pass::assumed(&pieces.unwrap()[0]).unwrap(), &costs).why(measured)
}

fn why(code: &str) -> Why {
    why_with(&[], code, None)
}

fn bound(facts: &[&str], code: &str, limit: Limit) -> f64 {
    why_with(facts, code, None).bounds.get(&limit).map_or(0.0, |cycles| cycles.get())
}

#[test]
fn the_longest_carried_chain_is_marked_with_what_would_be_gained_without_it() {
    let found = why_with(&[], "imul rax, rbx; add rax, rcx; add rdx, rax; add rsi, rcx", Some(4.02));
    assert_eq!(found.steps.iter().map(|step| step.on_chain).collect::<Vec<_>>(), [true, true, false, false]);
    let sentence =
        "It takes 4.02 cycles because the chain through imul, add needs 4.00. Without that limit it would take 1.33.";
    assert_eq!((&*found.sentence, found.predicted), (sentence, Some(Cycles::new(4.0))));
}

#[test]
fn a_full_port_is_named_and_limits_that_tie_are_both_named() {
    let found = why("add rax, rcx; .rept 3; vpshufb xmm0, xmm1, xmm2; .endr");
    assert!(found.sentence.starts_with("It would take 3.00 cycles because the work of vpshufb on port v0 needs"));
    assert_eq!(found.pressure.values().map(|cycles| cycles.get()).collect::<Vec<_>>(), [0.333, 0.333, 0.333, 3.0]);
    let tied = why("imul rax, rbx; .rept 3; vpshufb xmm0, xmm1, xmm2; .endr");
    assert_eq!(
        (tied.bound_by, tied.tied_with, tied.without_limit),
        (Some(Limit::Chain), vec![Limit::Ports], Some(Cycles::new(1.0)))
    );
}

#[test]
fn a_measurement_far_from_the_prediction_gets_no_cause() {
    for cycles in [2.5, 4.0] {
        let found = why_with(&[], "imul rax, rbx", Some(cycles));
        assert_eq!((found.predicted, found.bound_by), (Some(Cycles::new(3.0)), Some(Limit::Unexplained)));
        assert!(found.sentence.starts_with("The model does not explain") && !found.sentence.contains("chain"));
    }
}

#[test]
fn a_loop_with_an_unknown_form_has_no_prediction() {
    let found = why("imul rax, rbx; popcnt rcx, rdx");
    assert!(found.predicted.is_none() && found.sentence.contains("lacks popcnt"));
}

#[test]
fn bypass_delays_are_paid_between_domains_even_across_an_eliminated_move() {
    assert_eq!(bound(&[], "vpshufb xmm0, xmm0, xmm1; vmulps xmm0, xmm0, xmm1", Limit::Chain), 8.0);
    assert_eq!(bound(&[], "vpshufb xmm2, xmm0, xmm1; vmovaps xmm3, xmm2; vmulps xmm0, xmm3, xmm1", Limit::Chain), 8.0);
    assert_eq!(bound(&[], "vmulps xmm0, xmm0, xmm1; vmulps xmm0, xmm0, xmm1", Limit::Chain), 8.0);
}

#[test]
fn a_figure_that_rests_on_a_bound_or_on_unsure_ports_says_so() {
    assert!(
        why("vpmovmskb eax, xmm0; vmovd xmm0, eax").assumptions.concat().contains("vpmovmskb is a guess under a bound")
    );
    assert!(why("vmovd xmm0, eax").assumptions.concat().contains("the ports of vmovd are the likeliest"));
    assert!(why("imul rax, rbx").assumptions.is_empty());
}

#[test]
fn memory_carries_a_chain_only_through_the_same_bytes() {
    for (code, chain) in [
        ("mov rax, [rsi]; add rax, 1; mov [rsi], rax", 8.0),
        ("mov rax, [rsi]; add rax, 1; mov [rdi], rax", 0.0),
        ("mov rdi, rsi; mov rax, [rsi]; add rax, 1; mov [rdi], rax", 8.0),
        ("mov rax, [rsi]; add rax, 1; mov [rsi], rax; add rsi, 8", 1.0),
        ("mov rax, [rsi]; add rax, 1; mov [rsi+8], rax; add rsi, 8", 8.0),
        ("mov rax, [rsi]; add rax, 1; mov [rsi+16], rax; add rsi, 8", 4.0),
        ("mov [rsi+16], rax; mov rax, [rsi]; add rax, 2; add rsi, 8", 3.0 - 1.0 / 3.0),
        ("mov [rsi], eax; mov rax, [rsi]", 15.0),
        ("mov rax, [rsi+rax*8]", 5.0),
    ] {
        assert!((bound(&[], code, Limit::Chain) - chain).abs() < 0.01, "{code}: {:?}", why(code).bounds);
    }
}

#[test]
fn a_scale_and_a_displacement_delay_an_indexed_load_only_once() {
    let chain = |address: &str| bound(&["complex_address"], &format!("mov rax, [{address}]"), Limit::Chain);
    assert_eq!(["rax+8", "rsi+rax", "rsi+rax+8", "rsi+rax*8+8"].map(chain), [4.0, 4.0, 5.0, 5.0]);
}

#[test]
fn a_scalar_does_not_wait_to_merge_lanes_that_are_known_to_be_zero() {
    let chain =
        |facts, work: &str| bound(facts, &format!("vmovd xmm0, eax; {work}; vpmovmskb eax, xmm0"), Limit::Chain);
    assert_eq!(chain(&[], "vcvtss2sd xmm0, xmm0, xmm1"), 8.0);
    for (work, cycles) in [
        ("vcvtss2sd xmm0, xmm0, xmm1", 0.0),
        ("vmovaps xmm2, xmm0; vcvtss2sd xmm0, xmm2, xmm1", 0.0),
        ("vcvtss2sd xmm0, xmm0, xmm0", 8.0),
        ("vcvtsd2ss xmm0, xmm0, xmm1", 8.0),
        ("vpshufb xmm0, xmm0, xmm1; vcvtss2sd xmm0, xmm0, xmm1", 9.0),
    ] {
        assert_eq!(chain(&["tracks_zero_lanes"], work), cycles, "{work}");
    }
}

#[test]
fn memory_is_renamed_only_as_the_facts_of_the_core_say() {
    let counter = |base: &str| format!("mov rax, [{base}]; add rax, 1; mov [{base}], rax");
    assert_eq!(["rsp", "rsi"].map(|base| bound(&["renames_stack"], &counter(base), Limit::Chain)), [1.0, 8.0]);
    assert_eq!(bound(&["renames_stack"], "push rax; pop rax; add rax, 1", Limit::Chain), 1.0);
    assert_eq!(bound(&["renames_base"], "mov rdi, rsi; mov rax, [rsi]; add rax, 1; mov [rdi], rax", Limit::Chain), 8.0);
    assert_eq!(
        ["rsi", "rsi+rcx"].map(|at| bound(&["renames_base"], &format!("add qword ptr [{at}], 1"), Limit::Chain)),
        [1.0, 8.0]
    );
}

#[test]
fn an_update_counts_as_never_renamed_only_if_its_own_chain_could_have_been() {
    let on_stack = |facts| bound(facts, "neg qword ptr [rsp+8]", Limit::Chain);
    assert_eq!([on_stack(&["renames_stack"]), on_stack(&["renames_stack", "renames_base"])], [1.0, 7.0]);
}

#[test]
fn fusion_idioms_and_the_stack_engine_count_in_the_slots() {
    let slots = |facts, code| 4.0 * bound(facts, code, Limit::Width);
    assert_eq!(slots(&[], "1: add rax, 1; cmp rax, rbx; jne 1b"), 2.0);
    assert_eq!([slots(&[], "1: add rax, 1; jne 1b"), slots(&["fuses_add_jcc"], "1: add rax, 1; jne 1b")], [2.0, 1.0]);
    assert_eq!(slots(&["stack_sync"], "push rax; push rax; mov rbx, rsp; mov rcx, rsp"), 5.0);
    assert_eq!(bound(&[], "imul rax, rbx; xor eax, eax", Limit::Chain), 0.0);
    assert_eq!(bound(&[], "1: add rax, 1; jne 1b", Limit::Branches), 1.0);
}

#[test]
fn stores_pair_within_a_line_and_all_microcode_shares_one_sequencer() {
    assert_eq!(why("mov [rsi], rax; mov [rsi+8], rax").predicted, Some(Cycles::new(1.0)));
    assert_eq!(why("mov [rsi], rax; mov [rdi], rax").predicted, Some(Cycles::new(2.0)));
    assert_eq!(bound(&[], "haddpd xmm0, xmm1; hsubpd xmm2, xmm1", Limit::Throughput), 4.0);
}

#[test]
fn vectors_have_a_width_of_their_own_and_their_loads_compete_with_their_stores() {
    let moves = "vmovaps xmm0, xmm1; vmovaps xmm2, xmm1; vmovaps xmm3, xmm1; nop";
    assert_eq!(bound(&["vector_rename_width=2"], moves, Limit::VectorWidth), 1.5);
    assert_eq!(bound(&["vector_rename_width=4"], moves, Limit::VectorWidth), 0.0);
    let facts = ["vector_rename_width=2", "vector_loads=2", "vector_stores=2", "vector_copy=0.8", "vector_update=2.25"];
    let (copy, loads) = ("vmovaps xmm0, [rsi]; vmovaps [rdi], xmm0", "vmovaps xmm0, [rsi]; vmovaps xmm1, [rdi]");
    assert_eq!([copy, loads].map(|code| bound(&facts, code, Limit::VectorWidth)), [1.25, 1.0]);
    assert_eq!([copy, loads].map(|code| bound(&facts, code, Limit::Throughput)), [0.8, 0.0]);
}

#[test]
fn arithmetic_loses_time_by_waiting_for_an_operand_and_not_for_an_address() {
    let loss = |code| bound(&["dependent_pair=0.5"], code, Limit::Scheduler);
    assert_eq!([loss("add rax, 1; add rbx, 1; cmp rax, rbx"), loss("add rax, 8; add rbx, [rax]")], [1.5, 0.0]);
}

#[test]
fn a_model_file_is_written_back_whole_and_read_as_users_save_it() {
    let (costs, mut text) = (read(&model_text("")).unwrap(), Vec::new());
    costs.write(&mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    assert_eq!(costs.forms.len(), FORMS.matches("rate").count());
    assert_eq!(read(&text.replace('\n', "\r\n\r\n").replace("Imul", "IMUL")).unwrap(), costs);
    let refusal = |text: String| read(&text).unwrap_err().to_string();
    assert!(refusal(text.replace("end: true", "")).contains("has no `end`"));
    assert!(
        refusal(text.replace("opcycles_model: 1", "opcycles_model: 2")).starts_with("m:2: this opcycles reads only")
    );
    assert!(refusal(model_text("").replace("\"op0>op0\":3", "\"op0\":3")).starts_with("m:4: `op0` is no path"));
}
