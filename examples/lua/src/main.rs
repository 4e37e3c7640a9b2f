//! Lua 5.4 in a `FreeList` of 256 KiB. A script that wants more gets a Lua error, and the host carries on.
//!
//! `cargo run -p lua-example` (needs a C compiler)

use std::alloc::Layout;
use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use mlua::ffi;
use snugheap::fixed::FreeList;
use snugheap::fixed::allocator_api2::alloc::Allocator;

const LIMIT: usize = 256 << 10;

/// Lua expects what `malloc` gives: an alignment that suits any C type.
fn layout(size: usize) -> Option<Layout> {
    Layout::from_size_align(size, 16).ok()
}

/// Lua's one allocation function. Null tells Lua to collect garbage, try again, and then raise an error.
unsafe extern "C" fn reallocate(
    list: *mut c_void,
    block: *mut c_void,
    old: usize,
    new: usize,
) -> *mut c_void {
    // SAFETY: `Vm::new` passed a list that outlives the state.
    let list = unsafe { &*list.cast::<FreeList>() };
    // SAFETY: Lua passes a live block with its size, or null with a type code in place of the size.
    let resize = || unsafe {
        let outcome = match NonNull::new(block.cast()) {
            None if new == 0 => return None,
            None => list.allocate(layout(new)?),
            Some(block) if new == 0 => {
                list.deallocate(block, layout(old)?);
                return None;
            }
            Some(block) if new < old => list.shrink(block, layout(old)?, layout(new)?),
            Some(block) => list.grow(block, layout(old)?, layout(new)?),
        };
        outcome.ok()
    };
    resize().map_or(ptr::null_mut(), |block| block.as_ptr().cast())
}

/// A Lua state whose every byte is in one `FreeList`.
struct Vm<'a> {
    state: NonNull<ffi::lua_State>,
    list: PhantomData<&'a FreeList<'a>>,
}

impl<'a> Vm<'a> {
    fn new(list: &'a FreeList) -> Result<Self, String> {
        unsafe extern "C-unwind" fn open_libraries(state: *mut ffi::lua_State) -> c_int {
            // SAFETY: Lua passes its own state, and an error skips no destructor here.
            unsafe { ffi::luaL_openlibs(state) };
            0
        }
        // SAFETY: the `Vm` borrows the list until the state is closed.
        let state = unsafe { ffi::lua_newstate(reallocate, ptr::from_ref(list).cast_mut().cast()) };
        let mut vm = Self { state: NonNull::new(state).ok_or("no room for a Lua state")?, list: PhantomData };
        // SAFETY: the state is open, and a plain C function is pushed without allocating.
        unsafe { ffi::lua_pushcfunction(state, open_libraries) };
        vm.call(ffi::LUA_OK)?;
        Ok(vm)
    }

    /// Runs `script`, and gives the string that it returns or its error message.
    fn run(&mut self, script: &CStr) -> Result<String, String> {
        // SAFETY: the state is open. Loading reports an error by its status and never raises one.
        let status = unsafe { ffi::luaL_loadstring(self.state.as_ptr(), script.as_ptr()) };
        self.call(status)
    }

    /// Pops the top of the stack: a function to call if `status` is `LUA_OK`, or else an error.
    fn call(&mut self, status: c_int) -> Result<String, String> {
        let state = self.state.as_ptr();
        // SAFETY: the state is open. Reading a value that is a string already does not allocate, so
        // nothing outside `lua_pcall` can raise an error.
        unsafe {
            let succeeded = status == ffi::LUA_OK && ffi::lua_pcall(state, 0, 1, 0) == ffi::LUA_OK;
            let is_string = ffi::lua_type(state, -1) == ffi::LUA_TSTRING;
            let text = if is_string { CStr::from_ptr(ffi::lua_tostring(state, -1)) } else { c"" };
            let text = text.to_string_lossy().into_owned();
            ffi::lua_pop(state, 1);
            if succeeded { Ok(text) } else { Err(text) }
        }
    }
}

impl Drop for Vm<'_> {
    fn drop(&mut self) {
        // SAFETY: the state is open, and is not used again.
        unsafe { ffi::lua_close(self.state.as_ptr()) }
    }
}

/// Makes megabytes of garbage, and keeps little of it.
const MODEST: &CStr = cr#"
    local recent = {}
    for frame = 1, 50000 do
        recent[frame % 100] = { name = "enemy " .. frame, path = { frame, frame + 1 } }
    end
    return _VERSION .. " last spawned " .. recent[0].name
"#;

const GREEDY: &CStr = cr#"
    local hoard = {}
    while true do hoard[#hoard + 1] = string.rep("gold", 100) .. #hoard end
"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut buffer = Box::new_uninit_slice(LIMIT);
    let list = FreeList::new(&mut buffer);
    let mut vm = Vm::new(&list)?;

    println!("modest script: {}", vm.run(MODEST)?);
    let error = vm.run(GREEDY).expect_err("the hoard cannot fit");
    println!("greedy script: {error}, at a peak of {} B out of {LIMIT} B", list.usage().peak_bytes);
    assert_eq!(error, "not enough memory");
    println!("modest script again: {}", vm.run(MODEST)?);

    list.verify()?;
    drop(vm);
    println!("after closing Lua: {} B in use", list.usage().used_bytes);
    assert_eq!(list.usage().used_bytes, 0);
    Ok(())
}

#[test]
fn the_host_survives_the_limit() {
    main().unwrap();
}

#[test]
fn a_limit_too_small_to_start_is_an_error() {
    for limit in (0..16 << 10).step_by(64) {
        let mut buffer = Box::new_uninit_slice(limit);
        let list = FreeList::new(&mut buffer);
        assert!(Vm::new(&list).and_then(|mut vm| vm.run(MODEST)).is_err());
        assert_eq!(list.usage().used_bytes, 0);
    }
}
