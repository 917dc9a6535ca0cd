//! One CPU's model as its sources define it: which writes each opcode has, and what they cost.

use anyhow::{Context, Result};
use regex::RegexSet;

use super::operands::McOperands;
use super::tablegen::{Definition, Definitions, Site};
use super::target::Declarations;
use crate::llvm::model::ResourceUnit;
use crate::sorted::{SortedMap, SortedSet};

/// LLVM 18 renamed the first to the second.
const CYCLES_FIELDS: [&str; 2] = ["ResourceCycles", "ReleaseAtCycles"];
/// Aliases, sequences and variants nest a few deep. More than this is a circle.
const DEEPEST: usize = 16;
/// llvm-mca gives each resource a bit of one word, and the first is not used.
const MOST_RESOURCES: usize = 63;

/// The figures of a `WriteRes` or a `SchedWriteRes`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    pub latency: u32,
    pub micro_ops: u32,
    /// Each resource, and for how many cycles.
    pub usage: Vec<(String, u32)>,
}

#[derive(Clone, Debug)]
pub struct Write {
    pub cost: Cost,
    pub site: Site,
    /// False if the model says that its CPU has no such instruction.
    pub is_supported: bool,
}

#[derive(Clone, Debug)]
struct Resource {
    units: SortedSet<ResourceUnit>,
    parent: Option<String>,
    is_group: bool,
    site: Site,
}

/// By how many cycles an input may be late.
#[derive(Clone, Debug)]
pub struct Advance {
    pub cycles: i32,
    pub site: Site,
    /// Whether it is the model's figure for a read that the target declares.
    pub is_shared: bool,
}

/// How one opcode is scheduled.
#[derive(Clone, Debug)]
pub struct Scheduling {
    /// For each result, the writes that follow one another to make it.
    pub results: Vec<Vec<String>>,
    pub reads: Vec<String>,
    /// The writes as its override or its class names them.
    pub listed_writes: Vec<String>,
    /// Whether one of those depends on its operands, as that of a zero idiom does.
    pub has_variants: bool,
    /// The `InstRW` that names it.
    pub overridden_at: Option<Site>,
    /// The writes of the opcode's own class, whatever the model makes of them. The same of its reads.
    pub class_writes: Vec<String>,
    pub class_reads: Vec<String>,
    pub operands: McOperands,
}

impl Scheduling {
    pub fn writes(&self) -> impl Iterator<Item = &String> {
        self.results.iter().flatten()
    }
}

/// An opcode's figures, as llvm-mca would give them.
#[derive(Clone, Debug, PartialEq)]
pub struct Totals {
    pub cost: Cost,
    pub throughput: f64,
}

#[derive(Clone, Debug)]
pub struct SchedModel {
    /// Such as `Znver4Model`.
    pub name: String,
    /// Its fields that are numbers, such as `IssueWidth`.
    pub fields: SortedMap<String, u32>,
    /// Where the CPU that was asked for is given this model.
    pub processor_site: Site,
    pub declarations: Declarations,
    /// Where the model itself is defined.
    pub site: Site,
    /// Every CPU that has this model.
    pub cpus: Vec<String>,
    pub writes: SortedMap<String, Write>,
    /// By read. One that holds only for some writes is left out.
    pub advances: SortedMap<String, Advance>,
    pub opcodes: SortedMap<String, Scheduling>,
    pub cycles_field: &'static str,
    resources: SortedMap<String, Resource>,
    issue_width: u32,
}

struct ModelReader<'a> {
    definitions: &'a Definitions,
    model: &'a str,
}

