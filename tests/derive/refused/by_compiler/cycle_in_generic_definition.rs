use snugheap::{Object, Strong};

#[derive(Object)]
#[object(acyclic)]
struct List<T> {
    value: T,
    next: Option<Strong<List<T>>>,
}

fn main() {}
