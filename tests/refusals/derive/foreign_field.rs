use snugheap::Object;

struct Texture;

#[derive(Object)]
struct Squad {
    banner: Texture,
    //~ at: Texture
    //~ says: E0277
    //~ says: `Texture` does not implement `Object`
    //~ says: the heap cannot tell which references this holds
    //~ says: add `#[derive(Object)]` to the type, or `#[object(opaque)]` to a field that holds no references
}

fn main() {}
