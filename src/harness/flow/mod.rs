//! What code does with its registers and with what it loads, found without running it.
//!
//! Each value is followed as a sum of unknowns: starting registers, loaded cells, and the results of
//! whatever is not a sum. The code is walked twice, which shows how each address and each compared
//! value moves from pass to pass. Widths are ignored and each join is entered once, so this is a
//! guide for choosing a starting state and no proof. A trial run then shows what really happens.

mod numbers;
mod step;
mod sum;
mod walk;

use iced_x86::Register;

pub use numbers::{Numbers, arithmetic};
pub use sum::{Comparison, Relation, Sum, Unknown};

use crate::sorted::SortedSet;
use crate::x86::Element;

#[derive(Clone, Debug)]
pub enum Provenance {
    /// The starting value of a whole register, or the base of FS or GS.
    Register(Register),
    /// What memory held when the reference of this number first read it.
    Cell(usize),
    /// `keeps_pointer` is for an operation such as `or` or `cmov`, whose result may be its input.
    Computed { from: Vec<Unknown>, keeps_pointer: bool },
}

/// A use of memory, as in the first pass.
#[derive(Clone, Debug)]
pub struct MemoryReference {
    /// The address of the instruction.
    pub at: u64,
    pub address: Sum,
    /// The address in the second pass, less this one.
    pub stride: Sum,
    /// What the base register holds.
    pub base: Sum,
    pub size: usize,
    /// 1 unless the instruction faults on an address that is not aligned.
    pub alignment: u64,
    pub is_write: bool,
    /// None if it only moves the bits of a vector.
    pub element: Option<Element>,
}

impl MemoryReference {
    pub fn moves(&self) -> bool {
        self.stride != Sum::default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchRole {
    /// One way leaves the loop that is timed.
    Exit,
    /// It closes a loop inside a pass.
    Back,
    Inner,
}

/// A conditional branch, as in the first pass.
#[derive(Clone, Debug)]
pub struct Test {
    pub at: u64,
    pub role: BranchRole,
    pub comparison: Comparison,
    /// What must hold to stay in the loop that is timed, or to leave one inside a pass.
    pub wanted: Option<Relation>,
    /// The difference that is compared in the second pass, less this one.
    pub step: Sum,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    Register(Register),
    /// The memory of the reference of this number.
    Cell(usize),
}

/// Something that a pass reads, and leaves changed.
#[derive(Clone, Debug)]
pub struct StateChange {
    pub holder: Holder,
    pub before: Sum,
    pub after: Sum,
}

#[derive(Clone, Debug, Default)]
pub struct Flow {
    /// By unknown.
    pub provenances: Vec<Provenance>,
    pub references: Vec<MemoryReference>,
    pub tests: Vec<Test>,
    pub changes: Vec<StateChange>,
    /// The counts and the pointers of `rep` instructions.
    pub repeats: Vec<Sum>,
    /// The upper halves of dividends, and the indices of gathers.
    pub zeros: Vec<Sum>,
    pub divisors: Vec<Sum>,
    /// The addresses of the functions that it calls.
    pub callees: SortedSet<u64>,
    /// The code was too long to be followed to its end.
    pub is_cut_short: bool,
}

impl Flow {
    pub fn provenance(&self, unknown: Unknown) -> &Provenance {
        &self.provenances[unknown.0]
    }

    pub fn unknowns(&self) -> impl Iterator<Item = Unknown> + use<> {
        (0..self.provenances.len()).map(Unknown)
    }

    /// The reference that loads an unknown.
    pub fn load_of(&self, unknown: Unknown) -> Option<&MemoryReference> {
        if let Provenance::Cell(number) = self.provenance(unknown) { Some(&self.references[*number]) } else { None }
    }

    /// Each unknown that is loaded, with its load.
    pub fn cells(&self) -> impl Iterator<Item = (Unknown, &MemoryReference)> {
        self.unknowns().filter_map(|cell| Some((cell, self.load_of(cell)?)))
    }

    pub fn is_computed(&self, unknown: Unknown) -> bool {
        matches!(self.provenance(unknown), Provenance::Computed { .. })
    }

    /// Whether it stands for the same value in every pass.
    pub fn is_invariant(&self, unknown: Unknown) -> bool {
        !self.is_computed(unknown)
            && !self.load_of(unknown).is_some_and(MemoryReference::moves)
            && !self.changes.iter().any(|change| change.before.factor(unknown) != 0)
    }

    /// The unknowns that some values depend on, in this pass or through earlier ones.
    pub fn sources<'a>(&self, values: impl IntoIterator<Item = &'a Sum>) -> SortedSet<Unknown> {
        let mut pending: Vec<Unknown> = values.into_iter().flat_map(Sum::unknowns).collect();
        let mut found = SortedSet::new();
        while let Some(unknown) = pending.pop() {
            if found.insert(unknown) {
                match self.provenance(unknown) {
                    Provenance::Register(_) => {}
                    Provenance::Cell(number) => pending.extend(self.references[*number].address.unknowns()),
                    Provenance::Computed { from, .. } => pending.extend(from),
                }
                let changed = self.changes.iter().filter(|change| change.before.factor(unknown) != 0);
                pending.extend(changed.flat_map(|change| change.after.unknowns()));
            }
        }
        found
    }

    /// The changes that bear on some values.
    pub fn changes_affecting<'a>(&self, values: impl IntoIterator<Item = &'a Sum>) -> Vec<&StateChange> {
        let sources = self.sources(values);
        self.changes
            .iter()
            .filter(|change| change.before.unknowns().any(|unknown| sources.contains(&unknown)))
            .collect()
    }

