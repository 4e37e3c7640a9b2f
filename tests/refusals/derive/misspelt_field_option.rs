use snugheap::Object;

#[derive(Object)]
struct Squad {
    #[object(opaqe)]
    //~ at: opaqe
    //~ says: expected `opaque`
    banner: u32,
}

fn main() {}
