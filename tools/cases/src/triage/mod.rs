//! Sums connections up by server and by client, and ranks them. Memory grows with the servers
//! and their clients, not with the connections.

mod activity;
mod clients;
mod contact;
mod gather;
mod key;
mod ranking;
mod server;
mod sign;
mod span;

pub use activity::{Activity, Timeline};
pub use clients::Client;
pub use contact::Contact;
pub use gather::{Case, Triage};
pub use server::{Facts, Server, Shown};
pub use sign::Sign;
pub use span::Span;
