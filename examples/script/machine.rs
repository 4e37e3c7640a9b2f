//! Runs one instruction at a time, on stacks that live in the heap and count against its budget.
//!
//! Every instruction allocates first and changes the machine last. So one that fails has left only garbage,
//! and can run again after a collection.

use snugheap::{Handle, Heap, Object, Roots};

use crate::fault::Fault;
use crate::value::{Builtin, Closure, Function, Op, Scope, Table, Value, Variable};
use crate::weak::WeakMaps;

/// Between instructions, this reaches every value that is still in use: it is the only root.
#[derive(Clone, Copy, Object)]
pub struct Machine {
    pub globals: Handle<Table>,
    pub weak: WeakMaps,
    stack: Handle<[Value]>,
    frames: Handle<[Frame]>,
}

/// A call under way. It holds its own code, so it ends in the version that it began in.
#[derive(Clone, Copy, Object)]
struct Frame {
    code: Handle<[Op]>,
    next: usize,
    scope: Handle<Scope>,
}

#[derive(Debug, PartialEq)]
pub enum Stop {
    Yielded,
    /// The value is not rooted: it is good until the runtime next runs.
    Finished(Value),
}

impl Machine {
    pub fn new(heap: &mut Heap) -> Result<Self, Fault> {
        Ok(Self {
            globals: heap.alloc_map()?,
            weak: WeakMaps::new(heap)?,
            stack: heap.alloc_slice(&[])?,
            frames: heap.alloc_slice(&[])?,
        })
    }

    pub fn name_roots(self, roots: &mut Roots<'_>) {
        roots.add(&self);
        self.weak.add_notes(roots);
    }

    /// Abandons every call, and gives back the room that they took. It works on a full heap.
    pub fn unwind(self, heap: &mut Heap) -> Result<(), Fault> {
        heap.truncate(self.stack, 0)?;
        heap.truncate(self.frames, 0)?;
        heap.shrink_to_fit(self.stack)?;
        Ok(heap.shrink_to_fit(self.frames)?)
    }

    pub fn enter(self, heap: &mut Heap, closure: Closure, arguments: &[Value]) -> Result<(), Fault> {
        let Function { code, parameters, variables } = heap[closure.function];
        if arguments.len() != parameters {
            return Err(Fault::script(format!("expected {parameters} arguments, got {}", arguments.len())));
        }
        let variables =
            heap.alloc_slice_with(variables, |slot| *arguments.get(slot).unwrap_or(&Value::Nil))?;
        let scope = heap.alloc(Scope { variables, outer: closure.outer })?;
        Ok(heap.push(self.frames, Frame { code, next: 0, scope })?)
    }

    pub fn step(self, heap: &mut Heap) -> Result<Option<Stop>, Fault> {
        let Some(depth) = heap[self.frames].len().checked_sub(1) else {
            return Ok(Some(Stop::Finished(heap.pop(self.stack)?.unwrap_or(Value::Nil))));
        };
        let Frame { code, next, scope } = heap[self.frames][depth];
        let (op, mut next) = (heap[code][next], next + 1);
        match op {
            Op::Push(value) => heap.push(self.stack, value)?,
            Op::Pop => _ = heap.pop(self.stack)?,
            Op::Load(variable) => heap.push(self.stack, self.load(heap, scope, variable)?)?,
            Op::Store(variable) => self.store(heap, scope, variable)?,
            Op::Jump(target) => next = target,
            Op::JumpUnless(target) => {
                if !heap.pop(self.stack)?.is_some_and(Value::is_true) {
                    next = target;
                }
            }
            Op::Close(function) => {
                let closure = heap.alloc(Closure { function, outer: Some(scope) })?;
                heap.push(self.stack, Value::Function(closure.into()))?;
            }
            Op::Call { arguments } => self.call(heap, arguments)?,
            Op::Return => {
                heap.pop(self.frames)?;
                return Ok(None);
            }
            Op::Yield => {}
        }
        heap[self.frames][depth].next = next;
        Ok(matches!(op, Op::Yield).then_some(Stop::Yielded))
    }

    /// The function and its arguments stay on the stack, and so rooted, until nothing more can fail.
    fn call(self, heap: &mut Heap, arguments: usize) -> Result<(), Fault> {
        let base = heap[self.stack].len() - arguments - 1;
        let Value::Function(function) = heap[self.stack][base] else {
            return Err(Fault::script("only a function can be called"));
        };
        // A copy, because the callee's allocations may move the stack.
        let arguments = heap[self.stack][base + 1..].to_vec();
        if let Some(closure) = heap.downcast::<Closure>(function) {
            self.enter(heap, heap[closure], &arguments)?;
            return Ok(heap.truncate(self.stack, base)?);
        }
        let Builtin(builtin) = heap[heap.downcast(function).expect("a function is one or the other")];
        let result = builtin(heap, self.weak, &arguments)?;
        heap[self.stack][base] = result;
        Ok(heap.truncate(self.stack, base + 1)?)
    }

    fn load(self, heap: &Heap, scope: Handle<Scope>, variable: Variable) -> Result<Value, Fault> {
        match variable {
            Variable::Local { scopes_out, slot } => {
                Ok(heap[variables(heap, scope, scopes_out)][slot as usize])
            }
            Variable::Global(name) => heap
                .map_get(self.globals, &Value::Text(name))?
                .copied()
                .ok_or_else(|| Fault::script(format!("`{}` is not defined", &heap[name]))),
        }
    }

    fn store(self, heap: &mut Heap, scope: Handle<Scope>, variable: Variable) -> Result<(), Fault> {
        let value = *heap[self.stack].last().expect("the compiler put a value there");
        match variable {
            Variable::Local { scopes_out, slot } => {
                let variables = variables(heap, scope, scopes_out);
                heap[variables][slot as usize] = value;
            }
            Variable::Global(name) => _ = heap.map_insert(self.globals, Value::Text(name), value)?,
        }
        Ok(())
    }
}

fn variables(heap: &Heap, scope: Handle<Scope>, scopes_out: u32) -> Handle<[Value]> {
    let scope = (0..scopes_out).fold(scope, |scope, _| heap[scope].outer.expect("the compiler counted them"));
    heap[scope].variables
}
