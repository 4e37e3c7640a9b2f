//! The host of a small scripting runtime whose values, code and stacks all live in one 256 KiB heap.
//!
//! `cargo run --example script`

mod builtins;
mod compiler;
mod fault;
mod machine;
mod runtime;
mod syntax;
mod value;
mod weak;

use fault::Fault;
use machine::Stop;
use runtime::Runtime;
use value::Value;

const BUDGET: usize = 256 << 10;

fn main() -> Result<(), Fault> {
    let mut runtime = Runtime::new(BUDGET)?;
    run_shop(&mut runtime, 50)?;
    let totals = &runtime.totals;
    println!(
        "the shop left {} KiB of garbage in a heap of {} KiB: {} cycles in {} steps, {} objects moved",
        totals.freed_bytes >> 10,
        BUDGET >> 10,
        totals.cycles,
        totals.steps,
        totals.moved_objects,
    );
    assert!(
        totals.freed_bytes > 10 * BUDGET && totals.steps > 10 * totals.cycles && totals.moved_objects > 0
    );

    outgrow_the_heap(&mut runtime)?;
    run_shop(&mut runtime, 4)?;
    println!("the shop runs again in the same heap");

    // A reload may change the type behind a handle: here from `Builtin` to `Closure`.
    runtime.reload("len", "(fn (anything) 42)")?;
    assert_eq!(runtime.start("(len (list))")?, Stop::Finished(Value::Number(42)));
    Ok(runtime.heap.verify()?)
}

/// Runs the script a day at a time, and raises its prices halfway.
fn run_shop(runtime: &mut Runtime, days: i64) -> Result<(), Fault> {
    runtime.start(&format!("(set days {days})"))?;
    let mut stop = runtime.start(include_str!("shop.lisp"))?;
    for day in 1..=days {
        assert_eq!(stop, Stop::Yielded);
        if day == days / 2 {
            runtime.reload("price", "(fn (quantity) (* quantity 5))")?;
        }
        stop = runtime.resume()?;
    }

    let Stop::Finished(Value::List(results)) = stop else { panic!("the shop stopped with {stop:?}") };
    let [takings, customers, Value::Text(label)] = runtime.heap[results] else { panic!("three results") };
    let (orders, cheap_orders) = (days * 100, days / 2 * 100);
    let expected = (0..orders).map(|number| number % 12 * if number < cheap_orders { 3 } else { 5 }).sum();
    assert_eq!((takings, customers), (Value::Number(expected), Value::Number(47)));
    assert_eq!(runtime.heap[label], format!("order {} for customer {}", orders - 1, (orders - 1) % 47));
    Ok(())
}

/// Each script takes all the memory there is. The host gets an error, and all of the memory back.
fn outgrow_the_heap(runtime: &mut Runtime) -> Result<(), Fault> {
    let scripts = [
        ("a hoard", r#"(let all (list)) (while true (push all (table "name" (text "coin " (len all)))))"#),
        ("a text that doubles", r#"(let echo "ha") (while true (set echo (text echo echo)))"#),
        ("endless recursion", "(let dive (fn (depth) (+ 1 (dive (+ depth 1))))) (dive 0)"),
    ];
    runtime.collect()?;
    let objects_before = runtime.heap.stats().live_objects;
    for (name, source) in scripts {
        let fault = runtime.start(source).expect_err("the script never ends by itself");
        println!("{name}: {fault}");
        assert!(fault.is_out_of_memory());
        assert_eq!(runtime.heap.stats().live_objects, objects_before);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use snugheap::Faults;

    use super::*;

    #[test]
    fn runs() -> Result<(), Fault> {
        main()
    }

    /// Each request of the script fails in turn. That also puts a collection at each point where one can be.
    #[test]
    fn any_instruction_can_run_again() -> Result<(), Fault> {
        let source = r#"
            (let all (table))
            (let log (list))
            (while (< (len all) 8)
              (put all (len all) (fn (word) (push log (text word (len log)))))
              ((get all 0) "entry "))
            (set result (text (len log) ", " (get log 7)))"#;
        for request in 1.. {
            let mut runtime = Runtime::new(BUDGET)?;
            runtime.heap.inject_faults(Faults::nth(request));
            let Stop::Finished(Value::Text(result)) = runtime.start(source)? else { panic!("a text") };
            assert_eq!(&runtime.heap[result], "8, entry 7");
            if runtime.totals.cycles == 0 {
                assert!(request > 50, "the script made only {request} requests");
                break;
            }
        }
        Ok(())
    }

    #[test]
    fn equal_texts_are_one_object() -> Result<(), Fault> {
        let mut runtime = Runtime::new(BUDGET)?;
        assert_eq!(runtime.start(r#"(= "a1" (text "a" 1))"#)?, Stop::Finished(Value::Bool(true)));
        runtime.collect()?;
        assert!(!runtime.heap.iter::<str>().any(|(_, text)| text == "a1"));
        Ok(())
    }

    #[test]
    fn a_note_lives_as_long_as_its_subject() -> Result<(), Fault> {
        let mut runtime = Runtime::new(BUDGET)?;
        let source = r#"
            (let inner (table))
            (note inner (list inner "found"))
            (set outer (table))
            (note outer inner)"#;
        let has_note = |runtime: &Runtime| runtime.heap.iter::<str>().any(|(_, text)| text == "found");
        runtime.start(source)?;
        runtime.collect()?;
        let Stop::Finished(Value::Text(found)) = runtime.start("(get (note (note outer)) 1)")? else {
            panic!("a text")
        };
        assert_eq!(&runtime.heap[found], "found");
        runtime.start("(set outer nil)")?;
        runtime.collect()?;
        assert!(!has_note(&runtime));
        Ok(())
    }

    #[test]
    fn mistakes_are_faults() -> Result<(), Fault> {
        let mut runtime = Runtime::new(BUDGET)?;
        for (source, problem) in [
            ("1\n2)", "line 2: `)` closes nothing"),
            ("\"open", "line 1: the text never ends"),
            (&"(".repeat(10_000), "line 1: lists nest too deeply"),
            ("(+ 1", "a `)` is missing at the end"),
            ("(if true)", "`if` has the wrong parts"),
            ("(launch)", "`launch` is not defined"),
            ("(1)", "only a function can be called"),
            ("((fn (a b) a) 1)", "expected 2 arguments, got 1"),
            ("(% 1 0)", "overflow or division by zero"),
            ("(note)", "`note` takes a subject, and perhaps its new note"),
        ] {
            assert_eq!(runtime.start(source), Err(Fault::script(problem)));
        }
        assert!(runtime.reload("+", "(fn (1) 1)").is_err());
        assert_eq!(runtime.start("\u{feff}; sum\r\n(+ 1 2)\r\n")?, Stop::Finished(Value::Number(3)));
        Ok(())
    }
}
