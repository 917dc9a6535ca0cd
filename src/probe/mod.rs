//! The facts of a core, from the timings of loops that it asks for. Nothing here runs anything.

#![allow(clippy::useless_conversion, reason = "dynasm! converts the number of a dynamic register")]

mod branches;
mod buffers;
mod caches;
mod curve;
mod forwarding;
mod front_end;
mod limits;
mod loops;
mod renamer;
mod sharing;

use strum::IntoEnumIterator;

use crate::record::{Core, Curve, Fact, Finding, Quality, Tolerance};
use crate::sorted::SortedMap;
use crate::x86::{Features, Program};

/// What a timing is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Its figure goes into a value.
    Figure,
    /// The same, for code so dense that a power throttle may slow it.
    DenseFigure,
    /// Its samples scatter by nature, as at a step, and their median is near enough.
    Side,
}

/// Why a probe gives no value.
#[derive(Debug)]
pub enum Miss {
    /// Another thread shared the core, and may have had half of what was to be measured.
    Busy,
    /// The timings show none, for this reason.
    Unclear(String),
    /// The timer cannot go on.
    Halted,
}

fn unclear<T>(reason: impl Into<String>) -> Result<T, Miss> {
    Err(Miss::Unclear(reason.into()))
}

/// What the probes ask of a core.
pub trait LoopTimer {
    /// The cycles for one pass, on a core that was ours alone, and whether the samples agree.
    fn time(&mut self, program: &Program, purpose: Purpose) -> Result<(f64, Quality), Miss>;
}

/// Which facts to find. Each has those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Those that a prediction reads, which take few timings.
    Quick,
    /// The sizes of the buffers, queues and register files.
    Buffers,
    All,
}

type Probe = fn(&mut Prober) -> Result<f64, Miss>;

fn probe_of(fact: Fact) -> Option<(Scope, Probe)> {
    use Fact::*;
    use Scope::{All, Buffers, Quick};
    Some(match fact {
        RenameWidth => (Quick, renamer::width),
        VectorRenameWidth => (Quick, renamer::vector_width),

        DecodeWidth => (Quick, front_end::decode_width),
        MicroOpCache => (All, front_end::micro_op_cache),
        TakenBranches => (Quick, branches::taken),
        Loads => (Quick, caches::loads),
        Stores => (Quick, caches::stores),
        VectorLoads => (Quick, caches::vector_loads),
        VectorStores => (Quick, caches::vector_stores),
        VectorCopy => (Quick, |prober| sharing::vector_copy(prober, Vec::new())),
        VectorUpdate => (Quick, |prober| sharing::vector_copy(prober, code!(pand xmm4, xmm1; por xmm4, xmm2))),
        StoreLines => (Quick, sharing::store_lines),
        ReorderBuffer => (Buffers, buffers::reorder_buffer),
        IntegerRegisters => (Buffers, buffers::integer_registers),
        VectorRegisters => (Buffers, buffers::vector_registers),
        LoadQueue => (Buffers, buffers::load_queue),
        StoreQueue => (Buffers, buffers::store_queue),
        Scheduler => (Buffers, buffers::scheduler),
        VectorScheduler => (Buffers, buffers::vector_scheduler),
        L1dKib => (All, caches::l1d_kib),
        L1dLatency => (Quick, caches::l1d_latency),
        ComplexAddress => (Quick, caches::complex_address),
        L2Kib => (All, caches::l2_kib),
        L2Latency => (All, caches::l2_latency),
        L1Dtlb => (All, caches::l1_dtlb),
        ReturnStack => (All, branches::return_stack),
        MispredictPenalty => (All, branches::mispredict_penalty),
        StoreForward => (Quick, forwarding::store_forward),
        FailedForward => (Quick, forwarding::failed_forward),
        ForwardsInner => (Quick, forwarding::forwards_inner),
        UnlaminatesIndexed => (Quick, renamer::unlaminates_indexed),
        StackSync => (Quick, renamer::stack_sync),
        StackSyncAddress => (Quick, renamer::stack_sync_address),
        StackSyncLatency => (Quick, renamer::stack_sync_latency),
        SplitsComplexLea => (Quick, renamer::splits_complex_lea),
        SharesThirdSource => (Quick, sharing::third_source),
        DependentPair => (Quick, |prober| sharing::dependent_pair(prober, Vec::new())),
        LoadedPair => (Quick, |prober| sharing::dependent_pair(prober, code!(mov eax, [rsi]))),
        FoldsAddImmediate => (Quick, renamer::folds_add_immediate),
        FusesCmpJcc => (Quick, |prober| renamer::fuses_jcc(prober, code!(cmp rcx, rdx))),
        FusesTestJcc => (Quick, |prober| renamer::fuses_jcc(prober, code!(test rcx, rcx))),
        FusesAddJcc => (Quick, |prober| renamer::fuses_jcc(prober, code!(add rcx, rdx))),
        FusesSubJcc => (Quick, |prober| renamer::fuses_jcc(prober, code!(sub rcx, rdx))),
        FusesAndJcc => (Quick, |prober| renamer::fuses_jcc(prober, code!(and rcx, rbx))),
        FusesIncJcc => (Quick, |prober| renamer::fuses_jcc(prober, code!(inc rcx))),
        FusesOrJcc => (Quick, |prober| renamer::fuses_jcc(prober, code!(or rcx, rdx))),
        FusesCmpMemoryJcc => (Quick, |prober| renamer::fuses_jcc(prober, code!(cmp rcx, [rsi]))),
        FusesCmpMemoryImmediateJcc => (Quick, |prober| renamer::fuses_jcc(prober, code!(cmp QWORD [rsi], BYTE 1))),
        FusesMovAlu => (Quick, |prober| renamer::fuses(prober, code!(mov rcx, rdx), code!(add rcx, rbx))),
        FusesNops => (Quick, renamer::fuses_nops),
        EliminatesMov => (Quick, |prober| renamer::eliminates(prober, code!(mov rdx, rcx; mov rcx, rdx))),
        EliminatesMov32 => (Quick, |prober| renamer::eliminates(prober, code!(mov edx, ecx; mov ecx, edx))),
        EliminatesMovzx => (Quick, |prober| renamer::eliminates(prober, code!(movzx edx, cl; movzx ecx, dl))),
        EliminatesVectorMov => (Quick, renamer::eliminates_vector_mov),
        EliminatesSameMov => (Quick, |prober| renamer::eliminates(prober, code!(mov ecx, ecx))),
        TracksZeroLanes => (Quick, renamer::tracks_zero_lanes),
        RenamesStack => (Quick, forwarding::renames_stack),
        RenamesBase => (Quick, |prober| forwarding::renames(prober, code!(mov [rsi + 8], rbx; mov rbx, [rsi + 8]))),
        RenamesIndexed => (Quick, forwarding::renames_indexed),
        RenamesStackIndexed => (Quick, forwarding::renames_stack_indexed),
        RenamesAbsolute => (Quick, forwarding::renames_absolute),
        RenamesNarrow => (Quick, |prober| forwarding::renames(prober, code!(mov [rsi], bl; mov bl, [rsi]))),
        RenamesWidening => (Quick, |prober| forwarding::renames(prober, code!(mov [rsi], bl; movzx ebx, BYTE [rsi]))),
        RenamesAcrossAdd => (Quick, forwarding::renames_across_add),
        RenamesVector => (Quick, |prober| forwarding::renames(prober, code!(movdqu [rsi], xmm0; movdqu xmm0, [rsi]))),
        Unknown(_) => return None,
    })
}

