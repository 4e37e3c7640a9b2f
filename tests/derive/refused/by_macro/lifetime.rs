use snugheap::Object;

#[derive(Object)]
struct Label<'a> {
    text: &'a str,
}

fn main() {}
