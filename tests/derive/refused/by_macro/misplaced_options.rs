use snugheap::Object;

#[derive(Object)]
#[object(opaque)]
struct OnType;

#[derive(Object)]
struct OnField(#[object(acyclic)] u32);

#[derive(Object)]
enum OnVariant {
    #[object(opaque)]
    Banner(u32),
}

fn main() {}
