//! How many waves an AMD GPU's SIMD can hold, and what stops it from holding more.
//!
//! A SIMD's registers are shared among its waves, in whole granules. The sizes are those of LLVM's
//! `AMDGPUBaseInfo`; a test compares the results with `llc`'s.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    #[strum(to_string = "the hardware's maximum")]
    Hardware,
    #[strum(to_string = "VGPRs")]
    Vgprs,
    #[strum(to_string = "SGPRs")]
    Sgprs,
    #[strum(to_string = "LDS")]
    Lds,
    #[strum(to_string = "the work-group size or an attribute")]
    WorkGroup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd {
    pub max_waves: u64,
    generation: u32,
    vgprs: u64,
    granule: u64,
}

impl Simd {
    /// `cpu` is a `gfx` number or a marketing name. None for one that is not known.
    pub fn of(cpu: &str, wave64: bool) -> Option<Simd> {
        let number = match cpu {
            "tahiti" | "pitcairn" | "verde" | "oland" | "hainan" => "600",
            "bonaire" | "kaveri" | "hawaii" | "kabini" | "mullins" => "700",
            "carrizo" | "tonga" | "iceland" | "fiji" | "stoney" | "polaris10" | "polaris11" => {
                "800"
            }
            _ => cpu.strip_prefix("gfx")?,
        };
        let generation = number.get(..number.len().checked_sub(2)?)?.parse().ok()?;
        let (max_waves, vgprs, granule) = match (generation, number) {
            (_, "90a" | "940" | "941" | "942" | "950") => (8, 512, 8),
            (6..=9, _) => (10, 256, 4),
            (10, _) if number < "1030" => (20, 1024, 8),
            (_, "1100" | "1101" | "1151" | "1200" | "1201") => (16, 1536, 24),
            (10 | 11, _) => (16, 1024, 16),
            _ => return None,
        };
        let halves = if generation >= 10 && wave64 { 2 } else { 1 };
        Some(Simd {
            max_waves,
            generation,
            vgprs: vgprs / halves,
            granule: granule / halves,
        })
    }

    pub fn waves_by_vgprs(&self, vgprs: u64) -> u64 {
        (self.vgprs / self.granule / vgprs.div_ceil(self.granule).max(1)).clamp(1, self.max_waves)
    }

    pub fn waves_by_sgprs(&self, sgprs: u64) -> u64 {
        // Each threshold that is passed costs one of ten waves.
        let thresholds: &[u64] = match self.generation {
            ..=7 => &[48, 56, 64, 72, 80],
            8 | 9 => &[80, 88, 100],
            _ => return self.max_waves,
        };
        (10 - thresholds.iter().filter(|&&most| sgprs > most).count() as u64).min(self.max_waves)
    }

    /// What holds a kernel to the `waves` that LLVM reports.
    pub fn limit(&self, waves: u64, vgprs: u64, sgprs: u64, lds: u64) -> Limit {
        match waves {
            _ if waves >= self.max_waves => Limit::Hardware,
            _ if waves >= self.waves_by_vgprs(vgprs) => Limit::Vgprs,
            _ if waves >= self.waves_by_sgprs(sgprs) => Limit::Sgprs,
            _ if lds > 0 => Limit::Lds,
            _ => Limit::WorkGroup,
        }
    }
}
