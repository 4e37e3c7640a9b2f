use snugheap::Object;

#[derive(Object)]
struct Squad {
    #[object(opaqe)]
    banner: u32,
}

fn main() {}
