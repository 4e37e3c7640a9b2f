use snugheap::Object;

#[derive(Object)]
#[object(bound = "T: Object", bound = "U: Object")]
struct Pair<T, U>(T, U);

fn main() {}
