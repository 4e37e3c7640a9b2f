//! What a host sees: a machine in a heap of its own, which collects and compacts between instructions.

use snugheap::{Collection, Heap, StepLimit};

use crate::builtins;
use crate::compiler::compile;
use crate::fault::Fault;
use crate::machine::{Machine, Stop};
use crate::syntax::{self, Form};
use crate::value::{Closure, Value};

/// A limit in bytes makes every run the same. A game would use `StepLimit::time`.
const COLLECTION_STEP: StepLimit = StepLimit::bytes(4 << 10);
const STEP_AFTER_COLLECTION: StepLimit = StepLimit::bytes(256 << 10);

pub struct Runtime {
    pub heap: Heap,
    machine: Machine,
    pub totals: Totals,
}

#[derive(Default)]
pub struct Totals {
    pub steps: usize,
    pub cycles: usize,
    pub freed_bytes: usize,
    pub moved_objects: usize,
}

impl Runtime {
    pub fn new(budget: usize) -> Result<Self, Fault> {
        let mut heap = Heap::builder().budget(budget).managed(true).build()?;
        let machine = Machine::new(&mut heap)?;
        for (name, builtin) in builtins::ALL {
            let (name, builtin) = (machine.weak.text(&mut heap, name)?, heap.alloc(builtin)?);
            heap.map_insert(machine.globals, Value::Text(name), Value::Function(builtin.into()))?;
        }
        Ok(Self { heap, machine, totals: Totals::default() })
    }

    /// Runs a script, in place of any that is paused. Globals carry over from one script to the next.
    pub fn start(&mut self, source: &str) -> Result<Stop, Fault> {
        let forms = syntax::read(source)?;
        self.machine.unwind(&mut self.heap)?;
        self.with_collection(|machine, heap| {
            let function = compile(heap, machine.weak, &[], &forms)?;
            machine.enter(heap, Closure { function, outer: None }, &[])
        })?;
        self.resume()
    }

    /// Runs until the script yields or ends. A fault ends the script, and frees what only it could reach.
    pub fn resume(&mut self) -> Result<Stop, Fault> {
        loop {
            match self.with_collection(Machine::step) {
                Ok(None) => {}
                Ok(Some(stop)) => return Ok(stop),
                Err(fault) => {
                    self.machine.unwind(&mut self.heap)?;
                    self.collect()?;
                    return Err(fault);
                }
            }
        }
    }

    /// Puts `source`, a `(fn ..)` that sees only globals, behind the handle of the global function `name`.
    /// Every copy of that function follows, wherever a script has stored it. A fault leaves the old one.
    pub fn reload(&mut self, name: &str, source: &str) -> Result<(), Fault> {
        let forms = syntax::read(source)?;
        let [Form::List(parts)] = &forms[..] else { return Err(Fault::script("expected one form")) };
        let [Form::Name("fn"), Form::List(parameters), body @ ..] = &parts[..] else {
            return Err(Fault::script("expected `(fn (parameters..) forms..)`"));
        };
        self.with_collection(|machine, heap| {
            let key = Value::Text(machine.weak.text(heap, name)?);
            let Some(&Value::Function(old)) = heap.map_get(machine.globals, &key)? else {
                return Err(Fault::script(format!("`{name}` is not a global function")));
            };
            let function = compile(heap, machine.weak, parameters, body)?;
            heap.replace(old, Closure { function, outer: None })?;
            Ok(())
        })
    }

    pub fn collect(&mut self) -> Result<(), Fault> {
        let collection = self.heap.collect(|roots| self.machine.name_roots(roots));
        self.follow_up(collection)
    }

    fn follow_up(&mut self, collection: Collection) -> Result<(), Fault> {
        self.totals.freed_bytes += collection.freed_bytes;
        if collection.done {
            self.machine.weak.prune(&mut self.heap)?;
            self.totals.cycles += 1;
            self.totals.moved_objects += self.heap.compact_step(STEP_AFTER_COLLECTION).moved_objects;
        }
        Ok(())
    }

    /// Takes a step before `attempt` if one is due. A full heap compacts by itself, but it cannot know the
    /// roots, so if `attempt` runs out of memory this collects in full and gives it one more try.
    fn with_collection<T>(
        &mut self,
        attempt: impl Fn(Machine, &mut Heap) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        if self.heap.collection_due() {
            let step = self.heap.collect_step(COLLECTION_STEP, |roots| self.machine.name_roots(roots));
            self.totals.steps += 1;
            self.follow_up(step)?;
        }
        match attempt(self.machine, &mut self.heap) {
            Err(fault) if fault.is_out_of_memory() => {
                self.collect()?;
                let stats = self.heap.stats();
                // With so little room, the script would do little else than collect.
                if stats.available < stats.budget / 64 {
                    return Err(fault);
                }
                attempt(self.machine, &mut self.heap)
            }
            outcome => outcome,
        }
    }
}
