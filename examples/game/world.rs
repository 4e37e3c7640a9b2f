//! The state of the game, and the chunks that stream in and out as the camera moves east.

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use snugheap::{ByContent, Error, Group, Handle, Heap, Map};

use crate::brains::{Brain, Coward, Hunter};
use crate::objects::{Chunk, Class, Inventory, Point, Unit};

pub const SPARKS: Group = Group(1);
pub const SPARK_BYTES: usize = 16 << 10;
pub const CHUNK_WIDTH: i32 = 1024;
pub const TILES: usize = 256;
const LOADED_CHUNKS: i32 = 32;
const CAMERA_SPEED: i32 = 128;
pub const SQUADS_IN_A_CHUNK: usize = 420;
const SQUAD_SIZE: usize = 8;

/// All that is not in the heap. The game uses whole numbers and one stream of random ones, so the same
/// seed always plays the same game.
#[derive(Clone, Serialize, Deserialize)]
pub struct World {
    #[serde(with = "crate::saves::rng")]
    pub rng: Rng,
    pub squads_in_a_chunk: usize,
    pub camera: Point,
    pub fallen: usize,
    pub classes: Handle<Map<ByContent<Handle<str>>, Handle<Class>>>,
    /// The loaded chunks, by column.
    pub chunks: Handle<Map<i32, Handle<Chunk>>>,
}

impl World {
    pub fn new(heap: &mut Heap, seed: u64, squads_in_a_chunk: usize) -> Result<Self, Error> {
        heap.limit_group(SPARKS, SPARK_BYTES)?;
        let (classes, chunks) = (heap.alloc_map()?, heap.alloc_map()?);
        let hunter: Handle<dyn Brain> = heap.alloc(Hunter)?.upcast();
        let coward: Handle<dyn Brain> = heap.alloc(Coward { flees_below: 60 })?.upcast();
        for (name, speed, damage, brain) in [("rider", 9, 30, hunter), ("archer", 5, 60, coward)] {
            let name = heap.alloc_str(name)?;
            let class = heap.alloc(Class { name, speed, damage, brain })?;
            heap.map_insert(classes, ByContent(name), class)?;
        }
        let mut world =
            Self { rng: Rng::with_seed(seed), squads_in_a_chunk, camera: [0; 2], fallen: 0, classes, chunks };
        (0..LOADED_CHUNKS).try_for_each(|column| world.load(heap, column))?;
        Ok(world)
    }

    /// Moves the camera, and swaps any chunk that it leaves for one ahead.
    pub fn scroll(&mut self, heap: &mut Heap) -> Result<(), Error> {
        self.camera[0] += CAMERA_SPEED;
        let behind = self.camera[0] / CHUNK_WIDTH - 1;
        if heap.map_remove(self.chunks, &behind)?.is_some() {
            heap.free_group(group_of(behind));
            // As after a fight, so that no compaction decides when the inventories go.
            heap.reclaim();
            self.load(heap, behind + LOADED_CHUNKS)?;
        }
        Ok(())
    }

    fn load(&mut self, heap: &mut Heap, column: i32) -> Result<(), Error> {
        let wanted = if self.rng.bool() { "rider" } else { "archer" };
        let class = *heap.map_get(self.classes, wanted)?.expect("the class exists");

        let usual_group = heap.set_group(group_of(column));
        let suffix = heap.alloc_str("s' land")?;
        let name = heap.concat([(heap[class].name, ..), (suffix, ..)])?;
        let mud = heap.alloc_slice_with(TILES, |_| self.rng.u8(..4))?;
        let garrison = heap.alloc_slice(&[])?;
        let chunk = heap.alloc(Chunk { column, name, mud, garrison })?;
        for _ in 0..self.squads_in_a_chunk {
            let inventory = heap.alloc_shared(Inventory { arrows: self.rng.u32(..40) })?;
            for _ in 0..SQUAD_SIZE {
                let position = [column * CHUNK_WIDTH + self.rng.i32(0..CHUNK_WIDTH), self.rng.i32(-512..512)];
                let unit =
                    heap.alloc(Unit { class, chunk, position, health: 100, inventory: inventory.clone() })?;
                heap.push(garrison, unit)?;
            }
        }
        heap.set_group(usual_group);
        heap.map_insert(self.chunks, column, chunk)?;
        Ok(())
    }
}

/// A chunk takes over the group of the one that it replaces.
fn group_of(column: i32) -> Group {
    Group(2 + (column % LOADED_CHUNKS) as u16)
}
