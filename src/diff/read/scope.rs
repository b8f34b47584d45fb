//! What reading one function needs to know of its module, and of the module it is compared with.

use memchr::memmem;
use rustc_hash::FxHashMap;

use super::address::DataLayout;
use super::{attributes, nodes};
use crate::diff::key::{self, Key};
use crate::listing::{Language, Listing, SymbolId, SymbolKind};

pub struct Scope<'a> {
    pub listing: &'a Listing,
    /// What stands for each global, and for each type and metadata node that the listing defines.
    pub keys: FxHashMap<SymbolId, Key>,
    /// The attributes in each group that the listing defines.
    pub groups: FxHashMap<SymbolId, Vec<Key>>,
    pub data_layout: Option<DataLayout<'a>>,
    /// One side has typed pointers and the other has not. Pointees then count for nothing, and
    /// neither do the casts between them.
    pub erases_pointees: bool,
    /// One side's lifetime markers have a size, which they lost in LLVM 22.
    pub erases_lifetime_sizes: bool,
}

impl<'a> Scope<'a> {
    /// `renamed` gives, for each side, the key of each global that is not known by its name.
    pub fn pair(listings: [&'a Listing; 2], renamed: [&FxHashMap<&str, Key>; 2]) -> [Self; 2] {
        let differ = |test: fn(&Listing) -> bool| {
            listings[0].language == Language::Ir && test(listings[0]) != test(listings[1])
        };
        let erases_pointees = differ(has_typed_pointers);
        let erases_lifetime_sizes = differ(has_lifetime_sizes);
        let mut scopes = [0, 1].map(|side| {
            let listing = listings[side];
            let mut scope = Self {
                listing,
                keys: FxHashMap::default(),
                groups: FxHashMap::default(),
                data_layout: DataLayout::of(listing),
                erases_pointees,
                erases_lifetime_sizes,
            };
            for (symbol, id) in listing.symbols.iter().zip((0..).map(SymbolId)) {
                match symbol.kind {
                    SymbolKind::Global => {
                        let name = listing.name(id);
                        let key = renamed[side].get(name).copied();
                        scope
                            .keys
                            .insert(id, key.unwrap_or_else(|| scope.key_of_global(name)));
                    }
                    SymbolKind::Attributes => {
                        let group = attributes::group_of(listing, id);
                        let keys = group.map(|it| it.iter().map(|it| key::of_text(it)).collect());
                        scope.groups.extend(keys.map(|keys| (id, keys)));
                    }
                    _ => {}
                }
            }
            scope
        });
        nodes::add_keys(&mut scopes);
        scopes
    }

    /// An intrinsic's name spells the types that it is used with: `llvm.memcpy.p0i8.p1i8.i64`
    /// became `llvm.memcpy.p0.p1.i64`.
    pub fn key_of_global(&self, name: &str) -> Key {
        if !(self.erases_pointees && name.starts_with("llvm.")) {
            return key::of_text(name);
        }
        key::ordered(name.split('.').map(|part| {
            let digits = part.bytes().skip(1).take_while(u8::is_ascii_digit).count();
            let is_pointer = part.starts_with('p') && digits > 0;
            key::of_text(if is_pointer { &part[..=digits] } else { part })
        }))
    }
}

/// Whether a `*` stands outside strings and comments.
fn has_typed_pointers(listing: &Listing) -> bool {
    let text = listing.text().as_bytes();
    let mut from = 0;
    while let Some(star) = memchr::memchr(b'*', &text[from..]).map(|at| from + at) {
        let start = memchr::memrchr(b'\n', &text[..star]).map_or(0, |at| at + 1);
        from = memchr::memchr(b'\n', &text[star..]).map_or(text.len(), |at| star + at);
        let outside_strings = text[start..from].split(|&byte| byte == b'"').step_by(2);
        if outside_strings
            .flatten()
            .find(|byte| matches!(byte, b'*' | b';'))
            == Some(&b'*')
        {
            return true;
        }
    }
    false
}

fn has_lifetime_sizes(listing: &Listing) -> bool {
    let text = listing.text();
    let call = memmem::find(text.as_bytes(), b"@llvm.lifetime.").map(|at| &text[at..]);
    call.and_then(|call| call.split_once('('))
        .is_some_and(|(_, arguments)| arguments.starts_with("i64"))
}
