use snugheap::{Object, Strong};

#[derive(Object)]
#[repr(C, packed)]
struct Packet {
    tag: u8,
    body: Strong<[u8]>,
}

fn main() {}
