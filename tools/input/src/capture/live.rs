//! Packets from a network interface, through libpcap.

use crate::capture::{Link, Packet, SECOND};
use anyhow::{Result, anyhow};
use itertools::Itertools;
use pcap::{Active, Capture, Inactive};
use std::{
    ffi::{CStr, c_char, c_int, c_void},
    ptr::NonNull,
};

const BUFFER_BYTES: i32 = 64 * 1024 * 1024;
/// How long the kernel may gather packets before it hands them over.
const BATCH_MILLISECONDS: i32 = 50;

pub struct Interface {
    capture: Capture<Active>,
    link: Link,
}

impl Interface {
    pub fn open(name: &str, filter: Option<&str>, promiscuous: bool) -> Result<Self> {
        // Linux refuses promiscuous mode on its pseudo-interface.
        let inactive = Capture::from_device(name)?.promisc(promiscuous && name != "any");
        let mut capture =
            activate(inactive.buffer_size(BUFFER_BYTES).timeout(BATCH_MILLISECONDS)).map_err(explain)?;
        if let Some(filter) = filter {
            capture.filter(filter, true).map_err(|error| anyhow!("the filter is not valid: {error}"))?;
        }
        let link = Link::from_number(capture.get_datalink().0, cfg!(target_endian = "big"))?;
        // A blocking read waits for ever on a silent link, and would never see a signal.
        Ok(Self { capture: capture.setnonblock()?, link })
    }

    /// `None` when nothing is waiting.
    pub fn poll(&mut self) -> Result<Option<Packet<'_>>> {
        match self.capture.next_packet() {
            Ok(pcap::Packet { header, data: bytes }) => {
                let time = header.ts.tv_sec * SECOND + header.ts.tv_usec;
                Ok(Some(Packet { time, link: self.link, bytes, is_cut: header.len > header.caplen }))
            }
            Err(pcap::Error::TimeoutExpired) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Packets received, and packets that the kernel or the interface dropped.
    pub fn counts(&mut self) -> Result<(u64, u64)> {
        let stats = self.capture.stats()?;
        Ok((stats.received.into(), u64::from(stats.dropped) + u64::from(stats.if_dropped)))
    }
}

/// The `pcap` crate takes a warning for an error, such as that an interface gets Linux's cooked header.
#[expect(unsafe_code, reason = "the crate has no other way to go on after a warning")]
fn activate(inactive: Capture<Inactive>) -> Result<Capture<Active>, pcap::Error> {
    unsafe extern "C" {
        fn pcap_activate(handle: *mut c_void) -> c_int;
        fn pcap_geterr(handle: *mut c_void) -> *const c_char;
    }
    let handle = NonNull::new(inactive.as_ptr()).expect("a capture has a handle");
    // SAFETY: `inactive` keeps the handle alive, and libpcap's message lies within the handle.
    unsafe {
        if pcap_activate(handle.as_ptr().cast()) < 0 {
            let message = CStr::from_ptr(pcap_geterr(handle.as_ptr().cast()));
            return Err(pcap::Error::PcapError(message.to_string_lossy().into()));
        }
    }
    // The handle has one owner, which closes it.
    std::mem::forget(inactive);
    Ok(handle.into())
}

fn explain(error: pcap::Error) -> anyhow::Error {
    let text = error.to_string().to_ascii_lowercase();
    if text.contains("permission") || text.contains("not permitted") {
        return anyhow!(
            "capturing needs the CAP_NET_RAW capability: run as root, or grant it once with \
             `sudo setcap cap_net_raw=ep $(command -v leafscore)`"
        );
    }
    let names = pcap::Device::list().unwrap_or_default().into_iter().map(|device| device.name).join(", ");
    anyhow!("{error}; the interfaces are {names}")
}
