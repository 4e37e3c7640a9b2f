//! Makes a profiler's symbols readable, and tells a program's own functions from its language's library.

use std::fmt::{self, Write};

/// A symbol can stand for a name that is exponentially longer than itself.
const LONGEST_DEMANGLED: usize = 16 << 10;

/// The crates and namespaces that allocate for others.
const LIBRARY_ROOTS: [&str; 8] =
    ["std", "core", "alloc", "hashbrown", "__rustc", "__gnu_cxx", "__cxxabiv1", "allocator_api2"];
/// The same, among functions that are in no namespace.
const LIBRARY_PREFIXES: [&str; 5] = ["operator new", "__rust", "__rdl_", "__rg_", "__cxa_"];
/// The files of the C and C++ runtimes, and heaptrack's own.
const LIBRARY_MODULES: [&str; 9] =
    ["libc.so", "libc-2.", "ld-linux", "ld-2.", "ld-musl", "libstdc++", "libc++", "libgcc_s", "libheaptrack"];

/// The name behind a Rust or C++ symbol. Other text comes back as it is.
pub(super) fn demangle(symbol: &[u8]) -> String {
    let symbol = String::from_utf8_lossy(symbol);
    let mut name = Bounded(String::new());
    let remangled = remangle(&symbol);
    let mangled = remangled.as_deref().unwrap_or(&symbol);
    // Both crates would also take some plain names, such as `RC4key` or `f`, for symbols.
    if mangled.starts_with('_')
        && let Ok(rust) = rustc_demangle::try_demangle(mangled)
    {
        _ = write!(name, "{rust:#}");
    } else if symbol.starts_with("_Z")
        && let Ok(cpp) = cpp_demangle::Symbol::new(symbol.as_bytes())
    {
        _ = cpp.structured_demangle(&mut name, &Default::default());
    }
    if name.0.is_empty() { symbol.into() } else { name.0 }
}

/// heaptrack takes Rust's older symbols for C++, which leaves their escapes and their hash. This puts one
/// together again.
fn remangle(name: &str) -> Option<String> {
    let (_, hash) = name.rsplit_once("::h")?;
    (hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| {
        name.split("::").fold(String::from("_ZN"), |mut symbol, part| {
            _ = write!(symbol, "{}{part}", part.len());
            symbol
        }) + "E"
    })
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() >= LONGEST_DEMANGLED { Err(fmt::Error) } else { self.0.write_str(text) }
    }
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(super) fn is_library_module(path: &str) -> bool {
    LIBRARY_MODULES.iter().any(|prefix| file_name(path).starts_with(prefix))
}

/// Whether a demangled function belongs to Rust's or C++'s library, whatever types it is instantiated for.
pub(super) fn is_library_function(name: &str) -> bool {
    let Some(qualified) = name.strip_prefix('<') else {
        let path = function_path(name);
        return has_library_root(path)
            || path == "_start"
            || LIBRARY_PREFIXES.iter().any(|prefix| path.starts_with(prefix));
    };
    // Rust's `<Type>::method` or `<Type as Trait>::method`.
    let is_own = |path: &str| root(path).is_some() && !has_library_root(path);
    let end = outermost(qualified).find(|&(_, c)| c == '>').map_or(qualified.len(), |(at, _)| at);
    let inside = &qualified[..end];
    let split =
        outermost(inside).find_map(|(at, _)| Some((&inside[..at], inside[at..].strip_prefix(" as ")?)));
    let (of_type, of_trait) = split.unwrap_or((inside, ""));
    // The library implements the traits of `alloc` for every type, a program's too.
    let is_blanket = of_trait.starts_with('<') || root(of_trait) == Some("alloc");
    !is_own(of_trait) && (is_blanket || !is_own(of_type))
}

/// The name from its first namespace on, without the return type that a C++ template's name starts with.
fn function_path(name: &str) -> &str {
    let mut start = 0;
    for (at, c) in outermost(name) {
        let (before, rest) = name.split_at(at);
        let is_operator = rest.starts_with("operator") && (at == start || before.ends_with("::"));
        // A bracket after a space or `::` belongs to `decltype (…)` or `(anonymous namespace)`.
        if is_operator || (c == '(' && at > start && !before.ends_with("::")) {
            break;
        }
        if c == ' ' {
            start = at + 1;
        }
    }
    &name[start..]
}