    /// The changes that bear on an address, a branch or a count.
    pub fn steering_changes(&self) -> Vec<&StateChange> {
        self.changes_affecting(self.addresses().chain(self.compared()).chain(&self.repeats))
    }

    /// Whether every address in every pass follows from the first ones and their strides.
    pub fn is_regular(&self) -> bool {
        let is_regular = |reference: &MemoryReference| {
            reference.address.unknowns().all(|unknown| !self.is_computed(unknown))
                && reference.stride.unknowns().all(|unknown| self.is_invariant(unknown))
        };
        self.tests.iter().all(|test| test.role == BranchRole::Exit)
            && self.repeats.is_empty()
            && self.callees.is_empty()
            && !self.is_cut_short
            && self.references.iter().all(is_regular)
    }

    pub fn addresses(&self) -> impl Iterator<Item = &Sum> {
        self.references.iter().map(|reference| &reference.address).chain(&self.zeros)
    }

    pub fn compared(&self) -> impl Iterator<Item = &Sum> {
        self.tests.iter().flat_map(|test| [&test.comparison.left, &test.comparison.right])
    }

    /// For the load of a link: the offset of the first field of its node that the code uses, and the node's size.
    pub fn node(&self, link: &MemoryReference) -> Option<(i64, usize)> {
        // Nodes are as far apart as an allocator would put them.
        const ALIGNMENT: usize = 16;
        let fields = || self.references.iter().filter(|field| field.address.terms == link.address.terms);
        let first = fields().map(|field| field.address.constant).min()?;
        let end =
            |field: &MemoryReference| (field.address.constant.abs_diff(first) as usize).saturating_add(field.size);
        Some((first, fields().map(end).max()?.checked_next_multiple_of(ALIGNMENT)?))
    }

    /// What a value that is no sum may be a copy of, as after `cmov`, and its own unknowns.
    pub fn copy_sources(&self, value: &Sum) -> Vec<Unknown> {
        const MOST: usize = 32;
        let (mut pending, mut found) =
            (Vec::from_iter(value.unknowns().filter(|&unknown| value.factor(unknown) == 1)), Vec::new());
        while let Some(unknown) = pending.pop().filter(|_| found.len() < MOST) {
            if let Provenance::Computed { from, keeps_pointer: true } = self.provenance(unknown) {
                pending.extend(from.iter().rev());
            }
            found.push(unknown);
        }
        found
    }

    /// Whether `cell` is loaded through `pointer`, or through what is.
    fn is_loaded_through(&self, cell: Unknown, pointer: Unknown) -> bool {
        let loads = std::iter::successors(self.load_of(cell), |load| {
            load.address.unknowns().rev().find_map(|base| self.load_of(base))
        });
        loads.take(self.references.len()).any(|load| load.address.factor(pointer) != 0)
    }

    /// The cells that a change may take its new value from, as in `p = p->next`, `p = p->row + i` or
    /// `p = less ? p->left : p->right`.
    pub fn chased(&self, change: &StateChange) -> Vec<Unknown> {
        let Some(before) = change.before.sole() else { return Vec::new() };
        let mut sources = self.copy_sources(&change.after);
        if sources.contains(&before) {
            return Vec::new();
        }
        sources.retain(|&cell| self.is_loaded_through(cell, before));
        sources
    }
}
