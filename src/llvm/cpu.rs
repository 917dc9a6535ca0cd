//! LLVM's name for the CPU that results came from.

use anyhow::{Context, Result};

use super::tools::Llvm;
use crate::record::Cpu;
use crate::sys::cpuid::{self, CoreType, Vendor};
use crate::x86::CpuModel;

fn listed(cpu: &Cpu) -> Option<&'static str> {
    // A record names no vendor, and only AMD's old family 0x12 has a number that Intel uses too.
    let vendor = if cpu.family >= 0x17 || cpu.name.contains("AMD") { Vendor::Amd } else { Vendor::Intel };
    CpuModel::find(vendor, cpu.family, cpu.model)?.llvm_name(cpu.core_type)
}

/// What LLVM itself calls this machine, if the results are from one like it.
fn of_host(cpu: &Cpu, llvm: &Llvm) -> Option<String> {
    let host = cpuid::identity();
    let is_large = cpu.core_type.is_none_or(|kind| kind == CoreType::Performance);
    let mca = llvm.mca().ok().filter(|_| is_large && (host.family, host.model) == (cpu.family, cpu.model))?;
    let about = String::from_utf8(mca.run(&["--version"], "").ok()?.stdout).ok()?;
    let name = about.lines().find_map(|line| line.trim().strip_prefix("Host CPU: "))?;
    (!["(unknown)", "generic"].contains(&name)).then(|| name.to_owned())
}

/// `given` is the user's `--mcpu`.
pub fn cpu_name(cpu: &Cpu, given: Option<&str>, llvm: &Llvm) -> Result<String> {
    // A file from llvm-exegesis has LLVM's name, and no numbers.
    let stated = given.map(str::to_lowercase).or_else(|| (cpu.family == 0).then(|| cpu.name.clone()));
    let name = stated.or_else(|| listed(cpu).map(String::from)).or_else(|| of_host(cpu, llvm));
    name.with_context(|| format!("cannot tell LLVM's name for {cpu}; give it with --mcpu"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn models_have_the_names_that_llvm_gives_them() {
        let name = |name: &str, family, model, core_type| {
            listed(&Cpu { name: name.into(), family, model, core_type, ssbd: false })
        };
        assert_eq!(name("Intel", 6, 0xbe, None), Some("gracemont"));
        assert_eq!(name("Intel", 6, 0xc6, Some(CoreType::Performance)), Some("arrowlake-s"));
        assert_eq!(name("Intel", 6, 0x97, Some(CoreType::Efficiency)), Some("gracemont"));
        assert_eq!(name("Intel", 0x13, 1, None), Some("diamondrapids"));
        assert_eq!(name("AMD A8", 0x12, 1, None), None);
        assert_eq!(name("AMD EPYC", 0x1a, 0xd3, None), Some("znver5"));
    }
}
