//! What the target declares for every model: the writes and reads that each has to define.

use tiny_sort::stable::sort_by_key;

use super::tablegen::{Definition, Definitions};
use crate::sorted::{SortedMap, SortedSet};

/// It stands for an input that has no advance, and no model defines it.
pub const NO_READ: &str = "ReadDefault";

#[derive(Clone, Debug, Default)]
pub struct Declarations {
    /// In the order of their source.
    pub writes: Vec<String>,
    pub reads: Vec<String>,
    /// The load form of each write that has one.
    pub folded: SortedMap<String, String>,
    /// The writes that are made of others, one after another.
    pub sequences: SortedMap<String, Vec<String>>,
    /// The opcodes, such as `COPY`, that have no class and yet need one in a complete model.
    pub classless: Vec<String>,
    /// The `TIIPredicate`s, by which a write can depend on an instruction's operands.
    pub predicates: SortedSet<String>,
}

impl Declarations {
    pub(super) fn of(definitions: &Definitions) -> Self {
        let all = |class: &'static str| definitions.iter().filter(move |(_, definition)| definition.is(class));
        let used = all("Instruction").flat_map(|(_, instruction)| instruction.list("SchedRW"));
        let used: SortedSet<String> = used.filter(|name| name != NO_READ).collect();
        // A model's own file may declare writes too, which are no business of another's.
        let files: SortedSet<&String> =
            used.iter().filter_map(|name| Some(&definitions.get(name)?.site.file)).collect();
        let shared = |class| all(class).filter(|(_, definition)| files.contains(&definition.site.file));
        let plain = |class| {
            let mut found = Vec::from_iter(shared(class).filter(|(_, definition)| !definition.is("WriteSequence")));
            sort_by_key(&mut found, |(_, definition)| &definition.site);
            found.into_iter().map(|(name, _)| name.clone()).collect()
        };
        let is_classless = |instruction: &Definition| {
            instruction.field("SchedRW").is_none() && instruction.number("hasNoSchedulingInfo") == Some(0)
        };
        let folded = |(name, write): (&String, &Definition)| Some((name.clone(), write.field("Folded")?.into()));
        Self {
            writes: plain("SchedWrite"),
            reads: plain("SchedRead"),
            folded: shared("SchedWrite").filter_map(folded).collect(),
            sequences: shared("WriteSequence")
                .map(|(name, sequence)| (name.clone(), sequence.list("Writes")))
                .collect(),
            classless: all("Instruction")
                .filter(|(_, each)| is_classless(each))
                .map(|(name, _)| name.clone())
                .collect(),
            predicates: all("TIIPredicate").map(|(name, _)| name.clone()).collect(),
        }
    }

    /// The plain writes that `write` is made of.
    pub fn parts<'a>(&'a self, write: &'a String) -> &'a [String] {
        self.sequences.get(write).map_or(std::slice::from_ref(write), Vec::as_slice)
    }

    /// Whether it is the register form or the load form of a pair.
    pub fn is_paired(&self, write: &str) -> bool {
        self.folded.iter().any(|(plain, folded)| plain == write || folded == write)
    }
}
