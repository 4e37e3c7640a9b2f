use snugheap::Object;

#[derive(Object)]
#[object(acyclic = false)]
//~ at: acyclic
//~ says: this option takes no value
struct Squad;

fn main() {}
