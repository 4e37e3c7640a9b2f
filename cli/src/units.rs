//! Sizes, counts and times, as people type and read them.

use std::time::Duration;

pub const FRAMES_PER_SECOND: u64 = 60;
pub const FRAMES_PER_HOUR: u64 = FRAMES_PER_SECOND * 3600;

/// Reads `64M`, `64MiB`, `64 mb` or `1.5G`. Every unit is a power of 1,024, as memory's are.
pub fn parse_bytes(text: &str) -> Result<u64, String> {
    parse_size::Config::new()
        .with_binary()
        .parse_size(text.trim())
        .map_err(|error| format!("{error}; expected a size such as 65536, 64M, 64MiB or 1.5G"))
}

/// A size that `parse_bytes` reads back exactly.
pub fn exact_bytes(bytes: u64) -> String {
    [(30, "G"), (20, "M"), (10, "K")]
        .iter()
        .find(|(shift, _)| bytes > 0 && bytes.trailing_zeros() >= *shift)
        .map_or_else(|| bytes.to_string(), |(shift, unit)| format!("{}{unit}", bytes >> shift))
}

pub fn bytes(bytes: u64) -> String {
    rounded_bytes(bytes, f64::round)
}

/// For a size that must be enough.
pub fn bytes_rounded_up(bytes: u64) -> String {
    rounded_bytes(bytes, f64::ceil)
}

fn rounded_bytes(bytes: u64, round: fn(f64) -> f64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let value = bytes as f64 / (1u64 << (10 * power)) as f64;
    let scale = if value < 10.0 { 100.0 } else { 10.0 };
    format!("{} {}", round(value * scale) / scale, ["B", "KiB", "MiB", "GiB", "TiB"][power as usize])
}

/// `1,234,567`
pub fn count(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// `1 object`, `2 objects`
pub fn counted(number: u64, thing: &str) -> String {
    format!("{} {thing}{}", count(number), if number == 1 { "" } else { "s" })
}

/// Real time, to about three figures.
pub fn duration(duration: Duration) -> String {
    let (value, unit) = match duration.as_secs_f64() {
        seconds if seconds < 1e-3 => (seconds * 1e6, "µs"),
        seconds if seconds < 1.0 => (seconds * 1e3, "ms"),
        seconds => (seconds, "s"),
    };
    let scale =
        [(10.0, 100.0), (100.0, 10.0)].iter().find(|(below, _)| value < *below).map_or(1.0, |row| row.1);
    format!("{} {unit}", (value * scale).round() / scale)
}

/// Simulated time, in its two largest units.
pub fn game_time(frames: u64) -> String {
    let seconds = frames / FRAMES_PER_SECOND;
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, 0) => counted(frames, "frame"),
        (0, 0, seconds) => format!("{seconds} s"),
        (0, minutes, 0) => format!("{minutes} min"),
        (0, minutes, seconds) => format!("{minutes} min {seconds} s"),
        (hours, 0, _) => format!("{} h", count(hours)),
        (hours, minutes, _) => format!("{} h {minutes} min", count(hours)),
    }
}

/// Simulated time, to a tenth of a second: `1:02:03.5`.
pub fn clock_time(frames: u64) -> String {
    let (seconds, tenths) = (frames / FRAMES_PER_SECOND, frames * 10 / FRAMES_PER_SECOND % 10);
    format!("{}:{:02}:{:02}.{tenths}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// How far `bytes` lies above `base`: `+12.5%`.
pub fn excess(bytes: u64, base: u64) -> String {
    if base == 0 { "-".into() } else { format!("{:+.1}%", (bytes as f64 / base as f64 - 1.0) * 100.0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_parse_as_people_type_them() {
        for text in ["64M", "64m", "64MiB", "64 mb", " 64 MB ", "65536k", "67108864", "67_108_864 B"] {
            assert_eq!(parse_bytes(text), Ok(64 << 20), "{text}");
        }
        assert_eq!(parse_bytes("1.5G"), Ok(3 << 29));
        for text in ["", "M", "-1M", "1,5G", "64 lumps", "99999999999999999999", "20000000T"] {
            assert!(parse_bytes(text).is_err(), "{text}");
        }
    }

    #[test]
    fn printed_sizes_can_be_typed_back() {
        for size in [0, 1, 1024, 65_600, 150_732 << 10, 96 << 20, 3 << 30] {
            assert_eq!(parse_bytes(&exact_bytes(size)), Ok(size));
            assert!(parse_bytes(&bytes_rounded_up(size)).unwrap() >= size);
        }
        assert_eq!([bytes(1023), bytes(1536), bytes(149_593_207)], ["1023 B", "1.5 KiB", "142.7 MiB"]);
    }
}
