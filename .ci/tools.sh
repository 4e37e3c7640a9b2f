# Installs and calls the tools that the checks need beyond the default Rust toolchain. Sourced, not run.

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/snugheap-ci
HOST=x86_64-unknown-linux-gnu
MINIMUM_RUST=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
PINNED=$CACHE/rust-$MINIMUM_RUST

fail() {
    echo "error: $*" >&2
    exit 1
}

# For downloads, which can fail by chance.
retry() {
    "$@" || { sleep 5 && "$@"; } || { sleep 30 && "$@"; }
}

need_debian_packages() {
    local package as_root=
    [ "$(id -u)" = 0 ] || as_root=sudo
    for package in "$@"; do
        if [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" != installed ]; then
            retry $as_root apt-get update -qq
            retry $as_root env DEBIAN_FRONTEND=noninteractive \
                apt-get install -y -qq --no-install-recommends "$@" >/dev/null
        fi
    done
}

create_pinned_rust() {
    rm -rf "$PINNED"
    micromamba create -q -y -p "$PINNED" --override-channels -c conda-forge \
        {rust,rust-src,rust-std-x86_64-pc-windows-msvc,rust-std-wasm32-unknown-unknown}="$MINIMUM_RUST"
}

need_pinned_rust() {
    [ -e "$PINNED/complete" ] && return
    command -v micromamba >/dev/null || fail "micromamba is needed, to install Rust $MINIMUM_RUST from conda-forge"
    retry create_pinned_rust
    touch "$PINNED/complete"
}

# Cargo of the minimum Rust version. The sanitizers and `-Zbuild-std` run on it too: they are unstable, so a
# newer default toolchain could break them.
pinned_cargo() {
    need_pinned_rust
    RUSTC=$PINNED/bin/rustc RUSTDOC=$PINNED/bin/rustdoc CARGO_TARGET_DIR=target/pinned/${BUILD:-plain} \
        "$PINNED/bin/cargo" "$@"
}

# Tests the library on the pinned toolchain, with unstable options allowed.
# Usage: pinned_test ARGUMENT_OF_CARGO_TEST...
pinned_test() {
    RUSTC_BOOTSTRAP=1 pinned_cargo test --locked -p snugheap "$@"
}

# Runs each named `check_NAME` function, even after one has failed, and then sums up.
run_checks() {
    local name start status summary= failures=0
    for name in "$@"; do
        declare -F "check_$name" >/dev/null || fail "$0 has no check named $name"
    done
    for name in "$@"; do
        printf '\n== %s\n' "$name"
        start=$SECONDS
        # A subshell in a condition would ignore `set -e`.
        set +e
        (set -e; "check_$name")
        status=$?
        set -e
        [ $status = 0 ] && status=ok || { status=FAILED && failures=$((failures + 1)); }
        summary+=$(printf '\n%-16s %-6s %4d s' "$name" $status $((SECONDS - start)))
    done
    printf '%s\nchecks: %d passed, %d failed\n' "$summary" $(($# - failures)) $failures
    [ $failures = 0 ]
}
