use snugheap::{Object, Strong};

#[derive(Object)]
#[object(acyclic)]
//~ at: acyclic
//~ says: E0080
//~ says: `Owner` is marked `acyclic`, but a cycle of `Strong` references can pass through it;
//~ says: a `Handle` or `Link` in place of one `Strong` breaks the cycle
struct Owner<T>(Strong<T>);

#[derive(Object)]
struct Node(Option<Owner<Node>>);

fn main() {}
