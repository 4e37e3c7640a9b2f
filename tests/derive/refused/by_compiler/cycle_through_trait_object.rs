use snugheap::{DynObject, Object, Strong};

trait Brain: DynObject {}
snugheap::dyn_object!(dyn Brain);

#[derive(Object)]
#[object(acyclic)]
struct Unit {
    brain: Strong<dyn Brain>,
}

fn main() {}
