use snugheap::Object;

#[derive(Object)]
#[object(acyclic = false)]
struct Squad;

fn main() {}
