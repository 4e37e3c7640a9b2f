use snugheap::Object;

#[derive(Object)]
union Bits {
    integer: u32,
    float: f32,
}

fn main() {}
