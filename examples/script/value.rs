//! What scripts compute with, and the code that they run. The derive is all that the collector needs.

use std::hash::{Hash, Hasher};

use snugheap::{AnyHandle, Handle, Heap, Map, MapKey, Object, Reader};

use crate::fault::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Object)]
pub enum Value {
    Nil,
    Bool(bool),
    Number(i64),
    Text(Handle<str>),
    List(Handle<[Value]>),
    Table(Handle<Table>),
    /// A [`Closure`] or a [`Builtin`]. It has no type because a reload can turn one into the other.
    Function(AnyHandle),
}

impl Value {
    pub fn is_true(self) -> bool {
        !matches!(self, Self::Nil | Self::Bool(false))
    }

    /// Texts are equal by content, and other objects by identity.
    pub fn equals(self, other: Self, heap: &impl Reader) -> bool {
        match (self, other) {
            (Self::Text(left), Self::Text(right)) => heap.get(left) == heap.get(right),
            _ => self == other,
        }
    }
}

pub type Table = Map<Key, Value>;

/// A number or a text.
#[derive(Clone, Copy, Object)]
pub struct Key(Value);

impl Key {
    pub fn new(value: Value) -> Result<Self, Fault> {
        match value {
            Value::Number(_) | Value::Text(_) => Ok(Self(value)),
            _ => Err(Fault::script("a table's key must be a number or a text")),
        }
    }

    pub fn text(text: Handle<str>) -> Self {
        Self(Value::Text(text))
    }
}

impl MapKey for Key {
    fn hash_key(&self, heap: &impl Reader, state: &mut impl Hasher) {
        match self.0 {
            Value::Number(number) => number.hash(state),
            Value::Text(text) => heap.get(text).hash(state),
            _ => unreachable!("no other value is made a key"),
        }
    }

    fn matches(&self, stored: &Self, heap: &impl Reader) -> bool {
        self.0.equals(stored.0, heap)
    }
}

/// A function of the host's. If it fails, it must leave its arguments as they were.
#[derive(Clone, Copy, Object)]
pub struct Builtin(pub fn(&mut Heap, &[Value]) -> Result<Value, Fault>);

/// A function of the script's, with the variables that it can see.
#[derive(Clone, Copy, Object)]
pub struct Closure {
    pub function: Handle<Function>,
    pub outer: Option<Handle<Scope>>,
}

/// The variables of one call. They live for as long as a closure can reach them.
#[derive(Clone, Copy, Object)]
pub struct Scope {
    pub variables: Handle<[Value]>,
    pub outer: Option<Handle<Scope>>,
}

#[derive(Clone, Copy, Object)]
pub struct Function {
    pub code: Handle<[Op]>,
    pub parameters: usize,
    /// The parameters included.
    pub variables: usize,
}

#[derive(Clone, Copy, Object)]
pub enum Variable {
    Local { scopes_out: u32, slot: u32 },
    Global(Handle<str>),
}

/// One instruction of a stack machine. Code keeps its constants alive, as it holds their handles.
#[derive(Clone, Copy, Object)]
pub enum Op {
    Push(Value),
    Pop,
    Load(Variable),
    /// Leaves the value on the stack.
    Store(Variable),
    Jump(usize),
    JumpUnless(usize),
    Close(Handle<Function>),
    Call {
        arguments: usize,
    },
    Return,
    Yield,
}
