//! The structure of a simulated core, and three that are shaped like Intel's.

use crate::record::Fact::{self, *};

#[derive(Clone, Copy, Debug)]
pub struct Cache {
    pub kib: usize,
    pub ways: usize,
    pub latency: f64,
}

/// How many of each kind of micro-op start in a cycle.
#[derive(Clone, Copy, Debug)]
pub struct Units {
    pub integer: f64,
    pub vector: f64,
    pub loads: f64,
    pub stores: f64,
    /// Loads and stores of vectors, together.
    pub vector_accesses: f64,
    pub taken_branches: f64,
}

/// What a sibling thread takes half of. The registers are those that are left for renaming.
#[derive(Clone, Copy, Debug)]
pub struct Buffers {
    pub reorder_buffer: usize,
    pub integer_registers: usize,
    pub vector_registers: usize,
    pub load_queue: usize,
    pub store_queue: usize,
    /// One for all micro-ops.
    pub scheduler: usize,
    pub micro_op_cache: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Structure {
    pub width: f64,
    pub vector_width: f64,
    pub decode_width: f64,
    pub decoded_bytes: f64,
    pub units: Units,
    pub buffers: Buffers,
    /// `xorps xmm4, xmm4` needs no unit, but a register all the same.
    pub zeroing_takes_register: bool,
    pub l1d: Cache,
    pub l2: Cache,
    pub l1_dtlb: usize,
    /// A store to any other than the last so many lines takes a whole cycle.
    pub store_lines: usize,
    pub return_stack: usize,
    /// From the branch's end to the renaming of what follows it.
    pub mispredict_penalty: f64,
    pub store_forward: f64,
    pub failed_forward: f64,
    /// What it fuses, eliminates, renames and splits.
    pub traits: &'static [&'static [Fact]],
}

const INTEL: &[Fact] = &[
    ForwardsInner,
    UnlaminatesIndexed,
    StackSync,
    StackSyncAddress,
    FusesCmpJcc,
    FusesTestJcc,
    FusesAddJcc,
    FusesSubJcc,
    FusesAndJcc,
    FusesIncJcc,
    FusesCmpMemoryJcc,
    EliminatesVectorMov,
];
const INTEGER_MOVES: &[Fact] = &[EliminatesMov, EliminatesMov32, EliminatesMovzx];

impl Structure {
    pub const SKYLAKE: Self = Self {
        width: 4.0,
        vector_width: f64::INFINITY,
        decode_width: 4.0,
        decoded_bytes: 16.0,
        units: Units {
            integer: 4.0,
            vector: 3.0,
            loads: 2.0,
            stores: 1.0,
            vector_accesses: f64::INFINITY,
            taken_branches: 1.0,
        },
        buffers: Buffers {
            reorder_buffer: 224,
            integer_registers: 148,
            vector_registers: 136,
            load_queue: 72,
            store_queue: 56,
            scheduler: 97,
            micro_op_cache: 1536,
        },
        zeroing_takes_register: false,
        l1d: Cache { kib: 32, ways: 8, latency: 4.0 },
        l2: Cache { kib: 256, ways: 4, latency: 12.0 },
        l1_dtlb: 64,
        store_lines: 1,
        return_stack: 16,
        mispredict_penalty: 14.0,
        store_forward: 5.0,
        failed_forward: 15.0,
        traits: &[INTEL, INTEGER_MOVES],
    };

    pub const ICE_LAKE: Self = Self {
        width: 5.0,
        units: Units { stores: 2.0, ..Self::SKYLAKE.units },
        buffers: Buffers {
            reorder_buffer: 352,
            integer_registers: 248,
            vector_registers: 192,
            load_queue: 128,
            store_queue: 72,
            scheduler: 160,
            micro_op_cache: 2304,
        },
        l1d: Cache { kib: 48, ways: 12, latency: 5.0 },
        l2: Cache { kib: 512, ways: 8, latency: 13.0 },
        return_stack: 32,
        failed_forward: 19.0,
        traits: &[INTEL, &[RenamesStack, RenamesBase]],
        ..Self::SKYLAKE
    };

    pub const GOLDEN_COVE: Self = Self {
        width: 6.0,
        decode_width: 6.0,
        decoded_bytes: 32.0,
        units: Units { integer: 5.0, loads: 3.0, taken_branches: 2.0, ..Self::ICE_LAKE.units },
        buffers: Buffers {
            reorder_buffer: 512,
            integer_registers: 248,
            vector_registers: 288,
            load_queue: 192,
            store_queue: 112,
            scheduler: 97,
            micro_op_cache: 4096,
        },
        l2: Cache { kib: 1280, ways: 10, latency: 15.0 },
        l1_dtlb: 96,
        mispredict_penalty: 17.0,
        traits: &[
            INTEL,
            INTEGER_MOVES,
            &[FoldsAddImmediate, RenamesStack, RenamesBase, RenamesIndexed, RenamesAcrossAdd],
        ],
        ..Self::ICE_LAKE
    };

    pub fn has(&self, fact: Fact) -> bool {
        self.traits.iter().any(|facts| facts.contains(&fact))
    }
}

impl Buffers {
    pub fn halved(self) -> Self {
        Self {
            reorder_buffer: self.reorder_buffer / 2,
            integer_registers: self.integer_registers / 2,
            vector_registers: self.vector_registers / 2,
            load_queue: self.load_queue / 2,
            store_queue: self.store_queue / 2,
            scheduler: self.scheduler / 2,
            micro_op_cache: self.micro_op_cache / 2,
        }
    }
}