/// The characters that are inside no brackets, with those that open a pair or close an unopened one.
fn outermost(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0_usize;
    text.char_indices().filter(move |&(at, c)| {
        let is_arrow = c == '>' && text[..at].ends_with('-');
        let is_outermost = depth == 0 && !is_arrow;
        match c {
            '<' | '(' | '[' | '{' => depth += 1,
            '>' | ')' | ']' | '}' if !is_arrow => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_outermost
    })
}

/// The crate or namespace that a path starts with.
fn root(path: &str) -> Option<&str> {
    let (root, _) = path.split_once("::")?;
    root.chars().all(|c| c.is_alphanumeric() || c == '_').then_some(root)
}

fn has_library_root(path: &str) -> bool {
    root(path).is_some_and(|root| LIBRARY_ROOTS.contains(&root))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mangling_is_undone() {
        for (symbol, name) in [
            ("_RNvNtCslNYArtu3iFV_5alloc5alloc5alloc", "alloc::alloc::alloc"),
            ("_ZN4game4load17h0123456789abcdefE", "game::load"),
            (
                "_$LT$game..Mesh$u20$as$u20$core..clone..Clone$GT$::clone::h0123456789abcdef",
                "<game::Mesh as core::clone::Clone>::clone",
            ),
            ("_ZN4game4loadEi", "game::load(int)"),
            ("_Znwm", "operator new(unsigned long)"),
        ] {
            assert_eq!(demangle(symbol.as_bytes()), name);
        }
        for plain in ["main", "f", "_Zebra", "RC4game", "game::hash"] {
            assert_eq!(demangle(plain.as_bytes()), plain);
        }
    }

    #[test]
    fn a_symbol_that_doubles_at_every_step_is_cut() {
        let steps = (0..35)
            .map(|step| format!("S_IS{0}_S{0}_E", char::from_digit(step, 36).unwrap().to_ascii_uppercase()));
        let name = demangle(format!("_Z1f1PIiiE{}", String::from_iter(steps)).as_bytes());
        assert!(name.starts_with("f(P<int, int>, P<P<") && name.len() < 2 * LONGEST_DEMANGLED, "{name:.80}");
    }

    #[test]
    fn a_function_belongs_to_whoever_wrote_it() {
        for name in [
            "void std::vector<game::Unit, std::allocator<game::Unit> >::_M_realloc_insert<int>(int&&)",
            "game::Unit* std::__new_allocator<game::Unit>::allocate(unsigned long)",
            "decltype (::new ((void*)(0)) game::Unit()) std::construct_at<game::Unit>(game::Unit*)",
            "std::ostream& std::operator<< <char>(std::ostream&, game::Unit const&)",
            "operator new[](unsigned long)",
            "alloc::raw_vec::finish_grow::<game::Arena>",
            "<alloc::vec::Vec<game::Mesh> as core::clone::Clone>::clone",
            "<game::Mesh as alloc::string::ToString>::to_string",
            "<game::Mesh as <[_]>::to_vec_in::ConvertVec>::to_vec",
            "<[game::Mesh]>::to_vec_in::<alloc::alloc::Global>",
            "<&str as core::convert::Into<game::Name>>::into",
        ] {
            assert!(is_library_function(name), "{name}");
        }
        for name in [
            "std::vector<float, std::allocator<float> >* game::spawn<float>(int)",
            "std::string (anonymous namespace)::label<int>(int)",
            "game::Pool::operator new(unsigned long)",
            "game::load(std::string const&) [clone .cold]",
            "allocate_level",
            "game::load::<alloc::string::String>::{closure#0}",
            "<game::Mesh as core::clone::Clone>::clone",
            "<alloc::vec::Vec<fn() -> u8> as game::Load>::load",
            "<game::Level>::new",
        ] {
            assert!(!is_library_function(name), "{name}");
        }
    }
}
