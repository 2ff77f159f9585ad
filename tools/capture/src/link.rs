//! The link types that leafscore reads.

use pcap_parser::Linktype;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Ethernet,
    /// A header of fixed length with an EtherType in it.
    Typed {
        type_at: u8,
        length: u8,
    },
    /// IP after a header of fixed length.
    Ip {
        skip: u8,
    },
    Ppp,
}

impl Link {
    /// From a LINKTYPE number. The error names the type.
    pub fn from_number(number: i32) -> Result<Self, String> {
        // The high bits of a pcap header's field describe the frame check sequence.
        let number = number & 0xffff;
        Ok(match Linktype(number) {
            Linktype::ETHERNET => Self::Ethernet,
            Linktype::LINUX_SLL => Self::Typed { type_at: 14, length: 16 },
            Linktype::LINUX_SLL2 => Self::Typed { type_at: 0, length: 20 },
            Linktype(CISCO_HDLC) => Self::Typed { type_at: 2, length: 4 },
            Linktype::NULL | Linktype::LOOP => Self::Ip { skip: 4 },
            Linktype::RAW | Linktype::IPV4 | Linktype::IPV6 | Linktype(DLT_RAW | DLT_RAW_OPENBSD) => {
                Self::Ip { skip: 0 }
            }
            Linktype(PPP | PPP_HDLC) => Self::Ppp,
            Linktype(105 | 119 | 127 | 163 | 192) => return Err(format!("{number} (802.11)")),
            Linktype::NFLOG => return Err(format!("{number} (NFLOG)")),
            _ => return Err(number.to_string()),
        })
    }
}

const PPP: i32 = 9;
const DLT_RAW: i32 = 12;
const DLT_RAW_OPENBSD: i32 = 14;
const PPP_HDLC: i32 = 50;
const CISCO_HDLC: i32 = 104;
