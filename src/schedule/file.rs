//! The text of a new model's file.

use anyhow::Result;

use super::Plan;
use super::machine::{Machine, resource_name};
use super::occupancy::Resource;
use super::opcode::{Idiom, Variant, Write};
use super::overrides::{COMPLEX_LEA, Read, Schedule};
use super::syntax::{banner, comment, heading, identifier, opcode_set, statement};
use super::timing::LatencyOrigin;
use crate::catalog::Form;
use crate::llvm::tree::NO_READ;
use crate::model::Costs;
use crate::record::{Conditions, Domain};
use crate::sorted::{SortedMap, SortedSet};
use crate::text::{joined, one_line};

const LICENCE: &str = "//
// Part of the LLVM Project, under the Apache License v2.0 with LLVM Exceptions.
// See https://llvm.org/LICENSE.txt for license information.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
";
const RULE: &str = "//===----------------------------------------------------------------------===//\n";

fn latency_note(origin: LatencyOrigin) -> &'static str {
    match origin {
        LatencyOrigin::Measured => "",
        LatencyOrigin::Bound => " Latency not measured: estimated from a bound.",
        LatencyOrigin::NoChain => " Latency not measured: no chain runs through it, so it is assumed.",
    }
}

/// Without `has_ports`, the form has those of `source`.
fn ports_note(form: Form, has_ports: bool, source: &str, costs: &Costs) -> String {
    let origin = match costs.forms[&form].issue {
        _ if !has_ports => format!("from {source}"),
        _ if form.is_branch() => "from a fused compare and branch".into(),
        None => "only its throughput is, so one micro-op is assumed".into(),
        Some(_) => return String::new(),
    };
    format!(" Ports not measured: {origin}.")
}

/// Writes the classes, and keeps what they refer to.
struct Writer<'a> {
    plan: &'a Plan<'a>,
    prefix: &'a str,
    resources: SortedSet<Resource>,
    reads: SortedSet<Read>,
    /// The latencies of results after the first.
    further: SortedSet<u32>,
    zeroing: SortedSet<[usize; 2]>,
    /// The writes after which a bypass delay can follow.
    producers: SortedMap<Domain, Vec<String>>,
}

impl<'a> Writer<'a> {
    /// As both of the file's classes for writes take them.
    fn figures(&mut self, name: &str, write: &'a Write) -> String {
        let usage = write.occupancy.written_usage();
        self.resources.extend(usage.keys().cloned());
        write.domain.into_iter().for_each(|domain| self.producers.entry(domain).or_default().push(name.into()));
        let resources =
            joined(usage.keys().map(|resource| format!("{}{}", self.prefix, resource_name(resource))), ", ");
        format!("[{resources}], {}, [{}], {}", write.latency, joined(usage.values(), ","), write.occupancy.slots)
    }

    fn read_name(&self, read: Read) -> String {
        match read {
            Read::Advance(0) => NO_READ.into(),
            Read::Advance(cycles @ 1..) => format!("{}ReadAfter{cycles}", self.prefix),
            Read::Advance(cycles) => format!("{}ReadBefore{}", self.prefix, -cycles),
            Read::Bypass(domain) => format!("{}Read{}Bypass", self.prefix, identifier(&domain.to_string())),
        }
    }

    fn own_write(&mut self, name: &str, write: &'a Write) -> String {
        let figures = self.figures(name, write);
        statement(&format!("def {name} : {}WriteRes<{figures}>;", self.prefix))
    }

    fn variant(&mut self, name: &str, variant: &'a Variant, otherwise: &str) -> String {
        let (definition, predicate, chosen) = match variant {
            Variant::Zeroing(operands @ [a, b]) => {
                self.zeroing.insert(*operands);
                (String::new(), format!("{}SameRegister{a}{b}", self.prefix), format!("{}WriteZeroIdiom", self.prefix))
            }
            Variant::ComplexLea(write) => {
                let own = format!("{name}Complex");
                let note = comment("With three parts. Ports not measured: the plain form's, fitted to any known rate.");
                (note + &self.own_write(&own, write), format!("MCSchedPredicate<{COMPLEX_LEA}>"), own)
            }
        };
        format!(
            "{definition}def {name} : SchedWriteVariant<[\n  SchedVar<{predicate}, [{chosen}]>,\n  \
             SchedVar<NoSchedPred, [{otherwise}]>\n]>;\n"
        )
    }

