//! Turns forms into code in the heap.
//!
//! | Form | Means |
//! |---|---|
//! | `(let name value)` | A new variable of the enclosing function |
//! | `(set name value)` | Changes a variable, or sets a global if there is none |
//! | `(fn (parameters..) forms..)` | A closure |
//! | `(if condition then else)`, `(while condition forms..)` | Only `nil` and `false` are false |
//! | `(yield)` | Pauses, until the host resumes the script |
//! | `(function arguments..)` | A call |
//!
//! Nothing here is rooted, and nothing needs to be: the heap collects only when the machine tells it to.

use snugheap::{Handle, Heap};

use crate::fault::Fault;
use crate::syntax::Form::{self, List, Name};
use crate::value::{Function, Op, Value, Variable};
use crate::weak::WeakMaps;

/// A function that takes `parameters`, sees only globals, and returns the value of its last form.
pub fn compile(
    heap: &mut Heap,
    weak: WeakMaps,
    parameters: &[Form],
    body: &[Form],
) -> Result<Handle<Function>, Fault> {
    Compiler { heap, weak, scopes: Vec::new() }.function(parameters, body)
}

struct Compiler<'heap, 'source> {
    heap: &'heap mut Heap,
    weak: WeakMaps,
    /// The variables of each function that is being compiled, the innermost last.
    scopes: Vec<Vec<&'source str>>,
}

impl<'source> Compiler<'_, 'source> {
    fn function(
        &mut self,
        parameters: &[Form<'source>],
        body: &[Form<'source>],
    ) -> Result<Handle<Function>, Fault> {
        let names = parameters.iter().map(|parameter| match parameter {
            Name(name) => Ok(*name),
            _ => Err(Fault::script("a parameter must be a name")),
        });
        self.scopes.push(names.collect::<Result<_, _>>()?);
        let mut code = vec![Op::Push(Value::Nil)];
        for form in body {
            code.push(Op::Pop);
            self.form(form, &mut code)?;
        }
        code.push(Op::Return);
        let variables = self.scopes.pop().expect("it was pushed above").len();
        let code = self.heap.alloc_slice(&code)?;
        Ok(self.heap.alloc(Function { code, parameters: parameters.len(), variables })?)
    }

    /// Adds code that leaves one value on the stack.
    fn form(&mut self, form: &Form<'source>, code: &mut Vec<Op>) -> Result<(), Fault> {
        code.push(match form {
            Form::Number(number) => Op::Push(Value::Number(*number)),
            Form::Text(text) => Op::Push(Value::Text(self.weak.text(self.heap, text)?)),
            Name("nil") => Op::Push(Value::Nil),
            Name(truth @ ("true" | "false")) => Op::Push(Value::Bool(*truth == "true")),
            Name(name) => Op::Load(self.variable(name)?),
            List(forms) => return self.list(forms, code),
        });
        Ok(())
    }

    fn list(&mut self, forms: &[Form<'source>], code: &mut Vec<Op>) -> Result<(), Fault> {
        match forms {
            [Name(keyword @ ("let" | "set")), Name(name), value] => {
                if *keyword == "let" {
                    self.scopes.last_mut().expect("every form is in a function").push(name);
                }
                self.form(value, code)?;
                code.push(Op::Store(self.variable(name)?));
            }
            [Name("fn"), List(parameters), body @ ..] => {
                code.push(Op::Close(self.function(parameters, body)?));
            }
            [Name("if"), condition, then, otherwise] => {
                self.form(condition, code)?;
                let to_otherwise = placeholder(code);
                self.form(then, code)?;
                let to_end = placeholder(code);
                code[to_otherwise] = Op::JumpUnless(code.len());
                self.form(otherwise, code)?;
                code[to_end] = Op::Jump(code.len());
            }
            [Name("while"), condition, body @ ..] => {
                let start = code.len();
                self.form(condition, code)?;
                let to_end = placeholder(code);
                for form in body {
                    self.form(form, code)?;
                    code.push(Op::Pop);
                }
                code.push(Op::Jump(start));
                code[to_end] = Op::JumpUnless(code.len());
                code.push(Op::Push(Value::Nil));
            }
            [Name("yield")] => code.extend([Op::Yield, Op::Push(Value::Nil)]),
            [Name(keyword @ ("let" | "set" | "fn" | "if" | "while" | "yield")), ..] => {
                return Err(Fault::script(format!("`{keyword}` has the wrong parts")));
            }
            [] => return Err(Fault::script("`()` calls nothing")),
            [_function, arguments @ ..] => {
                forms.iter().try_for_each(|form| self.form(form, code))?;
                code.push(Op::Call { arguments: arguments.len() });
            }
        }
        Ok(())
    }

    fn variable(&mut self, name: &str) -> Result<Variable, Fault> {
        for (scopes_out, scope) in (0..).zip(self.scopes.iter().rev()) {
            if let Some(slot) = scope.iter().rposition(|&other| other == name) {
                return Ok(Variable::Local { scopes_out, slot: slot as u32 });
            }
        }
        Ok(Variable::Global(self.weak.text(self.heap, name)?))
    }
}

/// Keeps a position for a jump whose target is not known yet.
fn placeholder(code: &mut Vec<Op>) -> usize {
    code.push(Op::Jump(0));
    code.len() - 1
}
