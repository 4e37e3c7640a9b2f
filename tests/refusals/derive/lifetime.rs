use snugheap::Object;

#[derive(Object)]
struct Label<'a> {
//~ at: 'a
//~ says: an `Object` is `'static`, so it cannot have a lifetime parameter;
//~ says: own the data, or refer to it with a `Handle`
    text: &'a str,
}

fn main() {}
