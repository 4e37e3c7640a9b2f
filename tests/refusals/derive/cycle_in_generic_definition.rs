use snugheap::{Object, Strong};

#[derive(Object)]
#[object(acyclic)]
//~ at: acyclic
//~ says: E0080
//~ says: `List` is marked `acyclic`, but a cycle of `Strong` references can pass through it;
//~ says: a `Handle` or `Link` in place of one `Strong` breaks the cycle
struct List<T> {
    value: T,
    next: Option<Strong<List<T>>>,
}

fn main() {}
