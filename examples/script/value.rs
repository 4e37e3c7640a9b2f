//! What scripts compute with, and the code that they run. The derive is all that the collector needs.

use snugheap::{AnyHandle, Handle, Heap, Object};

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
    pub fn equals(self, other: Self, heap: &Heap) -> bool {
        match (self, other) {
            (Self::Text(left), Self::Text(right)) => heap[left] == heap[right],
            _ => self == other,
        }
    }
}

/// A hash table with open addressing. A slot whose key is nil is empty.
#[derive(Clone, Copy, Object)]
pub struct Table {
    pub slots: Handle<[(Value, Value)]>,
    pub len: usize,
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
