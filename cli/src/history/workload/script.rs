//! A scripting runtime whose tables, closures and strings are left to the collector.
//!
//! Each global is a table of strings with one closure, which refers back to the table. The workload
//! knows what it has dropped, so it can check the collector, and free by hand on allocators without one.

use std::convert::Infallible;

use snugheap_cli::ledger::{BlockId, Origin};

use super::{Plan, Stage, Stop};
use crate::{
    history::{Moment, Step, trend},
    units::FRAMES_PER_SECOND,
};

pub const PLAN: Plan =
    Plan { run, cycle_frames: SCENE_FRAMES, default_cycles: trend::LEAST_CYCLES, default_budget: 6 << 20 };

/// Each scene has its own typical length of string.
const SCENE_FRAMES: u64 = 30 * FRAMES_PER_SECOND;
const GLOBALS: u16 = 4096;
const MOST_STRINGS: u16 = 8;

struct Global {
    table: BlockId,
    closure: BlockId,
    strings: Vec<BlockId>,
}

struct Runtime {
    table: Origin,
    closure: Origin,
    string: Origin,
    string_size: u64,
    garbage: Vec<BlockId>,
}

fn run(stage: &mut Stage) -> Result<Infallible, Stop> {
    let [table, closure, string] = ["table", "closure", "string"].map(|name| stage.origin(name));
    let mut runtime = Runtime { table, closure, string, string_size: 32, garbage: Vec::new() };
    // The one block that is not managed, which makes it the root.
    let root = stage.alloc_table(GLOBALS.into(), table);
    let mut globals = Vec::new();
    for field in 0..GLOBALS {
        let global = runtime.new_global(stage);
        stage.push(Step::Store { table: root, field, old: None, new: global.table });
        globals.push(global);
    }
    let mut bytes_after_collection = stage.live_bytes();
    loop {
        for _ in 0..SCENE_FRAMES {
            while !stage.frame_is_full() {
                let field = stage.rng.u16(..GLOBALS);
                runtime.run_statement(stage, root, field, &mut globals[usize::from(field)]);
            }
            // Lua's rule. The heap's own would make the history depend on the heap.
            if stage.live_bytes() >= 2 * bytes_after_collection {
                stage.collect(runtime.garbage.drain(..));
                bytes_after_collection = stage.live_bytes();
            }
            stage.end_frame(true)?;
        }
        runtime.string_size = stage.log_uniform(16, 128);
        stage.push(Step::Pause(Moment::Checkpoint));
    }
}

impl Runtime {
    /// Replaces a global, assigns to one of its fields, or makes a string and forgets it.
    fn run_statement(&mut self, stage: &mut Stage, root: BlockId, field: u16, global: &mut Global) {
        match stage.rng.u8(..8) {
            0 => {
                let old = std::mem::replace(global, self.new_global(stage));
                stage.push(Step::Store { table: root, field, old: Some(old.table), new: global.table });
                self.garbage.extend([old.table, old.closure].into_iter().chain(old.strings));
            }
            1..=3 => {
                let field = stage.rng.u16(..global.strings.len() as u16);
                let new = self.new_string(stage);
                let old = std::mem::replace(&mut global.strings[usize::from(field)], new);
                stage.push(Step::Store { table: global.table, field, old: Some(old), new });
                self.garbage.push(old);
            }
            _ => {
                let forgotten = self.new_string(stage);
                self.garbage.push(forgotten);
            }
        }
    }

    fn new_global(&self, stage: &mut Stage) -> Global {
        let string_count = stage.rng.u16(1..=MOST_STRINGS);
        let table = stage.alloc_table(u32::from(string_count) + 1, self.table);
        let closure = stage.alloc_table(2, self.closure);
        stage.push(Step::Manage(table));
        stage.push(Step::Manage(closure));
        stage.push(Step::Store { table, field: string_count, old: None, new: closure });
        stage.push(Step::Store { table: closure, field: 0, old: None, new: table });
        let fill = |field| {
            let new = self.new_string(stage);
            stage.push(Step::Store { table, field, old: None, new });
            new
        };
        Global { table, closure, strings: (0..string_count).map(fill).collect() }
    }

    fn new_string(&self, stage: &mut Stage) -> BlockId {
        let size = stage.size_near(self.string_size);
        let block = stage.alloc(size, self.string);
        stage.push(Step::Manage(block));
        block
    }
}
