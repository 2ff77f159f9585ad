//! One self-contained HTML page.

mod page;
mod traffic;

pub use page::page;
pub use traffic::{Cluster, NothingRead, traffic_page};
