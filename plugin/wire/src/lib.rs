//! A connection's bytes to its handshake: TLS over TCP, DTLS and QUIC. No I/O.
#![forbid(unsafe_code)]

mod conversation;
mod cursor;
mod dtls;
pub mod flight;
mod hello;
pub mod messages;
pub mod quic;
mod reader;
mod reorder;
mod tls;

pub use conversation::{Outcome, Sealed, Side, parse_chain};
pub use cursor::Cursor;
pub use reader::{Progress, Reader};
pub use reorder::Reorder;
