//! Figures from paths, and from the records of a simulated core.

use super::machine::resource_name;
use super::occupancy::{Occupancy, Resource};
use super::timing::{LatencyOrigin, Timing};
use super::*;
use crate::bench::{Bench, Job, Options, Watch};
use crate::llvm::tree::McOperand::{self, Base, Implicit, Index, Other, Register, Tied, WriteMask};
use crate::llvm::tree::McOperands;
use crate::measure::simulated::{Chip, Simulated};
use crate::model::{FormCost, Model, PortsKey};
use crate::record::{Bypass, Domain, Mode};
use crate::sorted::SortedSet;

const ADDRESS: [McOperand; 5] = [Base, Other, Index, Other, Other];

fn timing(id: &str, cost: &str, results: &[McOperand], inputs: &[McOperand]) -> Timing {
    let cost: FormCost = serde_json::from_str(cost).unwrap();
    let operands = McOperands { results: results.into(), inputs: inputs.into() };
    Timing::of(Form::with_id(id).unwrap(), &cost, &operands).unwrap()
}

#[test]
fn a_mask_and_the_register_that_it_merges_into_are_found_among_llvms_operands() {
    let cost = r#"{"paths":{"op0>op0":1,"op1>op0":4,"mask>op0":2,"base>op0":11,"index>op0":12,"mem>op0":13}}"#;
    let inputs = [&[Tied(0), WriteMask, Register][..], &ADDRESS, &[Implicit("MXCSR".into())]].concat();
    let found = timing("EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er.mem.k", cost, &[Register], &inputs);
    assert_eq!(found.latencies, [11]);
    assert_eq!(found.advances, [Some(10), Some(9), Some(7), Some(0), None, Some(0), None, None, None]);
}

#[test]
fn a_register_that_the_form_names_is_found_among_the_implicit_ones() {
    let cost = r#"{"paths":{"op0>op0":1,"op1>op0":3,"op1>flags":2}}"#;
    let found =
        timing("Shl_rm64_CL.reg", cost, &[Register, Implicit("EFLAGS".into())], &[Tied(0), Implicit("CL".into())]);
    assert_eq!((found.latencies, found.advances), (vec![3, 2], vec![Some(2), Some(0)]));
}

#[test]
fn a_latency_that_was_not_timed_says_so_and_gives_no_advance() {
    let cost = r#"{"paths":{"op1>op0":6},"bounded":["op1>op0"]}"#;
    let bounded = timing("Movq_xmm_rm64.reg", cost, &[Register], &[Register]);
    assert_eq!((bounded.origin, bounded.advances), (LatencyOrigin::Bound, vec![None]));
    let constant = timing("Mov_r32_imm32.reg", r#"{"paths":{},"rate":0.25}"#, &[Register], &[Other]);
    assert_eq!((constant.origin, constant.latencies), (LatencyOrigin::NoChain, vec![1]));
}

#[test]
fn every_bypass_delay_comes_out_of_what_a_write_carries_and_a_read_takes_off() {
    use Domain::{Float, FloatAdd, Integer, Vector};
    let cores = [
        (r#"[{"from":"float_add","to":"vector","cycles":1}]"#, [FloatAdd, Vector]),
        (
            r#"[{"from":"integer","to":"float","cycles":1},{"from":"float","to":"integer","cycles":2}]"#,
            [Integer, Float],
        ),
    ];
    for (bypass, domains) in cores {
        let bypass: Bypass = serde_json::from_str(bypass).unwrap();
        let delays = Delays::new(&bypass);
        for (from, to) in domains.iter().flat_map(|from| domains.map(|to| (*from, to))) {
            let advance = delays.advance(to).filter(|(_, after)| after.contains(&from)).map_or(0, |(cycles, _)| cycles);
            assert_eq!(f64::from(delays.carried(from) as i32 - advance), bypass.delay(Some(from), Some(to)));
        }
    }
}

#[test]
fn different_groups_have_different_names() {
    let name = |ports: &str| resource_name(&Resource::Ports(ports.parse::<PortsKey>().unwrap()));
    let names = ["i0", "i1/i2", "i12", "p0/p1/i0", "vdiv"].map(name);
    assert_eq!(names, ["PortI0", "PortI12", "PortI_12", "PortP01I0", "Vdiv"]);
}

#[test]
fn a_simulated_intel_core_has_its_groups_and_its_fused_slots() {
    let forms = ["Add_r64_rm64.mem", "VEX_Vhaddps_xmm_xmm_xmmm128.reg"].map(|id| Form::with_id(id).unwrap());
    let bench = Bench::on(Box::new(Simulated::new(Chip::skylake())), Options::default()).unwrap();
    let records = bench.measure(&forms.map(|form| Job::Form(form, Mode::Ports)), Watch::default()).unwrap();
    let costs = Model::of(&records).costs(records[0].conditions.clone());
    let found = forms.map(|form| {
        let Occupancy { slots, usage } = Occupancy::of(form, &costs.forms[&form]).unwrap();
        let usage = SortedSet::from_iter(
            usage.iter().map(|(resource, cycles)| format!("{}×{cycles}", resource_name(resource))),
        );
        format!("{slots}: {}", joined(usage, " "))
    });
    assert_eq!(found, ["1: PortI0P012×1 PortL01×1", "3: PortP01×1 PortP2×2"]);
    let refusal = check_complete(&costs, "ports.yaml").unwrap_err().to_string();
    assert!(refusal.starts_with("ports.yaml lacks one-way latencies and the facts of the core"), "{refusal}");
}
