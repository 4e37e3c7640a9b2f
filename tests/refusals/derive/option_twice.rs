use snugheap::Object;

#[derive(Object)]
#[object(bound = "T: Object", bound = "U: Object")]
//~ at: bound
//~ says: this option is given twice
struct Pair<T, U>(T, U);

fn main() {}
