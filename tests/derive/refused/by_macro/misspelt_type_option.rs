use snugheap::Object;

#[derive(Object)]
#[object(acylic)]
struct Squad;

fn main() {}
