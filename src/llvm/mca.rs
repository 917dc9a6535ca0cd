//! Runs llvm-mca, and reads its report.

use anyhow::{Result, bail};
use serde::Deserialize;

use super::TRIPLE;
use super::tools::Tool;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct McaReport {
    pub code_regions: Vec<CodeRegion>,
    #[serde(default)]
    pub target_info: TargetInfo,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TargetInfo {
    pub resources: Vec<String>,
}

/// A view that was not asked for is empty.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct CodeRegion {
    pub instructions: Vec<String>,
    pub instruction_info_view: InfoView,
    pub resource_pressure_view: PressureView,
    pub summary_view: SummaryView,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct InfoView {
    pub instruction_list: Vec<InstructionFigures>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct InstructionFigures {
    pub latency: f64,
    pub num_micro_opcodes: f64,
    #[serde(default)]
    pub r_throughput: f64,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct PressureView {
    pub resource_pressure_info: Vec<ResourceUse>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ResourceUse {
    pub instruction_index: usize,
    pub resource_index: usize,
    pub resource_usage: f64,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct SummaryView {
    pub total_cycles: f64,
    pub block_r_throughput: f64,
}

/// llvm-mca, set to one CPU's model.
pub struct Mca {
    pub tool: Tool,
    pub cpu: String,
}

impl Mca {
    /// `None` if llvm-mca refuses the source.
    pub fn report(&self, flags: &[&str], source: &str) -> Result<Option<McaReport>> {
        let (triple, cpu) = (format!("--mtriple={TRIPLE}"), format!("--mcpu={}", self.cpu));
        let output = self.tool.run(&[&[&*triple, &cpu, "--json"], flags].concat(), source)?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        if complaint.contains("not a recognized processor")
            || complaint.contains("unable to find instruction-level scheduling")
        {
            bail!(
                "LLVM {} has no model named `{}`; choose one with --mcpu (`llvm-mca -mcpu=help` lists them), or use a newer LLVM",
                self.tool.version,
                self.cpu
            );
        }
        Ok(serde_json::from_slice(&output.stdout).ok())
    }
}
