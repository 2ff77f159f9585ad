//! Capture files, links, tunnels, reassembly and key logs.
#![no_main]

use leafscore_input::capture::{CaptureFile, Item, Tracker};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let mut tracker = Tracker::default();
    _ = tracker.add_secrets(file);
    let Ok(mut file) = CaptureFile::open(file) else { return };
    while let Ok(1..) = file.read_some(|item| match item {
        Item::Packet(packet) => tracker.add(&packet),
        Item::Secrets(key_log) => _ = tracker.add_secrets(key_log),
    }) {}
    tracker.finish_all();
    tracker.finished().make_contiguous().sort_by_key(|connection| connection.order);
    for (connection, order) in tracker.finished().iter_mut().zip(0..) {
        connection.decrypt();
        assert_eq!(connection.order, order);
    }
});
