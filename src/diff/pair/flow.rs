//! The data flow of a body, and fingerprints that tell lookalike statements apart by where their
//! operands come from and where their results go. No fingerprint depends on a name or on the
//! order of blocks.

use crate::diff::body::{AtomKind, Body, NONE, Order, Role};
use crate::diff::key::{self, Key, mix};

/// Where an operand's value comes from: a statement, and which of its results.
#[derive(Clone, Copy)]
pub struct Source {
    pub statement: u32,
    pub result: u32,
}

const UNKNOWN: Source = Source {
    statement: NONE,
    result: 0,
};

/// Lists of varying length, one for each statement, in one allocation.
struct Lists<T> {
    items: Vec<T>,
    starts: Vec<u32>,
}

impl<T> Lists<T> {
    fn get(&self, index: u32) -> &[T] {
        &self.items[self.starts[index as usize] as usize..self.starts[index as usize + 1] as usize]
    }
}

pub struct Flow<'a> {
    pub body: &'a Body,
    sources: Lists<Source>,
    users: Lists<u32>,
    /// A statement and its operands, to depths of one and three.
    pub near: Vec<Key>,
    pub deep: Vec<Key>,
    /// Its whole expression, back to the parameters and PHIs.
    pub whole: Vec<Key>,
    /// The statements that use it.
    pub used: Vec<Key>,
}

impl<'a> Flow<'a> {
    pub fn new(body: &'a Body, walk: &[u32]) -> Self {
        let sources = find_sources(body);
        let mut flow = Self {
            body,
            users: invert(&sources),
            sources,
            near: Vec::new(),
            deep: Vec::new(),
            whole: Vec::new(),
            used: Vec::new(),
        };
        // Blind to registers, so that allocating them anew leaves the fingerprints alone.
        let shapes: Vec<Key> = body.statements.iter().map(|it| it.shape).collect();
        flow.near = flow.deepen(&shapes);
        flow.deep = flow.deepen(&flow.deepen(&flow.near));

        // Reverse postorder meets a definition before its uses, except in PHIs.
        let mut whole = flow.deep.clone();
        for &block in walk {
            for index in body.block(block).statements.clone() {
                if body.statement(index).order != Order::Entries {
                    whole[index as usize] = flow.fingerprint(index, &whole);
                }
            }
        }
        flow.whole = whole;

        let near = |&user: &u32| flow.near[user as usize];
        let used = (flow.indices()).map(|index| key::unordered(flow.users(index).iter().map(near)));
        flow.used = used.collect();
        flow
    }

    pub fn indices(&self) -> std::ops::Range<u32> {
        0..self.body.statements.len() as u32
    }

    pub fn sources(&self, statement: u32) -> &[Source] {
        self.sources.get(statement)
    }

    pub fn users(&self, statement: u32) -> &[u32] {
        self.users.get(statement)
    }

    /// Whether values flow into or out of it. In assembly they never do: it has only registers.
    pub fn is_connected(&self, statement: u32) -> bool {
        let from_value = |source: &Source| {
            source.statement != NONE && self.body.statement(source.statement).role != Role::Label
        };
        !self.users(statement).is_empty() || self.sources(statement).iter().any(from_value)
    }

    /// Digests a statement's operands, given a key for each statement that defines one.
    pub fn operands(&self, statement: u32, key_of: impl Fn(u32) -> Key) -> Key {
        let keys = self.sources(statement).iter().map(|it| match it.statement {
            NONE => 0,
            source => mix(key_of(source), it.result.into()),
        });
        self.body.statement(statement).digest(keys)
    }

    fn fingerprint(&self, statement: u32, keys: &[Key]) -> Key {
        let operands = self.operands(statement, |source| match source {
            // A change of signature must not disturb all that derives from a parameter.
            0 => 1,
            source => keys[source as usize],
        });
        mix(self.body.statement(statement).shape, operands)
    }

    fn deepen(&self, keys: &[Key]) -> Vec<Key> {
        self.indices()
            .map(|it| self.fingerprint(it, keys))
            .collect()
    }
}

/// An operand comes from its name's only definition. MIR may define a name many times; then it
/// comes from the latest definition in its block, if there is one.
fn find_sources(body: &Body) -> Lists<Source> {
    let mut latest = vec![UNKNOWN; body.names];
    let mut redefined = vec![false; body.names];
    let define = |statement: u32, latest: &mut [Source], redefined: &mut [bool]| {
        for (name, result) in body.definitions(statement).zip(0..) {
            let known = latest[name as usize].statement;
            redefined[name as usize] |= known != NONE && known != statement;
            latest[name as usize] = Source { statement, result };
        }
    };
    let statements = 0..body.statements.len() as u32;
    for statement in statements.clone() {
        define(statement, &mut latest, &mut redefined);
    }

    let mut lists = Lists {
        items: Vec::new(),
        starts: vec![0],
    };
    for statement in statements {
        let atoms = body.atoms_of(statement);
        let block = body.statement(statement).block;
        for atom in atoms.iter().filter(|atom| atom.is_operand()) {
            let source = latest[atom.key as usize];
            let reaches = !redefined[atom.key as usize]
                || (source.statement < statement
                    && body.statement(source.statement).block == block);
            lists.items.push(if reaches { source } else { UNKNOWN });
        }
        lists.starts.push(lists.items.len() as u32);
        if atoms.iter().any(|atom| atom.kind == AtomKind::Def) {
            define(statement, &mut latest, &mut redefined);
        }
    }
    lists
}

fn invert(sources: &Lists<Source>) -> Lists<u32> {
    let count = sources.starts.len() - 1;
    let known = |source: &&Source| source.statement != NONE;
    let mut starts = vec![0; count + 1];
    for source in sources.items.iter().filter(known) {
        starts[source.statement as usize + 1] += 1;
    }
    for index in 0..count {
        starts[index + 1] += starts[index];
    }
    let mut next = starts.clone();
    let mut items = vec![0; starts[count] as usize];
    for user in 0..count as u32 {
        for source in sources.get(user).iter().filter(known) {
            let place = &mut next[source.statement as usize];
            items[*place as usize] = user;
            *place += 1;
        }
    }
    Lists { items, starts }
}
