use snugheap::{Object, Strong};

#[derive(Object)]
#[object(acyclic)]
struct Owner<T>(Strong<T>);

#[derive(Object)]
struct Node(Option<Owner<Node>>);

fn main() {}