    /// `named` has the writes that this class has defined so far.
    fn group(
        &mut self,
        class: &str,
        schedule: &'a Schedule,
        members: &[(&str, Form)],
        named: &mut Vec<(Option<&'a Variant>, &'a Write, String)>,
    ) -> String {
        let form = members.iter().map(|(_, form)| *form).min().expect("a group has a member");
        let others = if members.len() > 1 { format!(", and {} more", members.len() - 1) } else { String::new() };
        let latency = schedule.origin.map_or(" Latency not measured: from the class.", latency_note);
        let ports = ports_note(form, schedule.has_ports, "the class", self.plan.costs);
        let mut text = comment(&format!("{form}{others}.{latency}{ports}"));

        let mut write = String::new();
        for variant in [None].into_iter().chain(schedule.variant.as_ref().map(Some)) {
            let known = named.iter().find(|(its, own, _)| (*its, *own) == (variant, &schedule.write));
            write = known.map(|(.., name)| name.clone()).unwrap_or_else(|| {
                let name = format!("{}{class}_{}", self.prefix, named.len());
                text += &match variant {
                    Some(variant) => self.variant(&name, variant, &write),
                    None => self.own_write(&name, &schedule.write),
                };
                named.push((variant, &schedule.write, name.clone()));
                name
            });
        }
        self.further.extend(schedule.further.iter().copied());
        self.reads.extend(schedule.reads.iter().copied());
        let further = schedule.further.iter().map(|cycles| format!("{}WriteResult{cycles}", self.prefix));
        let operands =
            [write].into_iter().chain(further).chain(schedule.reads.iter().map(|read| self.read_name(*read)));
        let opcodes = opcode_set(&Vec::from_iter(members.iter().map(|(opcode, _)| *opcode)));
        text + &statement(&format!("def : InstRW<[{}], {opcodes}>;", joined(operands, ", ")))
    }

    fn class(&mut self, name: &'a str) -> String {
        let Plan { old, classes, overrides, .. } = self.plan;
        let class = &classes.writes[name];
        let Some(write) = &class.write else {
            return format!(
                "// Not measured, and {} does not support it.\ndef : WriteRes<{name}, []> {{ let Unsupported = 1; }}\n\n",
                old.name
            );
        };
        let mut text = comment(&match class.typical {
            None => format!("Not measured: from {}.", old.name),
            Some(form) => {
                let borrowed = format!(" Latency not measured: from {}.", old.name);
                let latency = class.origin.map_or(borrowed, |origin| latency_note(origin).into());
                let ports = ports_note(form, class.has_ports, &old.name, self.plan.costs);
                format!("As {form}.{latency}{ports}")
            }
        });
        let figures = self.figures(name, write);
        text += &statement(&format!("def : {}ClassRes<{name}, {figures}>;", self.prefix));
        let mut named = vec![(None, write, name.to_owned())];
        for (schedule, members) in overrides.get(name).into_iter().flatten() {
            text += &self.group(name, schedule, members, &mut named);
        }
        text + "\n"
    }

    fn building_blocks(&self) -> String {
        let (Plan { old, classes, .. }, prefix) = (self.plan, self.prefix);
        let mut text = heading("Reads, and writes that many opcodes share");
        for read in &old.declarations.reads {
            text += &match classes.reads.get(read.as_str()) {
                Some(cycles) => format!("def : ReadAdvance<{read}, {cycles}>;\n"),
                None => format!("def : ReadAdvance<{read}, 0>; // Not measured.\n"),
            };
        }
        text += "\n// An input that is needed so many cycles after the others, or before them.\n";
        for &read in &self.reads {
            if let Read::Advance(cycles) = read
                && cycles != 0
            {
                text += &format!("def {} : SchedReadAdvance<{cycles}>;\n", self.read_name(read));
            }
        }
        text += "\n// A further result, with a latency of its own.\n";
        for cycles in &self.further {
            text += &format!("def {prefix}WriteResult{cycles} : {prefix}WriteRes<[], {cycles}, [], 0>;\n");
        }
        if !self.zeroing.is_empty() {
            text += "\n// A zero idiom is measured to wait for nothing, and assumed to need no port.\n";
            text += &format!("def {prefix}WriteZeroIdiom : {prefix}WriteRes<[], 0, [], 1>;\n");
        }
        for [a, b] in &self.zeroing {
            text += &format!("def {prefix}SameRegister{a}{b} : MCSchedPredicate<CheckSameRegOperand<{a}, {b}>>;\n");
        }
        text
    }

    fn consumers(&self) -> impl Iterator<Item = (Domain, String)> {
        self.reads.iter().filter_map(|&read| {
            if let Read::Bypass(domain) = read { Some((domain, self.read_name(read))) } else { None }
        })
    }