impl<'a> ModelReader<'a> {
    /// The model's own records of a class.
    fn own(&self, class: &'a str) -> impl Iterator<Item = (&'a String, &'a Definition)> + use<'a> {
        let model = self.model;
        self.definitions.iter().filter(move |(_, each)| each.is(class) && each.field("SchedModel") == Some(model))
    }

    fn writes(&self) -> SortedMap<String, Write> {
        let write = |(name, definition): (&String, &Definition)| {
            let cycles = CYCLES_FIELDS.iter().flat_map(|field| definition.list(field));
            let cycles = cycles.map(|cycles| cycles.parse().unwrap_or(0)).chain(std::iter::repeat(1));
            let cost = Cost {
                latency: definition.number("Latency")?,
                micro_ops: definition.number("NumMicroOps")?,
                usage: definition.list("ProcResources").into_iter().zip(cycles).collect(),
            };
            let (site, is_supported) = (definition.site.clone(), definition.number("Unsupported") != Some(1));
            Some((definition.field("WriteType").unwrap_or(name).into(), Write { cost, site, is_supported }))
        };
        self.own("ProcWriteResources").filter_map(write).collect()
    }

    fn advances(&self) -> SortedMap<String, Advance> {
        let advance = |(name, definition): (&String, &Definition)| {
            let (read, site) = (definition.field("ReadType"), definition.site.clone());
            let cycles =
                definition.field("Cycles")?.parse().ok().filter(|_| definition.list("ValidWrites").is_empty())?;
            Some((read.unwrap_or(name).into(), Advance { cycles, site, is_shared: read.is_some() }))
        };
        self.own("ProcReadAdvance").filter_map(advance).collect()
    }

    fn resources(&self) -> SortedMap<String, Resource> {
        let units_of = |name: &String| match self.definitions.get(name).and_then(|unit| unit.number("NumUnits")) {
            Some(count @ 2..) => (0..count).map(|number| ResourceUnit(format!("{name}.{number}"))).collect(),
            _ => vec![ResourceUnit(name.clone())],
        };
        let resource = |(name, definition): (&String, &Definition)| {
            let members = if definition.is("ProcResGroup") { definition.list("Resources") } else { vec![name.clone()] };
            let units = members.iter().flat_map(units_of).collect();
            let (parent, site) = (definition.field("Super").map(String::from), definition.site.clone());
            (name.clone(), Resource { units, parent, is_group: definition.is("ProcResGroup"), site })
        };
        self.own("ProcResourceKind").map(resource).collect()
    }

    /// The writes with a cost that `name` comes to. A variant stands for its default, which is the last.
    fn expand(&self, name: &str, aliases: &SortedMap<&str, &str>, depth: usize) -> Vec<String> {
        let parts = match (aliases.get(name), self.definitions.get(name)) {
            _ if depth == DEEPEST => return Vec::new(),
            (Some(alias), _) => vec![(*alias).into()],
            (_, Some(sequence)) if sequence.is("WriteSequence") => {
                vec![sequence.list("Writes"); sequence.number("Repeat").unwrap_or(1) as usize].concat()
            }
            (_, Some(variant)) if variant.is("SchedVariant") => {
                let default = variant.list("Variants").pop().and_then(|name| self.definitions.get(&name));
                default.map(|default| default.list("Selected")).unwrap_or_default()
            }
            _ => return vec![name.into()],
        };
        parts.iter().flat_map(|part| self.expand(part, aliases, depth + 1)).collect()
    }

    /// The `InstRW` of each opcode that has one. A pattern need only match the start of a name.
    fn overrides(&self, opcodes: &[&'a String]) -> Result<SortedMap<&'a str, &'a Definition>> {
        let (mut found, mut patterns) = (SortedMap::new(), Vec::new());
        for (_, definition) in self.own("InstRW") {
            let operands = definition.field("Instrs").unwrap_or_default();
            if operands.starts_with("(instregex") {
                patterns.extend(
                    operands.split('"').skip(1).step_by(2).map(|pattern| (format!("^(?:{pattern})"), definition)),
                );
            } else {
                found.extend(operands.split(['(', ')', ',', ' ']).map(|name| (name, definition)));
            }
        }
        let set = RegexSet::new(patterns.iter().map(|(pattern, _)| pattern)).context("cannot read an `instregex`")?;
        let matching = |opcode: &&'a String| Some((opcode.as_str(), patterns[set.matches(opcode).iter().next()?].1));
        found.extend(opcodes.iter().filter_map(matching));
        Ok(found)
    }

    fn opcodes(&self) -> Result<SortedMap<String, Scheduling>> {
        let alias = |(_, alias): (_, &'a Definition)| alias.field("MatchRW").zip(alias.field("AliasRW"));
        let aliases: SortedMap<&str, &str> = self.own("SchedAlias").filter_map(alias).collect();
        let instructions = || self.definitions.iter().filter(|(_, definition)| definition.is("Instruction"));
        let overrides = self.overrides(&instructions().map(|(name, _)| name).collect::<Vec<_>>())?;
        let is_read = |name: &String| self.definitions.get(name).is_some_and(|definition| definition.is("SchedRead"));
        let scheduling = |(name, instruction): (&String, &Definition)| {
            let overriding = overrides.get(name.as_str());
            let operands = overriding.map_or_else(|| instruction.list("SchedRW"), |own| own.list("OperandReadWrites"));
            let (reads, writes): (Vec<String>, Vec<String>) = operands.into_iter().partition(is_read);
            let results = writes.iter().map(|write| self.expand(write, &aliases, 0)).collect();
            let (class_reads, class_writes) = instruction.list("SchedRW").into_iter().partition(is_read);
            let overridden_at = overriding.map(|own| own.site.clone());
            let operands = McOperands::of(instruction, self.definitions);
            let is_variant = |write: &String| {
                let name = aliases.get(write.as_str()).copied().unwrap_or(write);
                self.definitions.get(name).is_some_and(|definition| definition.is("SchedVariant"))
            };
            let (has_variants, listed_writes) = (writes.iter().any(is_variant), writes);
            (
                name.clone(),
                Scheduling {
                    results,
                    reads,
                    listed_writes,
                    has_variants,
                    overridden_at,
                    class_writes,
                    class_reads,
                    operands,
                },
            )
        };
        Ok(instructions().map(scheduling).collect())
    }
}

impl SchedModel {
    pub fn of(definitions: &Definitions, cpu: &str) -> Result<Self> {
        let processors = definitions.values().filter(|definition| definition.is("Processor"));
        let models: Vec<(&str, &str, &Site)> = processors
            .filter_map(|each| Some((each.field("Name")?.trim_matches('"'), each.field("SchedModel")?, &each.site)))
            .collect();
        let found = models.iter().find(|(name, ..)| *name == cpu);
        let (model, site, definition) = (found
            .and_then(|&(_, model, site)| Some((model, site, definitions.get(model)?))))
        .with_context(|| format!("the tree has no CPU named `{cpu}`; choose one of its own with --mcpu"))?;
        let reader = ModelReader { definitions, model };
        let is_used = |field: &&str| reader.own("ProcWriteResources").any(|(_, write)| write.field(field).is_some());
        Ok(Self {
            name: model.into(),
            fields: definition.numbers().collect(),
            processor_site: site.clone(),
            declarations: Declarations::of(definitions),
            site: definition.site.clone(),
            cpus: models.iter().filter(|(_, own, _)| *own == model).map(|(name, ..)| (*name).into()).collect(),
            writes: reader.writes(),
            advances: reader.advances(),
            opcodes: reader.opcodes()?,
            cycles_field: CYCLES_FIELDS.into_iter().find(is_used).unwrap_or(CYCLES_FIELDS[1]),
            resources: reader.resources(),
            issue_width: definition.number("IssueWidth").unwrap_or(1),
        })
    }

    pub fn unit_count(&self, resource: &str) -> usize {
        self.resources.get(resource).map_or(1, |resource| resource.units.len())
    }

    pub fn units_of(&self, resource: &str) -> Option<&SortedSet<ResourceUnit>> {
        self.resources.get(resource).map(|resource| &resource.units)
    }

    /// `None` unless each unit is a resource of its own, and LLVM would take the group: where two overlap, a third
    /// must hold both.
    pub fn add_group(&mut self, name: &str, units: &SortedSet<ResourceUnit>) -> Option<()> {
        let groups = || self.resources.values().filter(|resource| resource.is_group).map(|group| &group.units);
        let is_covered = |other: &SortedSet<ResourceUnit>| {
            let mut covers = groups().chain([units]);
            other.is_disjoint(units) || covers.any(|cover| other.is_subset(cover) && units.is_subset(cover))
        };
        let is_possible = self.resources.len() < MOST_RESOURCES
            && units.iter().all(|unit| self.resources.contains_key(&unit.0))
            && groups().all(is_covered);
        let group = Resource { units: units.clone(), parent: None, is_group: true, site: self.site.clone() };
        is_possible.then(|| _ = self.resources.insert(name.into(), group))
    }

    /// The last resource or read advance above the first write. What is put below it can serve any write.
    pub fn end_of_resources(&self) -> &Site {
        let is_own = |site: &&Site| site.file == self.site.file;
        let first_write = self.writes.values().map(|write| &write.site).filter(is_own).min();
        let resources = self.resources.values().map(|resource| &resource.site);
        let sites = resources.chain(self.advances.values().map(|advance| &advance.site)).filter(is_own);
        sites.filter(|site| first_write.is_none_or(|first| *site < first)).max().unwrap_or(&self.site)
    }

    /// Models have several names for some sets of units. The one that most writes use is the plainest.
    pub fn resource_of(&self, units: &SortedSet<ResourceUnit>) -> Option<&String> {
        let uses = |name: &&String| {
            self.writes.values().flat_map(|write| &write.cost.usage).filter(|(used, _)| used == *name).count()
        };
        self.resources.iter().filter(|(_, resource)| resource.units == *units).map(|(name, _)| name).max_by_key(uses)
    }

    /// What the model's own names start with, such as `Zn3`.
    pub fn prefix(&self) -> &str {
        crate::text::common_start(&Vec::from_iter(self.resources.keys().map(String::as_str)))
    }

    /// Cycles on a resource count against every group that holds it, and against its parent.
    pub fn totals_of(&self, cost: Cost) -> Totals {
        let load = |(name, resource): (&String, &Resource)| {
            let is_within =
                |used: &Resource| used.units.is_subset(&resource.units) || used.parent.as_ref() == Some(name);
            let within = cost.usage.iter().filter(|(used, _)| self.resources.get(used).is_some_and(is_within));
            f64::from(within.map(|(_, cycles)| cycles).sum::<u32>()) / resource.units.len() as f64
        };
        let busiest = self.resources.iter().map(load).fold(0.0, f64::max);
        let throughput = if busiest > 0.0 { busiest } else { f64::from(cost.micro_ops) / f64::from(self.issue_width) };
        Totals { cost, throughput }
    }

    /// The opcode's cost and the latency of each of its results, with `cost_of` in place of each write's own cost.
    pub fn cost_if(&self, opcode: &str, cost_of: impl Fn(&str, &Cost) -> Cost) -> Option<(Cost, Vec<u32>)> {
        let (mut total, mut latencies) = (Cost { latency: 0, micro_ops: 0, usage: Vec::new() }, Vec::new());
        for result in &self.opcodes.get(opcode)?.results {
            let mut latency = 0;
            for write in result {
                let cost = cost_of(write, &self.writes.get(write)?.cost);
                latency += cost.latency;
                total.micro_ops += cost.micro_ops;
                total.usage.extend(cost.usage);
            }
            total.latency = total.latency.max(latency);
            latencies.push(latency);
        }
        Some((total, latencies))
    }

    pub fn totals(&self, opcode: &str) -> Option<Totals> {
        self.cost_if(opcode, |_, cost| cost.clone()).map(|(cost, _)| self.totals_of(cost))
    }

    /// Whether a `Pair` multiclass makes this write as the load form of another.
    pub fn is_folded(&self, write: &str) -> bool {
        let site = |name: &str| self.writes.get(name).map(|write| &write.site);
        write.strip_suffix("Ld").is_some_and(|plain| site(plain) == site(write))
    }
}
