//! The head of a new model's file: the machine's fields, its resources, and its buffers.

use anyhow::{Result, ensure};

use super::occupancy::{Limiter, Resource};
use super::syntax::{comment, heading, identifier, statement};
use super::timing::whole;
use crate::llvm::tree::SchedModel;
use crate::model::{CoreCosts, PortsKey};
use crate::record::{Fact, PortName};
use crate::sorted::{SortedMap, SortedSet};
use crate::text::joined;

/// LLVM gives each resource and each group a bit of one word.
const MOST_RESOURCES: usize = 63;
const FIELDS: [(&str, Option<Fact>); 7] = [
    ("IssueWidth", Some(Fact::RenameWidth)),
    ("MicroOpBufferSize", Some(Fact::ReorderBuffer)),
    ("LoadLatency", Some(Fact::L1dLatency)),
    ("MispredictPenalty", Some(Fact::MispredictPenalty)),
    ("LoopMicroOpBufferSize", None),
    ("HighLatency", None),
    ("PostRAScheduler", None),
];
/// Each buffer, the first letters of the ports behind it, and its class in TableGen if it is a queue.
const BUFFERS: [(Fact, &str, Option<&str>); 4] = [
    (Fact::Scheduler, "ip", None),
    (Fact::VectorScheduler, "v", None),
    (Fact::LoadQueue, "l", Some("LoadQueue")),
    (Fact::StoreQueue, "s", Some("StoreQueue")),
];
/// A write to a part of a register that is not listed merges into the whole, as one of 8 or 16 bits does.
const REGISTER_FILES: [(Fact, &str, &str); 2] =
    [(Fact::IntegerRegisters, "Integer", "[GR64]"), (Fact::VectorRegisters, "Vector", "[VR128X, VR256X, VR512]")];

/// Without the model's prefix: `PortI0`, `PortI012`, `Div` or `IntToVec`.
pub fn resource_name(resource: &Resource) -> String {
    let ports = match resource {
        Resource::Ports(PortsKey(ports)) => ports,
        Resource::Limiter(limiter) => return limiter.to_string(),
    };
    let parts = Vec::from_iter(ports.iter().map(PortName::parts));
    let separator = if parts.iter().any(|(_, number)| number.len() > 1) { "_" } else { "" };
    let run = |run: &[(&str, &str)]| {
        identifier(run[0].0) + &joined(run.iter().map(|(_, number)| format!("{separator}{number}")), "")
    };
    let kind = if parts.iter().all(|(_, number)| number.is_empty()) { "" } else { "Port" };
    kind.to_owned() + &joined(parts.chunk_by(|a, b| a.0 == b.0).map(run), "")
}

fn purpose(limiter: Limiter) -> &'static str {
    match limiter {
        Limiter::Microcode => "The microcode sequencer.",
        Limiter::IntToVec => "Out of the general registers.",
        Limiter::VecToInt => "Into the general registers.",
        Limiter::IntOther => "Other integer opcodes.",
        Limiter::VecOther => "Other vector opcodes.",
        Limiter::Rate(_) => "Opcodes of that many a cycle.",
        Limiter::Unmeasured => "Gives the old model's throughput.",
    }
}

pub struct Machine<'a> {
    pub prefix: &'a str,
    pub core: &'a CoreCosts,
    pub old: &'a SchedModel,
}

impl Machine<'_> {
    fn fact(&self, fact: Fact) -> Option<u32> {
        self.core.fact(fact).map(whole)
    }

    pub fn fields(&self) -> String {
        let field = |&(name, fact): &(&str, Option<Fact>)| {
            let measured = fact.and_then(|fact| Some((self.fact(fact)?, fact.to_string())));
            let borrowed = || Some((*self.old.fields.get(name)?, format!("Not measured: from {}.", self.old.name)));
            measured.or_else(borrowed).map(|(value, origin)| format!("  let {name} = {value}; // {origin}\n"))
        };
        let fields: String = FIELDS.iter().filter_map(field).collect();
        format!("def {}Model : SchedMachineModel {{\n{fields}  let CompleteModel = 1;\n}}\n", self.prefix)
    }

    pub fn resources(&self, used: &SortedSet<Resource>) -> Result<String> {
        let prefix = self.prefix;
        let (mut sets, mut limiters) = (SortedMap::<Vec<PortName>, Option<(Fact, u32)>>::new(), Vec::new());
        for resource in used {
            match resource {
                Resource::Ports(PortsKey(ports)) => _ = sets.insert(ports.clone(), None),
                Resource::Limiter(limiter) => limiters.push(*limiter),
            }
        }
        let ports = SortedSet::from_iter(sets.keys().flatten().cloned());
        sets.extend(ports.iter().map(|port| (vec![port.clone()], None)));
        let name = |ports: &[PortName]| format!("{prefix}{}", resource_name(&Resource::Ports(PortsKey(ports.into()))));
        let mut queues = String::new();
        for (fact, letters, queue) in BUFFERS {
            let behind = Vec::from_iter(ports.iter().filter(|port| letters.contains(port.parts().0)).cloned());
            let Some(size) = self.fact(fact).filter(|_| !behind.is_empty()) else { continue };
            queues.extend(queue.map(|queue| format!("def {prefix}{queue} : {queue}<{}>;\n", name(&behind))));
            sets.insert(behind, Some((fact, size)));
        }
        let count = sets.len() + limiters.len() + 1;
        ensure!(
            count <= MOST_RESOURCES,
            "the ports need {count} resources and groups, and LLVM allows {MOST_RESOURCES}; no core has so many, so \
             measure them again on a quiet core, with `opcycles sweep --mode all`"
        );

        let members = |ports: &[PortName]| joined(ports.chunks(1).map(name), ", ");
        let definition = |(ports, buffer): (&Vec<PortName>, &Option<(Fact, u32)>)| {
            let class =
                if ports.len() > 1 { format!("ProcResGroup<[{}]>", members(ports)) } else { "ProcResource<1>".into() };
            let (ending, body) = match buffer {
                Some((fact, size)) => (" {", format!("  let BufferSize = {size}; // {fact}\n}}\n")),
                None => (";", String::new()),
            };
            statement(&format!("def {} : {class}{ending}", name(ports))) + &body
        };
        let (single, groups): (Vec<_>, Vec<_>) = sets.iter().partition(|(ports, _)| ports.len() == 1);
        let mut text = heading("Resources");
        text += &comment(
            "Ports are found by timing, so their numbers are not the vendor's. I is integer, V vector, P both, \
             L load and S store.",
        );
        text.extend(single.into_iter().map(definition).chain(["\n".into()]).chain(groups.into_iter().map(definition)));
        text += "\n// Groups that overlap need one that holds them all.\n";
        text += &statement(&format!("def {prefix}PortAny : ProcResGroup<[{}]>;", members(&Vec::from_iter(ports))));
        if !limiters.is_empty() {
            text += "\n";
            text += &comment(
                "These hold back opcodes that are slower than their ports allow. Each opcode's rate is measured, but \
                 not which opcodes share the cause: those of one kind are assumed to.",
            );
        }
        for limiter in limiters {
            text += &format!("def {prefix}{limiter} : ProcResource<{}>; // {}\n", limiter.units(), purpose(limiter));
        }
        text += "\n";
        text += &queues;
        for (fact, file, classes) in REGISTER_FILES {
            let file = |size| format!("// {fact}\ndef {prefix}{file}PRF : RegisterFile<{size}, {classes}>;\n");
            text.extend(self.fact(fact).map(file));
        }
        Ok(text)
    }
}
