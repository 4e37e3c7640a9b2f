use snugheap::{DynObject, Object, Strong};

trait Brain: DynObject {}
snugheap::dyn_object!(dyn Brain);

#[derive(Object)]
#[object(acyclic)]
//~ at: acyclic
//~ says: E0080
//~ says: `Unit` is marked `acyclic`, but a cycle of `Strong` references can pass through it;
//~ says: a `Handle` or `Link` in place of one `Strong` breaks the cycle
struct Unit {
    brain: Strong<dyn Brain>,
}

fn main() {}
