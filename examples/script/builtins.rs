//! The functions that every script starts with.

use snugheap::Heap;

use crate::fault::Fault;
use crate::value::{Builtin, Value};
use crate::weak::WeakMaps;

pub const ALL: [(&str, Builtin); 14] = [
    ("+", Builtin(|_, _, arguments| arithmetic(arguments, i64::checked_add))),
    ("-", Builtin(|_, _, arguments| arithmetic(arguments, i64::checked_sub))),
    ("*", Builtin(|_, _, arguments| arithmetic(arguments, i64::checked_mul))),
    ("%", Builtin(|_, _, arguments| arithmetic(arguments, i64::checked_rem))),
    ("<", Builtin(|_, _, arguments| numbers(arguments).map(|(left, right)| Value::Bool(left < right)))),
    ("=", Builtin(|_, _, arguments| Ok(Value::Bool(arguments.windows(2).all(|two| two[0] == two[1]))))),
    ("text", Builtin(text)),
    ("list", Builtin(|heap, _, items| Ok(Value::List(heap.alloc_slice(items)?)))),
    ("table", Builtin(new_table)),
    ("len", Builtin(len)),
    ("get", Builtin(get)),
    ("put", Builtin(put)),
    ("push", Builtin(push)),
    ("note", Builtin(note)),
];

fn numbers(arguments: &[Value]) -> Result<(i64, i64), Fault> {
    match *arguments {
        [Value::Number(left), Value::Number(right)] => Ok((left, right)),
        _ => Err(Fault::script("arithmetic takes two numbers")),
    }
}

fn arithmetic(arguments: &[Value], operation: fn(i64, i64) -> Option<i64>) -> Result<Value, Fault> {
    let (left, right) = numbers(arguments)?;
    operation(left, right).map(Value::Number).ok_or_else(|| Fault::script("overflow or division by zero"))
}

/// Joins its arguments into a new text, which grows behind one handle.
fn text(heap: &mut Heap, weak: WeakMaps, parts: &[Value]) -> Result<Value, Fault> {
    let joined = heap.alloc_str("")?;
    for &part in parts {
        match part {
            Value::Text(text) => heap.append(joined, text)?,
            Value::Number(number) => heap.push_str(joined, &number.to_string())?,
            _ => return Err(Fault::script("`text` takes texts and numbers")),
        }
    }
    Ok(Value::Text(weak.intern(heap, joined)?))
}

fn new_table(heap: &mut Heap, _: WeakMaps, arguments: &[Value]) -> Result<Value, Fault> {
    let (entries, []) = arguments.as_chunks() else {
        return Err(Fault::script("`table` takes a value after each key"));
    };
    let table = heap.alloc_map()?;
    for &[key, value] in entries {
        heap.map_insert(table, key, value)?;
    }
    Ok(Value::Table(table))
}

fn len(heap: &mut Heap, _: WeakMaps, arguments: &[Value]) -> Result<Value, Fault> {
    let len = match *arguments {
        [Value::Text(text)] => heap[text].len(),
        [Value::List(list)] => heap[list].len(),
        [Value::Table(table)] => heap[table].len(),
        _ => return Err(Fault::script("`len` takes a text, a list or a table")),
    };
    Ok(Value::Number(len as i64))
}

/// Gives nil for an item that is not there.
fn get(heap: &mut Heap, _: WeakMaps, arguments: &[Value]) -> Result<Value, Fault> {
    let item = match *arguments {
        [Value::List(list), Value::Number(index)] => {
            usize::try_from(index).ok().and_then(|index| heap[list].get(index).copied())
        }
        [Value::Table(table), key] => heap.map_get(table, &key)?.copied(),
        _ => return Err(Fault::script("`get` takes a list and an index, or a table and a key")),
    };
    Ok(item.unwrap_or(Value::Nil))
}

fn put(heap: &mut Heap, _: WeakMaps, arguments: &[Value]) -> Result<Value, Fault> {
    let [Value::Table(table), key, value] = *arguments else {
        return Err(Fault::script("`put` takes a table, a key and a value"));
    };
    heap.map_insert(table, key, value)?;
    Ok(value)
}

fn push(heap: &mut Heap, _: WeakMaps, arguments: &[Value]) -> Result<Value, Fault> {
    let [Value::List(list), value] = *arguments else {
        return Err(Fault::script("`push` takes a list and a value"));
    };
    heap.push(list, value)?;
    Ok(value)
}

/// Reads or writes the note on a value. A note does not keep its subject alive.
fn note(heap: &mut Heap, weak: WeakMaps, arguments: &[Value]) -> Result<Value, Fault> {
    match *arguments {
        [subject] => Ok(weak.note(heap, subject)),
        [subject, note] => Ok(weak.set_note(heap, subject, note).map(|()| note)?),
        _ => Err(Fault::script("`note` takes a subject, and perhaps its new note")),
    }
}
