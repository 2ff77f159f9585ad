//! Published lists and the site's allow-list.

mod allow;
mod authority;
mod published;

pub use allow::{AllowList, CertificateRules};
pub use published::{Blocklist, Ja3List, RiskyCas, blocklist, ja3_list};
