//! Captures, logs, certificates and the collector's database as one stream of judged records.
//! The kind of a file is told from its content.

pub mod capture;
mod certificates;
mod connections;
pub mod database;
mod event;
mod files;
pub mod follow;
mod join;
pub mod labels;
mod lanes;
mod log;
mod pass;
mod problem;
mod reading;
mod record;
mod scorer;
mod shown;
mod sniff;
pub mod time;
pub mod verdicts;

pub use event::Event;
pub use files::{Account, Console};
pub use lanes::Turn;
pub use leafscore_core::logged::{Printed, Spelling};
pub use pass::{Print, Seen, Take};
pub use reading::{Databases, Reader, Reading};
pub use record::{Evidence, Record};
pub use scorer::Scorer;
