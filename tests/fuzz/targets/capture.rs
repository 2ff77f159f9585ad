//! Capture files, links, tunnels, reassembly and key logs.
#![no_main]

use leafscore_capture::{Item, Tracker, read_capture};
use std::ops::ControlFlow;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let mut tracker = Tracker::default();
    _ = tracker.add_secrets(file);
    _ = read_capture(file, |item| {
        match item {
            Item::Packet(packet) => tracker.add(&packet),
            Item::Secrets(key_log) => _ = tracker.add_secrets(key_log),
        }
        ControlFlow::Continue(())
    });
    tracker.finish_all();
    tracker.finished().sort_by_key(|connection| connection.order);
    for (connection, order) in tracker.finished().iter_mut().zip(0..) {
        connection.decrypt();
        assert_eq!(connection.order, order);
    }
});
