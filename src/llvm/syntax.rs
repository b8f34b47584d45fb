//! libclang's syntax tree, as a flat list of the stretches of text that a reducer can work on.

use std::ptr::null_mut;

use clang_sys::*;

use super::api::c_string;
use super::libclang::{diagnostics, string};
use super::protocol::{Node, Parse, Role, Syntax, Wanted};
use crate::failure::Severity;

struct Walk {
    file: CXFile,
    bodies: bool,
    nodes: Vec<Node>,
}

pub(super) fn read(unit: CXTranslationUnit, request: &Parse) -> Syntax {
    let name = c_string(&request.file.to_string_lossy());
    let mut walk = Walk {
        // SAFETY: the unit lives until the job ends.
        file: unsafe { clang_getFile(unit, name.as_ptr()) },
        bodies: request.wanted == Wanted::Tree,
        nodes: Vec::new(),
    };
    // SAFETY: `visit` takes the pointer for a `Walk`, and only while this call lasts.
    unsafe {
        clang_visitChildren(
            clang_getTranslationUnitCursor(unit),
            visit,
            (&raw mut walk).cast(),
        )
    };
    let errors = diagnostics(unit)
        .into_iter()
        .filter(|diagnostic| diagnostic.severity == Severity::Error);
    Syntax {
        nodes: walk.nodes,
        errors: errors.map(|error| error.message).collect(),
    }
}

extern "C" fn visit(cursor: CXCursor, _: CXCursor, walk: CXClientData) -> CXChildVisitResult {
    // SAFETY: `read` passes its `Walk`, and the cursor is libclang's own.
    unsafe {
        let walk = &mut *walk.cast::<Walk>();
        let extent = clang_getCursorExtent(cursor);
        let ends = [clang_getRangeStart(extent), clang_getRangeEnd(extent)];
        let [Some(start), Some(end)] = ends.map(|end| offset(end, walk.file)) else {
            return CXChildVisit_Continue;
        };
        let Some(role) = role(clang_getCursorKind(cursor)) else {
            return CXChildVisit_Continue;
        };
        let label = match role {
            Role::Expression => string(clang_getTypeSpelling(clang_getCursorType(cursor))),
            _ if role.declares() => string(clang_getCursorSpelling(cursor)),
            _ => String::new(),
        };
        walk.nodes.push(Node {
            role,
            span: start as usize..end as usize,
            label,
        });
        if walk.bodies || role == Role::Type {
            CXChildVisit_Recurse
        } else {
            CXChildVisit_Continue
        }
    }
}

/// Where in `wanted` this is; for a macro, where it is used.
unsafe fn offset(location: CXSourceLocation, wanted: CXFile) -> Option<u32> {
    let (mut file, mut offset) = (null_mut(), 0);
    // SAFETY: libclang allows a null pointer for what is not wanted.
    unsafe {
        clang_getExpansionLocation(location, &mut file, null_mut(), null_mut(), &mut offset);
        (clang_File_isEqual(file, wanted) != 0).then_some(offset)
    }
}

fn role(kind: CXCursorKind) -> Option<Role> {
    const ROLES: [(CXCursorKind, Role); 12] = [
        (CXCursor_FunctionDecl, Role::Function),
        (CXCursor_ParmDecl, Role::Parameter),
        (CXCursor_VarDecl, Role::Variable),
        (CXCursor_FieldDecl, Role::Field),
        (CXCursor_EnumConstantDecl, Role::Enumerator),
        (CXCursor_TypedefDecl, Role::Type),
        (CXCursor_StructDecl, Role::Type),
        (CXCursor_UnionDecl, Role::Type),
        (CXCursor_EnumDecl, Role::Type),
        (CXCursor_CompoundStmt, Role::Block),
        (CXCursor_DeclStmt, Role::Locals),
        (CXCursor_InitListExpr, Role::List),
    ];
    let known = ROLES.iter().find(|(known, _)| *known == kind);
    // SAFETY: both only compare numbers.
    known.map(|(_, role)| *role).or_else(|| unsafe {
        if clang_isExpression(kind) != 0 {
            Some(Role::Expression)
        } else {
            (clang_isStatement(kind) != 0).then_some(Role::Statement)
        }
    })
}
