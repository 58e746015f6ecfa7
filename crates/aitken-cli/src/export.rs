//! `aitken export`.

use aitken::Model;
use indicatif::DecimalBytes;

use crate::args::Export;
use crate::{Failure, show, train};

pub fn run(args: &Export) -> Result<(), Failure> {
    let Export { model, output, to, quiet } = args;
    train::check_output(output, [model].into_iter())?;
    let file = Model::open(model)?.export(*to)?;
    file.save(output)?;
    if !quiet {
        let size = DecimalBytes(file.bytes().len() as u64);
        show::note(format_args!("Saved {} ({size}).", output.display()));
    }
    Ok(())
}
