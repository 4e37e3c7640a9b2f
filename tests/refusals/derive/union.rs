use snugheap::Object;

#[derive(Object)]
union Bits {
//~ at: union
//~ says: `Object` cannot be derived for a union, which does not know the field it holds;
//~ says: use an enum, or implement `Object` by hand
    integer: u32,
    float: f32,
}

fn main() {}
