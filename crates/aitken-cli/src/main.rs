//! The `aitken` command.

fn main() -> std::process::ExitCode {
    aitken_cli::main(std::env::args_os()).into()
}
