use snugheap::{Object, Strong};

#[derive(Object)]
#[object(acyclic)]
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
