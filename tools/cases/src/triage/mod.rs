//! Sums connections up by server and by client, and ranks them. Memory grows with the servers
//! and their clients, not with the connections.

mod activity;
mod clients;
mod contact;
mod gather;
mod ranking;
mod server;
mod sign;

pub use activity::{Activity, Span, Timeline};
pub use clients::Client;
pub use contact::Contact;
pub use gather::{Case, Triage};
pub use server::{Facts, Server, Shown};
pub use sign::Sign;
