//! The CPUs that this process may use: which share a core, and which kind of core each is.

use std::fmt::{self, Display};
use std::fs;
use std::path::Path;
use std::thread;

use anyhow::{Context, Result, bail};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use super::cpuid;
pub use super::cpuid::CoreType;
use crate::text::joined;

/// A logical CPU, as the kernel numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CpuId(pub usize);

impl Display for CpuId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The kernel's number for the PMU of one kind of core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PmuType(pub u32);

/// One CPU of each physical core, all of one kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cores {
    pub cpus: Vec<CpuId>,
    /// Set on a hybrid CPU only.
    pub kind: Option<CoreType>,
    /// Set where the kernel has a PMU for each kind.
    pub pmu: Option<PmuType>,
    /// How many can be kept busy within the process's CPU quota.
    pub usable: usize,
}

const HYBRID_PMUS: [(&str, CoreType); 3] =
    [("cpu_core", CoreType::Performance), ("cpu_atom", CoreType::Efficiency), ("cpu_lowpower", CoreType::LowPower)];

/// Reads a list such as `0-3,8`. A file that is missing lists nothing.
fn cpu_list(path: &Path) -> Vec<CpuId> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    let list = fs::read_to_string(path).unwrap_or_default();
    list.trim().split(',').filter_map(range).flatten().map(CpuId).collect()
}

/// Asked on a thread of its own, which leaves the caller's affinity alone.
fn kind_of(cpu: CpuId) -> Option<CoreType> {
    thread::spawn(move || pin(None, cpu).ok().and_then(|()| cpuid::core_type())).join().ok()?
}

impl Cores {
    /// The cores to measure on: `only`, or else the fastest kind within the affinity mask.
    pub fn detect(only: Option<CpuId>, is_hybrid: bool) -> Result<Self> {
        let mask = sched_getaffinity(Pid::from_raw(0)).context("cannot read the CPU affinity")?;
        let in_mask = |cpu: &usize| mask.is_set(*cpu).unwrap_or(false);
        let allowed: Vec<CpuId> = (0..CpuSet::count()).filter(in_mask).map(CpuId).collect();
        let allowed = match only {
            None => allowed,
            Some(cpu) if allowed.contains(&cpu) => vec![cpu],
            Some(cpu) => bail!("CPU {cpu} is not available; choose from {}", joined(allowed, ", ")),
        };
        let mut cores = Self::from_sysfs(Path::new("/sys"), allowed);
        if cores.kind.is_none() && is_hybrid {
            cores.keep_fastest_kind(kind_of);
        }
        cores.usable = cores.cpus.len().min(thread::available_parallelism().map_or(usize::MAX, usize::from));
        Ok(cores)
    }

    /// For a kernel that does not tell the kinds apart.
    fn keep_fastest_kind(&mut self, kind_of: impl Fn(CpuId) -> Option<CoreType>) {
        let kinds: Vec<_> = self.cpus.iter().map(|&cpu| (cpu, kind_of(cpu))).collect();
        self.kind = kinds.iter().filter_map(|(_, kind)| *kind).min_by_key(|kind| *kind != CoreType::Performance);
        self.cpus = kinds.into_iter().filter(|(_, kind)| *kind == self.kind).map(|(cpu, _)| cpu).collect();
    }

    fn from_sysfs(root: &Path, mut allowed: Vec<CpuId>) -> Self {
        let hybrid = HYBRID_PMUS.iter().find_map(|&(name, kind)| {
            let pmu = root.join("bus/event_source/devices").join(name);
            let number = fs::read_to_string(pmu.join("type")).ok()?.trim().parse().ok()?;
            let members = cpu_list(&pmu.join("cpus"));
            allowed.iter().any(|cpu| members.contains(cpu)).then(|| {
                allowed.retain(|cpu| members.contains(cpu));
                (kind, PmuType(number))
            })
        });
        let mut cpus: Vec<CpuId> = Vec::new();
        for cpu in allowed {
            let list = format!("devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
            if !cpu_list(&root.join(list)).iter().any(|sibling| cpus.contains(sibling)) {
                cpus.push(cpu);
            }
        }
        let (kind, pmu) = hybrid.unzip();
        Self { usable: cpus.len(), cpus, kind, pmu }
    }
}

/// Pins a process, or the calling thread for `None`.
pub fn pin(process: Option<Pid>, cpu: CpuId) -> Result<()> {
    let mut mask = CpuSet::new();
    mask.set(cpu.0)?;
    sched_setaffinity(process.unwrap_or(Pid::from_raw(0)), &mask).with_context(|| format!("cannot move to CPU {cpu}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hybrid_cpu_gives_one_thread_of_each_core_of_one_kind() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        for (pmu, number, cpus) in [("cpu_core", "4\n", "0-3\n"), ("cpu_atom", "10\n", "4,5\n")] {
            write(&format!("bus/event_source/devices/{pmu}/type"), number);
            write(&format!("bus/event_source/devices/{pmu}/cpus"), cpus);
        }
        for (cpu, siblings) in ["0-1", "0-1", "2-3", "2-3", "4", "5"].iter().enumerate() {
            write(&format!("devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"), siblings);
        }
        let ids = |cpus: &[usize]| cpus.iter().copied().map(CpuId).collect::<Vec<_>>();

        let all = Cores::from_sysfs(root.path(), ids(&[0, 1, 2, 3, 4, 5]));
        assert_eq!(all.cpus, ids(&[0, 2]));
        assert_eq!((all.kind, all.pmu), (Some(CoreType::Performance), Some(PmuType(4))));

        let small = Cores::from_sysfs(root.path(), ids(&[4, 5]));
        assert_eq!(small.cpus, ids(&[4, 5]));
        assert_eq!((small.kind, small.pmu), (Some(CoreType::Efficiency), Some(PmuType(10))));
    }

    #[test]
    fn without_hybrid_pmus_each_cpu_is_asked_its_kind() {
        let mut cores = Cores { cpus: (0..4).map(CpuId).collect(), kind: None, pmu: None, usable: 4 };
        cores.keep_fastest_kind(|_| None);
        assert_eq!((cores.cpus.len(), cores.kind), (4, None));
        cores.keep_fastest_kind(|cpu| Some([CoreType::Efficiency, CoreType::Performance][cpu.0 % 2]));
        assert_eq!((cores.cpus, cores.kind), (vec![CpuId(1), CpuId(3)], Some(CoreType::Performance)));
    }
}
