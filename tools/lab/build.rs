//! Rebuilds the crate when a shape changes.

fn main() {
    // The shapes are embedded as a folder, so Cargo cannot tell by itself that one was added.
    println!("cargo::rerun-if-changed=shapes");
}
