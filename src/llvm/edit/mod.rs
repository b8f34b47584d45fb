//! Edits that make a module smaller, for `reduce`, and cut one function out of it, for `bisect` and reports.
//!
//! A reduction lists the places where it could act, its sites, in an order that depends only on the
//! module, and acts on those chosen. It knows nothing of failures or of searching.

mod flow;
mod globals;
mod repair;
mod signature;
mod size;
mod text;
mod values;
mod window;
mod workshop;

use std::ops::Range;

use llvm_sys::prelude::LLVMContextRef;
use serde::{Deserialize, Serialize};

use super::api::c;
use super::ir::Module;
use super::protocol::Code;
use crate::worker::serve;
pub use size::Size;
use workshop::{StandIn, Workshop};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Reduction {
    Functions,
    Globals,
    Initialisers,
    DebugInfo,
    /// Keeps the chosen instructions, as one block.
    StraightWindow,
    /// Keeps the chosen instructions, with the control flow among them.
    Window,
    Blocks,
    FirstEdges,
    LastEdges,
    Cases,
    Jumps,
    InstructionsToZero,
    InstructionsToArguments,
    InstructionsToLoads,
    InstructionsToOne,
    InstructionsToPoison,
    InstructionsAlone,
    FirstOperands,
    LastOperands,
    Neighbours,
    Returns,
    OperandsToZero,
    OperandsToArguments,
    Arguments,
    Metadata,
    Attributes,
    Flags,
    Types,
    Names,
}

impl Reduction {
    fn apply(self, shop: &mut Workshop) {
        match self {
            Self::Functions => globals::functions(shop),
            Self::Globals => globals::unused(shop),
            Self::Initialisers => globals::initialisers(shop),
            Self::DebugInfo => globals::debug_info(shop),
            Self::StraightWindow => window::straight(shop),
            Self::Window => window::with_flow(shop),
            Self::Blocks => flow::blocks(shop),
            Self::FirstEdges => flow::edges(shop, false),
            Self::LastEdges => flow::edges(shop, true),
            Self::Cases => flow::cases(shop),
            Self::Jumps => flow::jumps(shop),
            Self::InstructionsToZero => values::instructions(shop, StandIn::Zero, true),
            Self::InstructionsToArguments => values::instructions(shop, StandIn::Argument, true),
            Self::InstructionsToLoads => values::instructions(shop, StandIn::Load, true),
            Self::InstructionsToOne => values::instructions(shop, StandIn::One, true),
            Self::InstructionsToPoison => values::instructions(shop, StandIn::Poison, true),
            Self::InstructionsAlone => values::instructions(shop, StandIn::Argument, false),
            Self::FirstOperands => values::forward(shop, false),
            Self::LastOperands => values::forward(shop, true),
            Self::Neighbours => values::neighbours(shop),
            Self::Returns => signature::returns(shop),
            Self::OperandsToZero => values::operands(shop, StandIn::Zero),
            Self::OperandsToArguments => values::operands(shop, StandIn::Argument),
            Self::Arguments => signature::arguments(shop),
            Self::Metadata => text::metadata(shop),
            Self::Attributes => text::attributes(shop),
            Self::Flags => text::flags(shop),
            Self::Types => text::types(shop),
            Self::Names => globals::names(shop),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Edit {
    /// Only measure.
    Nothing,
    Reduce(Reduction, Range<u32>),
    /// Keep the body of this function, and, if `callees`, those of all that it refers to.
    Focus {
        function: String,
        callees: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct EditRequest {
    pub code: Code,
    pub edit: Edit,
    /// Give the result as text, not as bitcode.
    pub text: bool,
    /// The code is for an LLVM that has no `poison`.
    pub old: bool,
    /// Values that the failure's message names.
    pub suspects: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Edited {
    /// How many sites the reduction has in the module as it came.
    pub sites: u32,
    /// A valid module, or why there is none.
    pub result: Result<(Code, Size), String>,
    /// The place of the first suspect among the result's instructions.
    pub suspect: Option<u32>,
}

/// Answers requests until phiscope hangs up. Each gets a new context, so nothing piles up.
pub(super) fn serve() {
    while let Some(request) = serve::receive::<EditRequest>() {
        // Warnings, as of debug information that is dropped, go nowhere.
        let [context, spare] = [(); 2].map(|()| c!(LLVMContextCreate()));
        let edited = match Module::parse(context, &request.code.name, &request.code.bytes) {
            Ok(module) => edit(module, spare, &request),
            Err(error) => Edited {
                sites: 0,
                result: Err(error),
                suspect: None,
            },
        };
        serve::send(&edited);
        [context, spare]
            .into_iter()
            .for_each(|context| c!(LLVMContextDispose(context)));
    }
}

fn edit(module: Module, spare: LLVMContextRef, request: &EditRequest) -> Edited {
    let chosen = if let Edit::Reduce(_, chosen) = &request.edit {
        chosen.clone()
    } else {
        0..0
    };
    let mut shop = Workshop::new(module, chosen, request.old);
    match &request.edit {
        Edit::Nothing => {}
        Edit::Reduce(reduction, _) => reduction.apply(&mut shop),
        Edit::Focus { function, callees } => globals::focus(&mut shop, function, *callees),
    }
    let sites = shop.sites;
    if matches!(&request.edit, Edit::Reduce(_, chosen) if chosen.is_empty()) {
        return Edited {
            sites,
            result: Err("no site is chosen".into()),
            suspect: None,
        };
    }
    let finished = shop
        .finish(spare)
        .and_then(|module| module.verify().map(|()| module));
    let is_suspect = |name: &[u8]| {
        request
            .suspects
            .iter()
            .any(|suspect| suspect.as_bytes() == name)
    };
    let suspect = finished
        .as_ref()
        .ok()
        .filter(|_| !request.suspects.is_empty())
        .and_then(|module| {
            window::sites(*module)
                .iter()
                .position(|instruction| is_suspect(instruction.name_bytes()))
                .map(|place| place as u32)
        });
    let result = finished.map(|module| {
        let bytes = match &request.edit {
            _ if request.text => text::for_people(module, request.old).into_bytes(),
            // The order of uses is kept until a reduction has shown that the failure does without it.
            Edit::Nothing | Edit::Focus { .. } => super::cxx::bitcode(module.0),
            Edit::Reduce(..) => module.plain_bitcode(),
        };
        (Code::ir(&request.code.name, bytes), Size::of(module))
    });
    Edited {
        sites,
        result,
        suspect,
    }
}
