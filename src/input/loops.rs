//! The instructions of a function, and its innermost loops.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use iced_x86::{FlowControl, Instruction, Mnemonic, Register};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use tiny_sort::stable::sort_by_key;

use super::image::{Function, FunctionKind, Linked};
use super::limits::LONGEST_FUNCTION;

pub fn falls_through(instruction: &Instruction) -> bool {
    use FlowControl::{IndirectBranch, Return, UnconditionalBranch};
    !matches!(instruction.flow_control(), UnconditionalBranch | IndirectBranch | Return)
        && !matches!(instruction.mnemonic(), Mnemonic::Ud2 | Mnemonic::Hlt | Mnemonic::Int3)
}

/// Where a direct jump goes. A call is no jump.
pub fn jump_target(instruction: &Instruction) -> Option<u64> {
    matches!(instruction.flow_control(), FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch)
        .then(|| instruction.near_branch_target())
}

/// The code of one function, by address.
pub struct Graph {
    entry: u64,
    pub instructions: BTreeMap<u64, Instruction>,
    /// The calls that never return.
    noreturn_calls: BTreeSet<u64>,
}

/// A loop that has no other inside it.
pub struct InnerLoop {
    /// Where each iteration starts.
    pub header: u64,
    /// By address. They need not be next to each other.
    pub instructions: Vec<Instruction>,
    /// Where the loop round it starts, if there is one.
    pub outer: Option<u64>,
}

impl Graph {
    /// Follows the code from a function's entry, up to where others start.
    pub fn of(linked: &Linked, function: &Function) -> Result<Self> {
        let starting = |address: u64| linked.function_at(address).filter(|found| found.address == address);
        // gcc moves a function's rare paths into another, named `NAME.cold`.
        let is_another = |address: u64| match linked.function_at(address) {
            Some(found) if found.address == function.address || found.symbol.contains(".cold") => false,
            _ if function.size > 0 => {
                !(function.address..function.address.saturating_add(function.size)).contains(&address)
            }
            _ => starting(address).is_some_and(|found| found.kind != FunctionKind::Label),
        };
        let mut graph =
            Self { entry: function.address, instructions: BTreeMap::new(), noreturn_calls: BTreeSet::new() };
        // In an object every function has a symbol, so the next one ends this one.
        let is_bounded = function.size > 0 || linked.bias.is_none() && function.kind != FunctionKind::Label;
        let (mut pending, mut has_table) = (vec![function.address], false);
        while let Some(address) = pending.pop() {
            let is_new = !graph.instructions.contains_key(&address) && !is_another(address);
            let Some(instruction) = linked.instruction_at(address).filter(|found| is_new && !found.is_invalid()) else {
                continue;
            };
            ensure!(
                graph.instructions.len() < LONGEST_FUNCTION,
                "`{}` has more than the limit of {LONGEST_FUNCTION} instructions",
                function.name()
            );
            graph.instructions.insert(address, instruction);
            if (instruction.is_call_near() || instruction.is_call_near_indirect())
                && never_returns(linked, &instruction)
            {
                graph.noreturn_calls.insert(address);
            }
            pending.extend(graph.successors(&instruction));
            // The cases of a jump table are reached from nowhere else, so all of the function is then read.
            if !has_table && is_bounded && instruction.flow_control() == FlowControl::IndirectBranch {
                has_table = true;
                pending.extend(graph.instructions.values().map(Instruction::next_ip));
            }
            pending.extend(has_table.then(|| instruction.next_ip()));
        }
        Ok(graph)
    }

    fn successors(&self, instruction: &Instruction) -> impl Iterator<Item = u64> + use<> {
        let goes_on = falls_through(instruction) && !self.noreturn_calls.contains(&instruction.ip());
        goes_on.then(|| instruction.next_ip()).into_iter().chain(jump_target(instruction))
    }

