//! The one table of CPU models. A model that is not here is measured all the same.

use std::ops::RangeInclusive;

use crate::sys::cpuid::{CoreType, Vendor};

#[derive(Clone, Copy, Debug)]
pub struct CpuModel {
    vendor: Vendor,
    family: u32,
    numbers: &'static [RangeInclusive<u32>],
    /// LLVM's name for it, which on a hybrid CPU stands for the large cores.
    llvm: &'static str,
    /// The entries of a reorder buffer that two threads share, as its maker gives them. This only
    /// shows when a knee that was measured is that of a shared core.
    pub window: Option<usize>,
    /// On a hybrid CPU, the name of an LLVM CPU that has only its small cores, or the nearest.
    small_cores: Option<&'static str>,
}

const fn intel(numbers: &'static [RangeInclusive<u32>], llvm: &'static str) -> CpuModel {
    CpuModel { vendor: Vendor::Intel, family: 6, numbers, llvm, window: None, small_cores: None }
}

const fn amd(family: u32, numbers: &'static [RangeInclusive<u32>], llvm: &'static str) -> CpuModel {
    CpuModel { vendor: Vendor::Amd, ..intel(numbers, llvm).in_family(family) }
}

/// The first match wins.
#[rustfmt::skip]
static MODELS: &[CpuModel] = &[
    intel(&[0x1a..=0x1a, 0x1e..=0x1f, 0x2e..=0x2e], "nehalem").sharing(128),
    intel(&[0x25..=0x25, 0x2c..=0x2c, 0x2f..=0x2f], "westmere").sharing(128),
    intel(&[0x2a..=0x2a, 0x2d..=0x2d], "sandybridge").sharing(168),
    intel(&[0x3a..=0x3a, 0x3e..=0x3e], "ivybridge").sharing(168),
    intel(&[0x3c..=0x3c, 0x3f..=0x3f, 0x45..=0x46], "haswell").sharing(192),
    intel(&[0x3d..=0x3d, 0x47..=0x47, 0x4f..=0x4f, 0x56..=0x56], "broadwell").sharing(192),
    intel(&[0x4e..=0x4e, 0x5e..=0x5e, 0x8e..=0x8e, 0x9e..=0x9e, 0xa5..=0xa6], "skylake").sharing(224),
    // Cascade Lake and Cooper Lake have the same model number, and the same scheduling model.
    intel(&[0x55..=0x55], "skylake-avx512").sharing(224),
    intel(&[0x6a..=0x6a, 0x6c..=0x6c], "icelake-server").sharing(352),
    intel(&[0x7d..=0x7e], "icelake-client").sharing(352),
    intel(&[0x8c..=0x8d], "tigerlake").sharing(352),
    intel(&[0xa7..=0xa7], "rocketlake").sharing(352),
    intel(&[0x8f..=0x8f], "sapphirerapids").sharing(512),
    intel(&[0xcf..=0xcf], "emeraldrapids").sharing(512),
    intel(&[0xad..=0xae], "graniterapids").sharing(512),
    intel(&[0x97..=0x97, 0x9a..=0x9a], "alderlake").sharing(512).beside("gracemont"),
    intel(&[0xb7..=0xb7, 0xba..=0xba, 0xbf..=0xbf], "raptorlake").sharing(512).beside("gracemont"),
    intel(&[0xaa..=0xaa, 0xac..=0xac], "meteorlake").sharing(512).beside("sierraforest"),
    intel(&[0xb5..=0xb5], "arrowlake").sharing(512).beside("sierraforest"),
    intel(&[0xc5..=0xc5], "arrowlake").beside("clearwaterforest"),
    intel(&[0xc6..=0xc6], "arrowlake-s").beside("clearwaterforest"),
    intel(&[0xbd..=0xbd], "lunarlake").beside("clearwaterforest"),
    intel(&[0xcc..=0xcc], "pantherlake").beside("clearwaterforest"),
    intel(&[0xd5..=0xd5], "wildcatlake").beside("clearwaterforest"),
    intel(&[0x01..=0x01, 0x03..=0x03], "novalake").in_family(0x12).beside("clearwaterforest"),
    intel(&[0x01..=0x01], "diamondrapids").in_family(0x13),
    intel(&[0x5c..=0x5c, 0x5f..=0x5f], "goldmont"),
    intel(&[0x7a..=0x7a], "goldmont-plus"),
    intel(&[0x86..=0x86, 0x8a..=0x8a, 0x96..=0x96, 0x9c..=0x9c], "tremont"),
    intel(&[0xbe..=0xbe], "gracemont"),
    intel(&[0xaf..=0xaf], "sierraforest"),
    intel(&[0xb6..=0xb6], "grandridge"),
    intel(&[0xdd..=0xdd], "clearwaterforest"),
    amd(0x17, &[0x00..=0x2f], "znver1").sharing(192),
    amd(0x17, &[0x30..=0xff], "znver2").sharing(224),
    amd(0x19, &[0x10..=0x1f, 0x60..=0x7f, 0xa0..=0xaf], "znver4").sharing(320),
    amd(0x19, &[0x00..=0x5f], "znver3").sharing(256),
    amd(0x1a, &[0x00..=0x4f, 0x60..=0x77, 0xd0..=0xd7], "znver5").sharing(448),
];

impl CpuModel {
    const fn in_family(self, family: u32) -> Self {
        Self { family, ..self }
    }

    const fn sharing(self, window: usize) -> Self {
        Self { window: Some(window), ..self }
    }

    const fn beside(self, small_cores: &'static str) -> Self {
        Self { small_cores: Some(small_cores), ..self }
    }

    pub fn find(vendor: Vendor, family: u32, number: u32) -> Option<&'static Self> {
        let has_number = |model: &Self| model.numbers.iter().any(|range| range.contains(&number));
        MODELS.iter().find(|model| (model.vendor, model.family) == (vendor, family) && has_number(model))
    }

    /// Whether chips of this model can have small cores.
    pub fn may_be_hybrid(&self) -> bool {
        self.small_cores.is_some()
    }

    pub fn llvm_name(&self, kind: Option<CoreType>) -> Option<&'static str> {
        if kind.is_none_or(|kind| kind == CoreType::Performance) { Some(self.llvm) } else { self.small_cores }
    }
}
