//! Synthetic traffic for tests and benchmarks, and ways to run the real programs on it.

pub mod certificates;
pub mod datagrams;
pub mod logs;
pub mod net;
pub mod openssl;
pub mod pcapng;
pub mod peers;
pub mod programs;
pub mod tls;

use leafscore_wire::Side;

/// What each side says, in order. `Side::A` opens the connection.
pub type Turns = Vec<(Side, Vec<u8>)>;

/// Bytes after their length, which takes `width` bytes.
pub fn prefixed(width: usize, bytes: &[u8]) -> Vec<u8> {
    [&bytes.len().to_be_bytes()[size_of::<usize>() - width..], bytes].concat()
}
