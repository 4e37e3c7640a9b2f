use snugheap::{Object, Strong};

#[derive(Object)]
#[object(acyclic)]
struct Node {
    next: Option<Strong<Node>>,
}

fn main() {}