    /// The sets of `members` within which each instruction can reach every other.
    fn cycles(&self, members: &[u64]) -> Vec<Vec<u64>> {
        let mut graph = DiGraph::<u64, ()>::new();
        members.iter().for_each(|&address| _ = graph.add_node(address));
        for (position, address) in members.iter().enumerate() {
            for next in
                self.successors(&self.instructions[address]).filter_map(|next| members.binary_search(&next).ok())
            {
                graph.add_edge(NodeIndex::new(position), NodeIndex::new(next), ());
            }
        }
        let sorted =
            |nodes: Vec<NodeIndex>| Vec::from_iter(nodes.iter().map(|&node| graph[node]).collect::<BTreeSet<u64>>());
        kosaraju_scc(&graph).into_iter().filter(|nodes| nodes.len() > 1).map(sorted).collect()
    }

    /// The registers that were last given the address of data in the image, going by the order of the code.
    pub fn tables(&self, linked: &Linked, inner: &InnerLoop) -> Vec<(Register, u64)> {
        const LOOKED_AT: u64 = 256;
        let before = self.instructions.range(..inner.instructions[0].ip()).rev().take(LOOKED_AT as usize);
        let mut last: BTreeMap<Register, &Instruction> = BTreeMap::new();
        for instruction in inner.instructions.iter().chain(before.map(|(_, instruction)| instruction)) {
            if !matches!(instruction.mnemonic(), Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Push | Mnemonic::Pop) {
                last.entry(instruction.op0_register().full_register()).or_insert(instruction);
            }
        }
        let table = |(register, lea): (Register, &Instruction)| {
            let address = Some(lea.ip_rel_memory_address())
                .filter(|_| lea.mnemonic() == Mnemonic::Lea && lea.is_ip_rel_memory_operand())?;
            let has_data = linked.bytes(&(address..address.saturating_add(LOOKED_AT))).iter().any(|&byte| byte != 0);
            (has_data && lea.ip() < inner.instructions[0].ip()).then_some((register, address))
        };
        last.into_iter().filter_map(table).collect()
    }

    /// A cycle is innermost if none is left in it once its way in is taken out.
    pub fn innermost_loops(&self) -> Vec<InnerLoop> {
        let mut sources: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
        for (&address, instruction) in &self.instructions {
            self.successors(instruction).for_each(|next| sources.entry(next).or_default().push(address));
        }
        let outermost = self.cycles(&Vec::from_iter(self.instructions.keys().copied()));
        let (mut found, mut pending) = (Vec::new(), Vec::from_iter(outermost.into_iter().map(|cycle| (cycle, None))));
        while let Some((cycle, outer)) = pending.pop() {
            let is_way_in = |address: &u64| {
                *address == self.entry || sources[address].iter().any(|source| cycle.binary_search(source).is_err())
            };
            let without = |header: u64| Vec::from_iter(cycle.iter().copied().filter(|&address| address != header));
            let way_in = cycle.iter().copied().find(is_way_in).unwrap_or(cycle[0]);
            let inner = self.cycles(&without(way_in));
            if inner.is_empty() {
                // A loop that is entered in its middle is still known by its top.
                let header = if self.cycles(&without(cycle[0])).is_empty() { cycle[0] } else { way_in };
                found.push(InnerLoop {
                    header,
                    outer,
                    instructions: cycle.iter().map(|address| self.instructions[address]).collect(),
                });
            }
            pending.extend(inner.into_iter().map(|cycle| (cycle, Some(way_in))));
        }
        sort_by_key(&mut found, |inner| inner.header);
        found
    }
}

/// Whether a call is to one of the usual ways of giving up. What follows it is then other code.
fn never_returns(linked: &Linked, call: &Instruction) -> bool {
    let target = linked.callee(call);
    let name = linked.external_at(target).or(linked.function_at(target).map(|found| found.split_version().0));
    name.is_some_and(|name| {
        ["abort", "exit", "_exit", "__cxa_throw", "_Unwind_Resume"].contains(&name)
            || [
                "panicking",
                "chk_fail",
                "assert_fail",
                "index_fail",
                "len_fail",
                "order_fail",
                "unwrap_failed",
                "__throw_",
            ]
            .iter()
            .any(|part| name.contains(part))
    })
}
