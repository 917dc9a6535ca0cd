//! What timing shows of the core itself: its widths, buffers and caches, and what its renamer does.

use serde::{Deserialize, Serialize};

use super::figure::Cycles;
use super::words::{Quality, open_words};
use crate::sorted::SortedMap;

open_words! {
    /// In the order in which they are found and shown. `docs/core.md` defines each.
    pub enum Fact {
        RenameWidth,
        VectorRenameWidth,
        DecodeWidth,
        MicroOpCache,
        TakenBranches,
        Loads,
        Stores,
        VectorLoads,
        VectorStores,
        VectorCopy,
        VectorUpdate,
        StoreLines,
        ReorderBuffer,
        IntegerRegisters,
        VectorRegisters,
        LoadQueue,
        StoreQueue,
        Scheduler,
        VectorScheduler,
        #[strum(serialize = "l1d_kib")]
        L1dKib,
        #[strum(serialize = "l1d_latency")]
        L1dLatency,
        ComplexAddress,
        #[strum(serialize = "l2_kib")]
        L2Kib,
        #[strum(serialize = "l2_latency")]
        L2Latency,
        #[strum(serialize = "l1_dtlb")]
        L1Dtlb,
        ReturnStack,
        MispredictPenalty,
        StoreForward,
        FailedForward,
        ForwardsInner,
        UnlaminatesIndexed,
        StackSync,
        StackSyncAddress,
        StackSyncLatency,
        SplitsComplexLea,
        SharesThirdSource,
        DependentPair,
        LoadedPair,
        FoldsAddImmediate,
        FusesCmpJcc,
        FusesTestJcc,
        FusesAddJcc,
        FusesSubJcc,
        FusesAndJcc,
        FusesIncJcc,
        FusesOrJcc,
        FusesCmpMemoryJcc,
        FusesCmpMemoryImmediateJcc,
        FusesMovAlu,
        FusesNops,
        EliminatesMov,
        #[strum(serialize = "eliminates_mov32")]
        EliminatesMov32,
        EliminatesMovzx,
        EliminatesVectorMov,
        EliminatesSameMov,
        TracksZeroLanes,
        RenamesStack,
        RenamesBase,
        RenamesIndexed,
        RenamesStackIndexed,
        RenamesAbsolute,
        RenamesNarrow,
        RenamesWidening,
        RenamesAcrossAdd,
        RenamesVector,
    }

    /// What a probe varies.
    pub enum Axis {
        /// Instructions between two chains.
        Fillers,
        /// In the loop.
        Instructions,
        Kib,
        Pages,
        /// Of the cache.
        Lines,
        /// Nested calls.
        Calls,
    }
}

/// What a fact's value counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    PerCycle,
    Entries,
    Kib,
    Cycles,
    Slots,
    /// 1 or 0.
    YesOrNo,
}

impl Fact {
    /// None for a fact of a later release.
    pub fn unit(self) -> Option<Unit> {
        use Fact::*;
        Some(match self {
            RenameWidth | VectorRenameWidth | DecodeWidth | TakenBranches | Loads | Stores | VectorLoads
            | VectorStores => Unit::PerCycle,
            MicroOpCache | ReorderBuffer | IntegerRegisters | VectorRegisters | LoadQueue | StoreQueue | Scheduler
            | VectorScheduler | L1Dtlb | ReturnStack | StoreLines => Unit::Entries,
            L1dKib | L2Kib => Unit::Kib,
            L1dLatency | L2Latency | MispredictPenalty | StoreForward | FailedForward | DependentPair | LoadedPair
            | StackSyncLatency | ComplexAddress | VectorCopy | VectorUpdate => Unit::Cycles,
            UnlaminatesIndexed | StackSync | StackSyncAddress | SplitsComplexLea => Unit::Slots,
            ForwardsInner
            | FoldsAddImmediate
            | FusesCmpJcc
            | FusesTestJcc
            | FusesAddJcc
            | FusesSubJcc
            | FusesAndJcc
            | FusesIncJcc
            | FusesOrJcc
            | FusesCmpMemoryJcc
            | FusesCmpMemoryImmediateJcc
            | FusesMovAlu
            | FusesNops
            | EliminatesMov
            | EliminatesMov32
            | EliminatesMovzx
            | EliminatesVectorMov
            | EliminatesSameMov
            | TracksZeroLanes
            | RenamesStack
            | RenamesBase
            | RenamesIndexed
            | RenamesStackIndexed
            | SharesThirdSource
            | RenamesAbsolute
            | RenamesNarrow
            | RenamesWidening
            | RenamesAcrossAdd
            | RenamesVector => Unit::YesOrNo,
            Unknown(_) => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub at: u32,
    pub cycles: Cycles,
}

/// The timings that a size was read from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    pub axis: Axis,
    /// The last place before the time rises.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<u32>,
    /// In ascending order.
    pub points: Vec<Point>,
}

/// What a probe came to: a value, or the reason that there is none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<f64>,
    /// None where quiet timings give no value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quality: Option<Quality>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub curve: Option<Curve>,
}

impl Finding {
    pub fn quiet_value(&self) -> Option<f64> {
        self.value.filter(|_| self.quality == Some(Quality::Quiet))
    }
}

/// The outcome of the core's record.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Core {
    #[serde(skip_serializing_if = "SortedMap::is_empty")]
    pub facts: SortedMap<Fact, Finding>,
}

impl Core {
    /// The id of the record.
    pub const ID: &str = "core";

    /// The value of a fact that is quiet.
    pub fn value(&self, fact: Fact) -> Option<f64> {
        self.facts.get(&fact)?.quiet_value()
    }

    /// The worst of any fact.
    pub fn quality(&self) -> Option<Quality> {
        self.facts.values().filter_map(|finding| finding.quality).max()
    }
}
