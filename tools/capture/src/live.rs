//! Packets from a network interface, through libpcap.

use crate::{Link, Packet, SECOND};
use pcap::{Active, Capture};

const BUFFER_BYTES: i32 = 64 * 1024 * 1024;
/// How long the kernel may gather packets before it hands them over.
const BATCH_MILLISECONDS: i32 = 50;

#[derive(Debug, thiserror::Error)]
pub enum LiveError {
    #[error(
        "capturing needs the CAP_NET_RAW capability: run as root, or grant it once with \
         `sudo setcap cap_net_raw=ep $(command -v leafscore)`"
    )]
    Permission,
    #[error("{0}; the interfaces are {1}")]
    Open(pcap::Error, String),
    #[error("the filter is not valid: {0}")]
    Filter(pcap::Error),
    #[error("unsupported link type {0}")]
    UnsupportedLink(String),
    #[error(transparent)]
    Capture(#[from] pcap::Error),
}

pub struct Interface {
    capture: Capture<Active>,
    link: Link,
}

impl Interface {
    pub fn open(name: &str, filter: Option<&str>, promiscuous: bool) -> Result<Self, LiveError> {
        // Linux refuses promiscuous mode on its pseudo-interface.
        let inactive = Capture::from_device(name)?.promisc(promiscuous && name != "any");
        let mut capture =
            inactive.buffer_size(BUFFER_BYTES).timeout(BATCH_MILLISECONDS).open().map_err(explain)?;
        if let Some(filter) = filter {
            capture.filter(filter, true).map_err(LiveError::Filter)?;
        }
        let link = Link::from_number(capture.get_datalink().0).map_err(LiveError::UnsupportedLink)?;
        // A blocking read waits for ever on a silent link, and would never see a signal.
        Ok(Self { capture: capture.setnonblock()?, link })
    }

    /// `None` when nothing is waiting.
    pub fn poll(&mut self) -> Result<Option<Packet<'_>>, LiveError> {
        match self.capture.next_packet() {
            Ok(packet) => {
                let time = packet.header.ts.tv_sec * SECOND + packet.header.ts.tv_usec;
                Ok(Some(Packet { time, link: self.link, bytes: packet.data }))
            }
            Err(pcap::Error::TimeoutExpired) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Packets received, and packets that the kernel or the interface dropped.
    pub fn counts(&mut self) -> Result<(u64, u64), LiveError> {
        let stats = self.capture.stats()?;
        Ok((stats.received.into(), u64::from(stats.dropped) + u64::from(stats.if_dropped)))
    }
}

fn explain(error: pcap::Error) -> LiveError {
    let text = error.to_string().to_ascii_lowercase();
    if text.contains("permission") || text.contains("not permitted") {
        return LiveError::Permission;
    }
    let names: Vec<String> =
        pcap::Device::list().unwrap_or_default().into_iter().map(|device| device.name).collect();
    LiveError::Open(error, names.join(", "))
}
