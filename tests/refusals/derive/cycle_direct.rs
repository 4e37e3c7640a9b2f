use snugheap::{Object, Strong};

#[derive(Object)]
#[object(acyclic)]
//~ at: acyclic
//~ says: E0080
//~ says: `Node` is marked `acyclic`, but a cycle of `Strong` references can pass through it;
//~ says: a `Handle` or `Link` in place of one `Strong` breaks the cycle
struct Node {
    next: Option<Strong<Node>>,
}

fn main() {}
