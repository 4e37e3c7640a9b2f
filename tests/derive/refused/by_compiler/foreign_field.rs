use snugheap::Object;

struct Texture;

#[derive(Object)]
struct Squad {
    banner: Texture,
}

fn main() {}
