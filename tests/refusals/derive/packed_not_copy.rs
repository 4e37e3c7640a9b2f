use snugheap::{Object, Strong};

#[derive(Object)]
#[repr(C, packed)]
struct Packet {
    tag: u8,
    body: Strong<[u8]>,
    //~ at: Strong<[u8]>
    //~ says: E0277
    //~ says: a field of a packed struct must be `Copy` to derive `Object`
    //~ says: this may be misaligned, so it can only be visited through a copy
    //~ says: remove `packed`, or mark the field `#[object(opaque)]` if it holds no references
}

fn main() {}
