//! The game's schema, and its saves: the world and then the heap, as two JSON values.

use std::io::{Read, Write};

use serde::{Deserialize, Serialize};
use snugheap::{ByContent, Handle, Heap, HeapBuilder, Map, Schema};

use crate::Outcome;
use crate::brains::{Coward, Hunter};
use crate::objects::{Arrow, Chunk, Class, Inventory, Spark, Unit};
use crate::world::World;

type Classes = Map<ByContent<Handle<str>>, Handle<Class>>;
type Chunks = Map<i32, Handle<Chunk>>;

#[rustfmt::skip]
pub fn schema() -> Schema {
    Schema::new()
        .cloned::<Unit>().saved::<Unit>("unit")
        .cloned::<Inventory>().saved::<Inventory>("inventory")
        .cloned::<Class>().saved::<Class>("class")
        .cloned::<Chunk>().saved::<Chunk>("chunk")
        .copied::<Arrow>().saved::<Arrow>("arrow")
        .copied::<Spark>().saved::<Spark>("spark")
        .copied::<Hunter>().saved::<Hunter>("hunter")
        .copied::<Coward>().saved::<Coward>("coward")
        .copied::<str>().saved::<str>("name")
        .copied::<[u8]>().saved::<[u8]>("mud")
        .copied::<[Handle<Unit>]>().saved::<[Handle<Unit>]>("garrison")
        .copied::<Classes>().saved::<Classes>("classes")
        .copied::<Chunks>().saved::<Chunks>("chunks")
}

pub fn save(world: &World, heap: &mut Heap, mut file: impl Write) -> Outcome {
    let mut json = serde_json::Serializer::new(&mut file);
    world.serialize(&mut json)?;
    heap.save(&schema(), &mut json)?;
    Ok(file.flush()?)
}

pub fn load(settings: HeapBuilder, file: impl Read) -> Outcome<(World, Heap)> {
    let mut json = serde_json::Deserializer::from_reader(file);
    Ok((World::deserialize(&mut json)?, settings.load(&schema(), &mut json)?))
}

/// Saves a generator as its state.
pub mod rng {
    use fastrand::Rng;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(rng: &Rng, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(rng.get_seed())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Rng, D::Error> {
        u64::deserialize(deserializer).map(Rng::with_seed)
    }
}
