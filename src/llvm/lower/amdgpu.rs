//! AMDGPU's intrinsics, and those by which R600 and NVPTX ask for ids and barriers.
//!
//! The structuriser's masks are followed lane by lane: a mask holds only the lane's own bit, which
//! is all that decides where the lane goes.

use llvm_sys::LLVMOpcode as Opcode;

use super::call::Call;
use super::constant::{is_pointer_cast, opcode, operand, small};
use super::types::Type;
use super::{Lowered, Lowerer};
use crate::float::Format;
use crate::llvm::ir::{Module, Value};
use crate::llvm::program::{Atomic, Int, Op, Query, Real, Word, address};
use crate::target::Target;

const QUERIES: [(&str, Query); 11] = [
    ("workitem.id", Query::LocalId),
    ("workgroup.id", Query::GroupId),
    ("read.tidig", Query::LocalId),
    ("read.tgid", Query::GroupId),
    ("read.local.size", Query::LocalSize),
    ("read.ngroups", Query::GroupCount),
    ("read.global.size", Query::GlobalSize),
    ("read.ptx.sreg.tid", Query::LocalId),
    ("read.ptx.sreg.ctaid", Query::GroupId),
    ("read.ptx.sreg.ntid", Query::LocalSize),
    ("read.ptx.sreg.nctaid", Query::GroupCount),
];

const BARRIERS: [&str; 6] = [
    "s.barrier",
    "s.barrier.wait",
    "group.barrier",
    "barrier0",
    "bar.sync",
    "barrier.cta.sync.aligned.all",
];

const NO_EFFECT: [&str; 13] = [
    "end.cf",
    "s.waitcnt",
    "s.barrier.signal",
    "wave.barrier",
    "sched.barrier",
    "sched.group.barrier",
    "s.sleep",
    "s.nop",
    "s.setprio",
    "buffer.wbinvl1",
    "membar.cta",
    "membar.gl",
    "membar.sys",
];

pub(super) fn wave_size(module: Module, target: &Target) -> u32 {
    let stated = |key| {
        module
            .functions()
            .find_map(|function| function.string_attribute(key))
    };
    let features = stated("target-features").unwrap_or_default() + &target.features;
    let cpu = stated("target-cpu").unwrap_or(target.cpu.clone());
    let narrow = target.triple.starts_with("nvptx")
        || features.contains("+wavefrontsize32")
        || cpu.starts_with("gfx1");
    if narrow && !features.contains("+wavefrontsize64") {
        32
    } else {
        64
    }
}

impl Lowerer {
    pub fn target_intrinsic(&self, call: &Call) -> Lowered<Option<Vec<Word>>> {
        let (emit, name) = (
            &self.emit,
            call.name.split_once('.').map_or("", |(_, name)| name),
        );
        let word = |place: usize| call.arguments[place][0];
        let bits = || self.layout.bits(call.of);
        if let Some((what, axis @ ("x" | "y" | "z"))) = name.rsplit_once('.')
            && let Some(&(_, query)) = QUERIES.iter().find(|(known, _)| *known == what)
        {
            let dimension = emit.number(32, u64::from(axis.as_bytes()[0] - b'x'));
            return Ok(Some(vec![emit.resize(
                emit.query(query, dimension),
                bits(),
                false,
            )]));
        }
        let within = |start: u64, end: u64| {
            emit.with(Int::Ult, emit.with(Int::Sub, word(0), start), end - start)
        };
        Ok(Some(match name {
            _ if NO_EFFECT.contains(&name) => Vec::new(),
            _ if BARRIERS.contains(&name) => {
                emit.push(Op::Barrier);
                Vec::new()
            }
            "unreachable" => {
                self.never("reaches code that is marked unreachable");
                Vec::new()
            }
            "kernarg.segment.ptr" => vec![emit.number(bits(), address::ARGUMENTS)],
            "dispatch.ptr" => vec![emit.number(bits(), address::DISPATCH)],
            "implicitarg.ptr" => {
                emit.program.borrow_mut().hsa_arguments |= self.reads_hsa_fields(call.value);
                vec![emit.number(bits(), address::IMPLICIT_ARGUMENTS)]
            }
            "is.shared" => vec![within(address::LOCAL.start, address::LOCAL_ARGUMENTS.end)],
            "is.private" => vec![within(address::PRIVATE.start, address::PRIVATE.end)],
            "addrspacecast.nonnull" => vec![emit.resize(word(0), bits(), false)],
            "if" => vec![
                word(0),
                emit.resize(
                    emit.not(word(0)),
                    self.layout.bits(call.of.member(1)),
                    false,
                ),
            ],
            "else" => vec![
                emit.with(Int::Ne, word(0), 0),
                emit.with(Int::Xor, word(0), 1),
            ],
            "if.break" => vec![emit.int(Int::Or, word(1), emit.resize(word(0), bits(), false))],
            "loop" => vec![emit.with(Int::Ne, word(0), 0)],
            "atomic.inc" => {
                vec![self.atomic(Atomic::Increment, word(0), &call.arguments[1], None)?]
            }
            "atomic.dec" => {
                vec![self.atomic(Atomic::Decrement, word(0), &call.arguments[1], None)?]
            }
            "ds.fadd" | "global.atomic.fadd" | "flat.atomic.fadd" => {
                vec![self.atomic(Atomic::FAdd, word(0), &call.arguments[1], None)?]
            }
            _ if self.layout.size(call.of) == 0 => return Ok(None),
            _ => self.each(call.of, &call.arguments, |words| {
                match self.across_lanes(call, name, words)? {
                    Some(word) => {
                        emit.program.borrow_mut().wave_size = Some(self.wave_size);
                        Ok(word)
                    }
                    None => self.arithmetic(call, name, words),
                }
            })?,
        }))
    }

