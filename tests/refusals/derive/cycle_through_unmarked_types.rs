use snugheap::{Object, Strong};

#[derive(Object)]
#[object(acyclic)]
//~ at: acyclic
//~ says: E0080
//~ says: `Squad` is marked `acyclic`, but a cycle of `Strong` references can pass through it;
//~ says: a `Handle` or `Link` in place of one `Strong` breaks the cycle
struct Squad {
    soldiers: Strong<[Soldier]>,
}

#[derive(Object)]
struct Soldier {
    orders: Vec<Order>,
}

#[derive(Object)]
enum Order {
    Wait,
    Join(Box<Squad>),
}

fn main() {}
