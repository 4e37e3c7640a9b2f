use snugheap::Object;

#[derive(Object)]
#[object(acylic)]
//~ at: acylic
//~ says: expected `acyclic`, `implements(..)`, `bound = ".."` or `crate = ".."`
struct Squad;

fn main() {}