    /// Clover's implicit arguments are four 32-bit words. Only HSA's have anything else.
    fn reads_hsa_fields(&self, pointer: Value) -> bool {
        let mut open = vec![(pointer, 0)];
        while let Some((pointer, offset)) = open.pop() {
            for user in pointer.users() {
                if opcode(user) == Opcode::LLVMLoad as u32
                    && (offset >= 16 || self.layout.size(Type::of(user)) == 2)
                {
                    return true;
                } else if opcode(user) == Opcode::LLVMGetElementPtr as u32 && user != pointer {
                    open.extend(
                        self.offsets(user)
                            .map(|(more, _)| (user, more.wrapping_add(offset))),
                    );
                } else if is_pointer_cast(user) {
                    open.push((user, offset));
                }
            }
        }
        false
    }

    fn across_lanes(&self, call: &Call, name: &str, words: &[Word]) -> Lowered<Option<Word>> {
        let (emit, bits) = (&self.emit, self.layout.bits(call.of.scalar()));
        let own = || emit.query(Query::Lane, emit.number(32, 0));
        let ballot = |test: Word| {
            emit.resize(
                emit.make(64, |to| Op::Ballot { to, test: test.reg }),
                bits,
                false,
            )
        };
        let read = |from: Word, lane: Option<Word>| {
            emit.make(from.bits, |to| Op::ReadLane {
                to,
                from: from.reg,
                lane: lane.map(|lane| lane.reg),
            })
        };
        let predicate = || small(operand(call.value, 2)).unwrap_or(0);
        Ok(Some(match name {
            _ if bits > 64 => return Ok(None),
            "wavefrontsize" | "read.ptx.sreg.warpsize" => emit.number(bits, self.wave_size.into()),
            "read.ptx.sreg.laneid" => emit.resize(own(), bits, false),
            "ballot" => ballot(words[0]),
            "icmp" => ballot(self.compare(predicate() as u32, words[0], words[1])?),
            "fcmp" => ballot(emit.real(
                Real::Compare(predicate() as u8),
                Type::of(operand(call.value, 0)).real()?,
                0,
                &words[..2],
            )),
            "inverse.ballot" => emit.resize(
                emit.int(Int::LShr, emit.resize(words[0], 64, false), own()),
                1,
                false,
            ),
            "readfirstlane" => read(words[0], None),
            "readlane" => read(words[0], Some(words[1])),
            "ds.bpermute" => read(words[1], Some(emit.with(Int::LShr, words[0], 2))),
            "writelane" => emit.select(
                emit.int(Int::Eq, own(), emit.resize(words[1], 64, false)),
                words[0],
                words[2],
            ),
            "mbcnt.lo" | "mbcnt.hi" => {
                let below = emit.with(Int::Sub, emit.int(Int::Shl, emit.number(64, 1), own()), 1);
                let counted = emit.int(
                    Int::And,
                    words[0],
                    emit.cut(&[below], if name == "mbcnt.lo" { 0 } else { 32 }, 32),
                );
                emit.int(
                    Int::Add,
                    words[1],
                    emit.int(Int::CountOnes, counted, counted),
                )
            }
            _ => return Ok(None),
        }))
    }