    fn bypass(&self) -> String {
        let delays = &self.plan.delays;
        let mut text = String::new();
        for &producer in self.producers.keys().filter(|producer| delays.carried(**producer) > 0) {
            let cycles = delays.carried(producer);
            text += &comment(&format!(
                "A result of the {producer} domain reaches the others {cycles} later than its own. Its writes have the \
                 longer latency, and its own consumers take the difference off."
            ));
        }
        for (consumer, read) in self.consumers() {
            let (cycles, domains) = delays.advance(consumer).unwrap_or_default();
            let writes = joined(domains.iter().filter_map(|domain| self.producers.get(domain)).flatten(), ", ");
            // An empty list would mean every write.
            let cycles = if writes.is_empty() { 0 } else { cycles };
            text +=
                &comment(&format!("An input of the {consumer} domain, after a write of {}.", joined(domains, " or ")));
            text += &statement(&format!("def : ReadAdvance<{read}, {cycles}, [{writes}]>;"));
        }
        if text.is_empty() { text } else { heading("Bypass delays") + &text }
    }

    fn idioms(&self) -> String {
        let mut idioms = SortedMap::<Idiom, Vec<&str>>::new();
        for (opcode, measured) in &self.plan.measured {
            measured.figures.idiom.into_iter().for_each(|idiom| idioms.entry(idiom).or_default().push(opcode));
        }
        let mut text = String::new();
        for (function, is_zero) in [("IsZeroIdiomFunction", true), ("IsDepBreakingFunction", false)] {
            let class = |(Idiom { operands: [a, b], .. }, opcodes): (&Idiom, &Vec<&str>)| {
                statement(&format!("  DepBreakingClass<[{}], CheckSameRegOperand<{a}, {b}>>,", opcodes.join(", ")))
            };
            let classes: String = idioms.iter().filter(|(idiom, _)| idiom.is_zero == is_zero).map(class).collect();
            if !classes.is_empty() {
                text += &format!("def : {function}<[\n{}\n]>;\n", classes.trim_end_matches([',', '\n']));
            }
        }
        if text.is_empty() {
            text
        } else {
            heading("Opcodes that do not wait for sources that are one register") + &text
        }
    }
}

fn introduction(file: &str, cpu: &str, Conditions { cpu: measured, release, .. }: &Conditions) -> String {
    let paragraphs = [
        format!(
            "This file defines the machine model for {cpu}. `opcycles model` wrote it from what opcycles {release} \
             timed on {}.",
            one_line(&measured.to_string())
        ),
        "A figure is measured unless its comment says otherwise. A class has the figures of most of its measured \
         opcodes, and those that differ follow it. An opcode that was not measured has its class's figures."
            .into(),
        "Between register files, timing gives only round trips, so each way has its share by a convention. Where the \
         time depends on the operands, as a divide's does, the figures are those of fast ones. Micro-ops are counted \
         as the renamer counts them."
            .into(),
    ];
    let text = joined(paragraphs.iter().map(|paragraph| comment(paragraph)), "//\n");
    format!("{}{LICENCE}{RULE}//\n{text}//\n{RULE}\n", banner(file, "X86 Scheduling"))
}

pub fn text(plan: &Plan, cpu: &str, prefix: &str, file: &str) -> Result<String> {
    let Plan { old, costs, .. } = plan;
    let (resources, reads, further, zeroing, producers) = Default::default();
    let mut writer = Writer { plan, prefix, resources, reads, further, zeroing, producers };
    let classes: String = old.declarations.writes.iter().map(|name| writer.class(name)).collect();
    let machine = Machine { prefix, core: &costs.core, old };

    let mut text = introduction(file, cpu, &costs.conditions) + &machine.fields() + "\n";
    let figures = "list<ProcResourceKind> Ports, int Lat, list<int> Res, int UOps";
    let body = format!("  let Latency = Lat;\n  let {} = Res;\n  let NumMicroOps = UOps;\n}}\n", old.cycles_field);
    text += "// The figures of a scheduling class, and those of a write for some opcodes.\n";
    text += &statement(&format!("class {prefix}ClassRes<SchedWrite RW, {figures}>"));
    text += &format!("    : WriteRes<RW, Ports> {{\n{body}");
    text += &statement(&format!("class {prefix}WriteRes<{figures}>"));
    text += &format!("    : SchedWriteRes<Ports> {{\n{body}\n");
    text.extend(writer.consumers().map(|(_, read)| format!("def {read} : SchedRead; // See \"Bypass delays\".\n\n")));
    text += &format!("let SchedModel = {prefix}Model in {{\n");
    text += &machine.resources(&writer.resources)?;
    text += &writer.building_blocks();
    text += &(heading("Scheduling classes, each with the opcodes that differ from it") + &classes);
    if !old.declarations.classless.is_empty() {
        text += &format!(
            "// Not measured: these have no class.\ndef {prefix}WriteClassless : {prefix}WriteRes<[], 1, [], 1>;\n"
        );
        let opcodes = old.declarations.classless.join(", ");
        text += &statement(&format!("def : InstRW<[{prefix}WriteClassless], (instrs {opcodes})>;"));
    }
    Ok(text + &writer.bypass() + &writer.idioms() + "\n} // SchedModel\n")
}
