//! Lets `cargo build` link the module on macOS, where maturin would otherwise be needed.

fn main() {
    pyo3_build_config::add_extension_module_link_args();
}
