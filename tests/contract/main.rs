//! What the heap promises, tested through its public interface, a module for each topic.

#![cfg(all(feature = "std", not(loom)))]

mod arrays;
mod budget;
mod collection;
mod counting;
mod creation;
mod damage;
mod determinism;
mod hostile;
mod leases;
mod links;
mod objects;
mod panics;
mod placement;
mod references;
mod schedule;
mod steps;
mod stranding;
mod support;
mod twins;
mod types;