    fn arithmetic(&self, call: &Call, name: &str, words: &[Word]) -> Lowered<Word> {
        let unknown = || format!("the intrinsic llvm.{}", call.name);
        let (emit, &a) = (&self.emit, words.first().ok_or_else(unknown)?);
        let format = || Type::of(operand(call.value, 0)).real();
        let exact = |op, words: &[Word]| Lowered::Ok(emit.real(op, format()?, 0, words));
        let near = |op, ulps, words: &[Word]| {
            Lowered::Ok(self.rounded(call.value, op, format()?, ulps, words))
        };
        let product24 = |signed| {
            let wide = |word| emit.resize(emit.resize(word, 24, false), 64, signed);
            emit.int(Int::Mul, wide(a), wide(words[1]))
        };
        Ok(match name {
            // LLVM's sequences for dividing integers need this one rounded correctly.
            "rcp" => exact(Real::Div, &[emit.real_number(format()?, 1.0), a])?,
            "rsq" | "recipsqrt.ieee" => near(Real::Rsqrt, 1, words)?,
            "sqrt" => near(Real::Sqrt, 1, words)?,
            "exp2" => near(Real::Exp2, 1, words)?,
            "log" => near(Real::Log2, 1, words)?,
            "sin" => near(Real::SinTurns, 4, words)?,
            "cos" => near(Real::CosTurns, 4, words)?,
            "fdiv.fast" => near(Real::Div, 3, words)?,
            "ldexp" => self.element(call, "ldexp", words)?,
            "frexp.mant" => exact(Real::Fraction, words)?,
            "frexp.exp" => emit.resize(
                exact(Real::Exponent, words)?,
                self.layout.bits(call.of),
                true,
            ),
            "class" => exact(Real::Class, words)?,
            "fmad.ftz" => exact(Real::Add, &[exact(Real::Mul, &words[..2])?, words[2]])?,
            "fract" => {
                let below_one = emit.number(a.bits, format()?.encode(1.0) - 1);
                exact(
                    Real::Minimum,
                    &[
                        exact(Real::Sub, &[a, exact(Real::Floor, words)?])?,
                        below_one,
                    ],
                )?
            }
            "fmed3" => {
                let (low, high) = (
                    exact(Real::Min, &words[..2])?,
                    exact(Real::Max, &words[..2])?,
                );
                let unordered = |pair: &[Word]| exact(Real::Compare(8), pair);
                let any_nan = emit.int(Int::Or, unordered(&words[..2])?, unordered(&words[1..])?);
                emit.select(
                    any_nan,
                    exact(Real::Min, &[low, words[2]])?,
                    exact(Real::Max, &[low, exact(Real::Min, &[high, words[2]])?])?,
                )
            }
            "fmul.legacy" => {
                let zero = emit.real_number(Format::Single, 0.0);
                let is_zero = |word| exact(Real::Compare(1), &[word, zero]);
                emit.select(
                    emit.int(Int::Or, is_zero(a)?, is_zero(words[1])?),
                    zero,
                    exact(Real::Mul, words)?,
                )
            }
            "mul.i24" | "mul.u24" => emit.resize(
                product24(name == "mul.i24"),
                self.layout.bits(call.of),
                false,
            ),
            "mulhi.i24" | "mulhi.u24" => emit.cut(&[product24(name == "mulhi.i24")], 32, 32),
            "ubfe" | "sbfe" if a.bits == 32 => {
                let field = |word| emit.resize(emit.with(Int::And, word, 31), 64, false);
                let (shift, width) = (
                    if name == "sbfe" { Int::AShr } else { Int::LShr },
                    field(words[2]),
                );
                let moved = emit.int(shift, emit.resize(a, 64, name == "sbfe"), field(words[1]));
                let spare = emit.with(Int::And, emit.int(Int::Sub, emit.number(64, 64), width), 63);
                let kept = emit.int(shift, emit.int(Int::Shl, moved, spare), spare);
                emit.select(
                    emit.with(Int::Eq, width, 0),
                    emit.number(32, 0),
                    emit.resize(kept, 32, false),
                )
            }
            "sffbh" => {
                let flipped = emit.select(emit.is_negative(a), emit.not(a), a);
                emit.select(
                    emit.with(Int::Eq, flipped, 0),
                    emit.all_ones(a.bits),
                    emit.int(Int::LeadingZeros, flipped, flipped),
                )
            }
            "alignbyte" => {
                let by = emit.resize(
                    emit.with(Int::Shl, emit.with(Int::And, words[2], 3), 3),
                    64,
                    false,
                );
                emit.resize(
                    emit.int(Int::LShr, emit.cut(&[words[1], a], 0, 64), by),
                    32,
                    false,
                )
            }
            "perm" => {
                let both = emit.cut(&[words[1], a], 0, 64);
                let from = |bit| {
                    emit.int(
                        Int::LShr,
                        both,
                        emit.resize(emit.with(Int::And, bit, 63), 64, false),
                    )
                };
                let byte = |choice: Word| {
                    let plain = emit.resize(from(emit.with(Int::Shl, choice, 3)), 8, false);
                    let sign = emit.resize(
                        emit.resize(
                            from(emit.with(Int::Or, emit.with(Int::Shl, choice, 4), 15)),
                            1,
                            false,
                        ),
                        8,
                        true,
                    );
                    let fixed = emit.resize(emit.with(Int::Ne, choice, 12), 8, true);
                    emit.select(
                        emit.with(Int::Ult, choice, 8),
                        plain,
                        emit.select(emit.with(Int::Ult, choice, 12), sign, fixed),
                    )
                };
                emit.cut(
                    &emit
                        .repack(&[words[2]], 8)
                        .into_iter()
                        .map(byte)
                        .collect::<Vec<_>>(),
                    0,
                    32,
                )
            }
            _ => return Err(unknown()),
        })
    }
}
