use snugheap::Object;

#[derive(Object)]
#[object(opaque)]
//~ at: opaque
//~ says: `opaque` belongs on a field, not on the type
struct OnType;

#[derive(Object)]
struct OnField(#[object(acyclic)] u32);
//~ at: acyclic
//~ says: `acyclic` belongs on the type, not on a field

#[derive(Object)]
enum OnVariant {
    #[object(opaque)]
    //~ at: opaque
    //~ says: a variant takes no options: put `opaque` on its fields, `acyclic` on the enum
    Banner(u32),
}

fn main() {}