/// Machine code, from instructions as dynasm takes them.
macro_rules! code {
    ($($line:tt)*) => {{
        #[allow(unused_imports, reason = "only some code has labels")]
        use dynasmrt::{DynasmApi, DynasmLabelApi};
        let mut assembler = dynasmrt::VecAssembler::<dynasmrt::x64::X64Relocation>::new(0);
        dynasmrt::dynasm!(assembler; .arch x64; $($line)*);
        assembler.finalize().expect("every label is defined")
    }};
}

use code;

struct Prober<'a> {
    timer: &'a mut dyn LoopTimer,
    features: Features,
    found: SortedMap<Fact, Finding>,
    /// Of the fact in hand.
    quality: Quality,
    curve: Option<Curve>,
}

impl Prober<'_> {
    fn time(&mut self, program: &Program, purpose: Purpose) -> Result<f64, Miss> {
        loops::prove(program, self.features)?;
        let (cycles, quality) = self.timer.time(program, purpose)?;
        self.quality = self.quality.max(quality);
        Ok(cycles)
    }

    /// None if the timer halted.
    fn find(&mut self, probe: Probe) -> Option<Finding> {
        self.quality = Quality::Quiet;
        let (outcome, curve) = (probe(self), self.curve.take());
        Some(match outcome {
            Ok(value) => {
                let value = Some((value * 100.0).round() / 100.0);
                Finding { value, quality: Some(self.quality), reason: None, curve }
            }
            Err(Miss::Unclear(reason)) => {
                let quality = Some(self.quality).filter(|quality| *quality != Quality::Quiet);
                let curve = curve.map(|curve| Curve { step: None, ..curve });
                Finding { value: None, quality, reason: Some(reason), curve }
            }
            Err(Miss::Busy) => {
                let reason = Some("another thread shared the core".into());
                Finding { value: None, quality: Some(Quality::Busy), reason, curve: None }
            }
            Err(Miss::Halted) => return None,
        })
    }

    /// The value of an earlier fact, on which the one in hand rests.
    fn earlier(&mut self, fact: Fact) -> Result<f64, Miss> {
        let Finding { value, quality, .. } = self.found[&fact];
        self.quality = self.quality.max(quality.unwrap_or(Quality::Quiet));
        match (value, quality) {
            (Some(value), _) => Ok(value),
            (None, Some(Quality::Busy)) => Err(Miss::Busy),
            (None, _) => unclear(format!("it rests on {fact}, which was not found")),
        }
    }
}

/// How many go in a cycle, if so many take these cycles. It is whole where the loop's own cost explains the rest.
fn rate(count: usize, cycles: f64) -> f64 {
    let rate = count as f64 / cycles;
    Tolerance::TIE.whole(rate).unwrap_or(rate)
}

/// What one loop takes beyond another.
fn whole_cycles(added: f64) -> Result<f64, Miss> {
    let whole = limits::WHOLE.whole(added).map(f64::abs);
    whole.map_or_else(|| unclear(format!("it adds {added:.2} cycles, which is no count")), Ok)
}

fn yes_if(holds: bool) -> f64 {
    holds.into()
}

/// Takes over what is `known`, and finds the rest. None if the timer halted.
pub fn facts(timer: &mut dyn LoopTimer, features: Features, scope: Scope, mut known: Core) -> Option<Core> {
    let mut prober = Prober { timer, features, found: SortedMap::new(), quality: Quality::Quiet, curve: None };
    for fact in Fact::iter() {
        let Some((_, probe)) = probe_of(fact).filter(|(least, _)| *least <= scope) else { continue };
        let finding = known.facts.remove(&fact).or_else(|| prober.find(probe))?;
        prober.found.insert(fact, finding);
    }
    Some(Core { facts: prober.found })
}
