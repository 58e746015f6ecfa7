//! Parses a file and drops its examples. The benchmarks compare training with this.

use aitken::Input;
use aitken::binding::read_alone;

fn main() -> aitken::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [kind, file, threads] = &arguments[..] else {
        eprintln!("usage: read crf|linear FILE THREADS");
        std::process::exit(2);
    };
    let threads = threads.parse().expect("a thread count");
    println!("{}", read_alone(&Input::file(file), kind == "crf", threads)?);
    Ok(())
}
