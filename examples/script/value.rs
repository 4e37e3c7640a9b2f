//! What scripts compute with, and the code that they run. The derive is all that the collector needs.

use snugheap::{AnyHandle, Handle, Heap, Map, Object};

use crate::fault::Fault;
use crate::weak::WeakMaps;

/// Objects are equal by identity. Texts are interned, so for them that is equality of content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Object)]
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

    pub fn object(self) -> Option<AnyHandle> {
        match self {
            Self::Nil | Self::Bool(_) | Self::Number(_) => None,
            Self::Text(text) => Some(text.into()),
            Self::List(list) => Some(list.into()),
            Self::Table(table) => Some(table.into()),
            Self::Function(function) => Some(function),
        }
    }
}

pub type Table = Map<Value, Value>;

/// A function of the host's. If it fails, it must leave its arguments as they were.
#[derive(Clone, Copy, Object)]
pub struct Builtin(pub fn(&mut Heap, WeakMaps, &[Value]) -> Result<Value, Fault>);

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
