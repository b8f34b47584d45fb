//! What each instruction does, after AMD's ISA manuals, by the name that LLVM's MIR has for it.

mod access;
mod divide;
pub mod exact;
mod integer;
pub mod lanes;
mod real;
mod scalar;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::float::Format;
pub use access::{Access, Action, Space};
pub use lanes::{Denormals, Vector};
pub use scalar::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    B16,
    B32,
    B64,
    /// It differs from `B64` in how a 32-bit literal is widened.
    I64,
    /// Two singles. An inline float is the first of them.
    Pair,
    Float(Format),
    /// A bit for each lane.
    Flag,
}

impl Type {
    pub fn bits(self) -> u32 {
        match self {
            Self::B16 => 16,
            Self::B32 => 32,
            Self::B64 | Self::I64 | Self::Pair | Self::Flag => 64,
            Self::Float(format) => format.bits(),
        }
    }

    pub fn words(self) -> u32 {
        self.bits().div_ceil(32)
    }

    pub fn format(self) -> Option<Format> {
        match self {
            Self::Float(format) => Some(format),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub enum Meaning {
    #[default]
    Unknown,
    Scalar(&'static Scalar),
    /// EXEC becomes the operation's result on the source and EXEC; the old or the new one is kept.
    SaveExec {
        op: &'static Scalar,
        old: bool,
    },
    /// MIR before `si-fix-sgpr-copies` has scalar instructions on values that differ between lanes.
    ScalarByLane(&'static Scalar),
    Vector(&'static Vector),
    /// The operation on each half of its operands.
    Packed(&'static Vector),
    /// An operation on singles, any of which may be given as a half; with the half that it writes.
    Mixed(&'static Vector, Option<bool>),
    Across(Across),
    Access(Access),
    Control(Control),
}

/// Moves between lanes, or between registers chosen at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Across {
    ReadFirstLane,
    ReadLane,
    WriteLane,
    CountBelow {
        high: bool,
    },
    Swap,
    PackedMove,
    Swizzle,
    Permute {
        backward: bool,
    },
    PermuteRows {
        other: bool,
    },
    /// The second source is added to the number of the first, to that of the result, or to both.
    Indexed {
        source: bool,
        result: bool,
        of: Type,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Nothing,
    /// The same, with a constant that is printed.
    Hint,
    End,
    Trap,
    Barrier,
    Branch(Condition),
    /// With a constant that holds all counters.
    Wait,
    /// GFX10's wait for one counter: loads, local and scalar memory, or one that guards no register.
    WaitFor(Option<bool>),
    GetPc,
    SetPc,
    SwapPc,
    Call,
    GetRegister,
    SetRegister,
    /// Sets four bits of MODE, from this one on.
    SetMode(u32),
    IndexOn,
    IndexOff,
    SetIndex,
    /// A function that the code calls and does not have.
    Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Always,
    Scc(bool),
    AnyVcc(bool),
    AnyExec(bool),
    /// No debugger is attached.
    Never,
}

static VECTORS: LazyLock<FxHashMap<String, Vector>> = LazyLock::new(|| {
    let mut table = lanes::Table::default();
    integer::define(&mut table);
    real::define(&mut table);
    divide::define(&mut table);
    table.0
});

impl Meaning {
    pub fn of(name: &str) -> Self {
        let vector = |name: &str| VECTORS.get(name);
        let packed = || vector(&format!("v_{}", name.strip_prefix("v_pk_")?));
        let mixed = || {
            let (op, part) = name.split_once("_mix")?;
            let half = (part != "_f32").then_some(part == "hi_f16");
            Some(Self::Mixed(vector(&format!("{op}_f32"))?, half))
        };
        vector(name)
            .map(Self::Vector)
            .or_else(|| Scalar::named(name).map(Self::Scalar))
            .or_else(|| control(name).map(Self::Control))
            .or_else(|| across(name).map(Self::Across))
            .or_else(|| Access::named(name).map(Self::Access))
            .or_else(|| packed().map(Self::Packed))
            .or_else(mixed)
            .or_else(|| save_exec(name))
            .unwrap_or_default()
    }

    /// Its result, whether it sets flags, and its sources. Memory instructions have sizes instead.
    pub fn types(self) -> (Option<Type>, bool, [Option<Type>; 4]) {
        use Type::{B32, B64, Pair};
        let all = |types: &[Type]| std::array::from_fn(|place| types.get(place).copied());
        let (result, sources): (_, &[Type]) = match self {
            Self::Scalar(op) | Self::ScalarByLane(op) => (op.result, op.sources),
            Self::SaveExec { op, .. } => (op.result, &op.sources[..1]),
            Self::Vector(op) => return (op.result, op.flags, all(&op.sources)),
            Self::Packed(op) if op.sources[0].bits() == 32 => {
                (Some(B64), &[Pair; 3][..op.sources.len()])
            }
            Self::Packed(op) | Self::Mixed(op, _) => (Some(B32), &op.sources),
            Self::Across(Across::ReadFirstLane | Across::Swap | Across::Swizzle) => {
                (Some(B32), &[B32])
            }
            Self::Across(Across::PackedMove) => (Some(B64), &[Pair; 2]),
            Self::Across(Across::PermuteRows { .. }) => (Some(B32), &[B32; 3]),
            Self::Across(Across::Indexed { of, .. }) => return (Some(of), false, all(&[of])),
            Self::Across(_) => (Some(B32), &[B32; 2]),
            Self::Control(Control::GetPc | Control::Call) => (Some(B64), &[]),
            Self::Control(Control::SetPc) => (None, &[B64]),
            Self::Control(Control::SwapPc) => (Some(B64), &[B64]),
            Self::Control(Control::GetRegister) => (Some(B32), &[]),
            Self::Control(
                Control::SetRegister | Control::IndexOn | Control::SetIndex | Control::WaitFor(_),
            ) => (None, &[B32]),
            Self::Control(_) | Self::Access(_) | Self::Unknown => (None, &[]),
        };
        (result, false, all(sources))
    }
}

fn save_exec(name: &str) -> Option<Meaning> {
    let (op, size) = name
        .split_once("_saveexec")
        .or(name.split_once("_wrexec"))?;
    Some(Meaning::SaveExec {
        op: Scalar::named(&[op, size].concat())?,
        old: name.contains("save"),
    })
}

fn across(name: &str) -> Option<Across> {
    let indexed = |source, result| Across::Indexed {
        source,
        result,
        of: if name.ends_with("64") {
            Type::B64
        } else {
            Type::B32
        },
    };
    Some(match name {
        "v_readfirstlane_b32" => Across::ReadFirstLane,
        "v_readlane_b32" => Across::ReadLane,
        "v_writelane_b32" => Across::WriteLane,
        "v_mbcnt_lo_u32_b32" => Across::CountBelow { high: false },
        "v_mbcnt_hi_u32_b32" => Across::CountBelow { high: true },
        "v_swap_b32" => Across::Swap,
        "v_pk_mov_b32" => Across::PackedMove,
        "ds_swizzle_b32" => Across::Swizzle,
        "ds_permute_b32" => Across::Permute { backward: false },
        "ds_bpermute_b32" => Across::Permute { backward: true },
        "v_permlane16_b32" => Across::PermuteRows { other: false },
        "v_permlanex16_b32" => Across::PermuteRows { other: true },
        "v_movrels_b32" | "s_movrels_b32" | "s_movrels_b64" => indexed(true, false),
        "v_movreld_b32" | "s_movreld_b32" | "s_movreld_b64" => indexed(false, true),
        "v_movrelsd_b32" => indexed(true, true),
        _ => return None,
    })
}

fn control(name: &str) -> Option<Control> {
    use Control::*;
    Some(match name {
        "s_nop" | "s_sleep" | "s_setprio" | "s_clause" | "s_inst_prefetch" | "s_waitcnt_depctr"
        | "s_incperflevel" | "s_decperflevel" => Hint,
        // Memory is coherent here, so there is no cache to flush.
        "v_nop" | "ds_nop" | "s_wakeup" | "s_icache_inv" | "s_dcache_inv" | "s_dcache_inv_vol"
        | "s_dcache_wb" | "s_dcache_wb_vol" | "s_gl1_inv" | "buffer_wbinvl1"
        | "buffer_wbinvl1_vol" | "buffer_wbinvl1_sc" | "buffer_gl0_inv" | "buffer_gl1_inv"
        | "buffer_wbl2" | "buffer_invl2" => Nothing,
        "s_endpgm" => End,
        "s_trap" | "s_code_end" => Trap,
        "s_barrier" => Barrier,
        "s_branch" => Branch(Condition::Always),
        "s_cbranch_scc0" | "s_cbranch_scc1" => Branch(Condition::Scc(name.ends_with('1'))),
        "s_cbranch_vccz" | "s_cbranch_vccnz" => Branch(Condition::AnyVcc(name.ends_with("nz"))),
        "s_cbranch_execz" | "s_cbranch_execnz" => Branch(Condition::AnyExec(name.ends_with("nz"))),
        _ if name.starts_with("s_cbranch_cdbg") => Branch(Condition::Never),
        "s_waitcnt" => Wait,
        "s_waitcnt_vmcnt" => WaitFor(Some(false)),
        "s_waitcnt_lgkmcnt" => WaitFor(Some(true)),
        "s_waitcnt_vscnt" | "s_waitcnt_expcnt" => WaitFor(None),
        "s_getpc_b64" => GetPc,
        "s_setpc_b64" => SetPc,
        "s_swappc_b64" => SwapPc,
        "s_call_b64" => Call,
        "s_getreg_b32" => GetRegister,
        "s_setreg_b32" | "s_setreg_imm32_b32" => SetRegister,
        "s_round_mode" => SetMode(0),
        "s_denorm_mode" => SetMode(4),
        "s_set_gpr_idx_on" => IndexOn,
        "s_set_gpr_idx_off" => IndexOff,
        "s_set_gpr_idx_idx" => SetIndex,
        _ => return None,
    })
}

/// `count` bits from bit `first` on.
#[inline(always)]
pub fn field(value: u64, first: u32, count: u32) -> u64 {
    value >> first & !u64::MAX.checked_shl(count).unwrap_or(0)
}

/// The same, with the highest as its sign. Past the top of the value, its own sign goes on.
#[inline(always)]
pub fn signed_field(value: i64, first: u32, count: u32) -> i64 {
    match count {
        0 => 0,
        _ => (value >> first) << (64 - count.min(64)) >> (64 - count.min(64)),
    }
}
