//! Published lists, and the site's own allow-list and blocklist.

mod all;
mod authority;
mod line;
mod published;
mod site;

pub(crate) use all::Listing;
pub use all::Lists;
