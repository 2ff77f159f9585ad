//! Fetches the certificate that a TLS 1.3 server hides from a sensor.
//!
//! The server's operator can see a probe, so none of this is linked into a sensor.
#![forbid(unsafe_code)]

pub mod blocklist;
mod error;
mod fetch;
pub mod guard;
mod socks;
mod stream;
mod tried;

pub use error::{FetchError, SocksError};
pub use fetch::{Answer, Request, fetch};
pub use tried::Tried;
